# Replies that are damaged at random never crash the server, finish an object
# that they do not name as deleted, or end a listing that they do not end.
use strict;
use warnings;

use ReclaimTest;
use ReclaimTest::Garage;
use ReclaimTest::S3       qw(garbage_sql live_sql purge);
use ReclaimTest::S3Faults qw(delete_result http_reply keys_of listing);
use Test::More;

need_program('garage');
my $seed = $ENV{PG_RECLAIM_SEED} // 1;
my $rounds = $ENV{PG_RECLAIM_ROUNDS} // 300;
my $s3 = ReclaimTest::Garage->start;
my $faults = ReclaimTest::S3Faults->start($s3);
my $node = start_node('main', settings => { 'pg_reclaim.enabled' => 'off' });
my $session = session($node);

note "PG_RECLAIM_SEED=$seed";

my @splinters = (
	'<', '>', '&', '%', '%00', '&#0;', '&#x10FFFF;', "\0", "\xFF", "\xC3", ']]>', '<![CDATA[', '<!--', '<x/>',
	'<Key/>', '<Error/>', '<Deleted/>', '<Contents/>', '<a:b/>', '9' x 30, '-', '<!DOCTYPE a>', '<x>' x 20);

sub pick { my @choices = @_; return $choices[ rand @choices ] }

# Half of the changes keep the XML well-formed, to get past the parser.
sub damaged
{
	my ($xml, $round) = @_;

	srand $seed * 1_000_003 + $round;
	for (0 .. rand 2)
	{
		my $at = int rand length $xml;
		my $element = pick((grep { /^</ } $xml =~ m{(?=(<(\w+)>.*?</\2>))}g), '<>');
		my $text = pick($xml =~ m{>([^<]+)<}g, '<>');

		pick(
			sub { $xml = substr $xml, 0, $at },
			sub { substr $xml, $at, 1, chr rand 256 },
			sub { substr $xml, $at, rand 20, '' },
			sub { substr $xml, $at, 0, pick(@splinters) },
			sub { $xml =~ s/\Q$element// },
			sub { $xml =~ s/\Q$element/$element$element/ },
			sub { $xml =~ s/>\Q$text\E</'>' . pick('', @splinters) . '<'/e },
			sub { $xml =~ s/>\Q$text\E</">$text" . pick(@splinters) . '<'/e })->();
	}
	return $xml;
}

# Of each request's keys, the service refuses the one that ends in "keep".
$session->query($s3->store_sql('deletes', 'd/', endpoint => $faults->endpoint));
$session->query(garbage_sql('deletes', 'keep'));
my $requests = 0;
$faults->answer(sub {
		return if $_[0]{method} ne 'POST';

		my @verdicts = map {
			/keep/ ? "<Error><Key>$_</Key><Code>AccessDenied</Code><Message>No</Message></Error>"
			  : "<Deleted><Key>$_</Key><DeleteMarker>false</DeleteMarker></Deleted>"
		} keys_of($_[0]);
		return http_reply(200, damaged(delete_result(@verdicts), ++$requests));
});

my ($done, $malformed) = (0, 0);
for my $round (1 .. $rounds)
{
	$session->query(garbage_sql('deletes', "go$round")) if $round % 3 == 1;
	my ($totals, $messages) = purge($session, 'deletes');

	die "round $round: $messages" if $totals !~ /^(\d+)\|/;
	$done += $1;
	$malformed++ if $messages =~ /malformed/;
}
is($session->query(q{SELECT state FROM reclaim.objects WHERE key = 'keep'}), 'deleting', 'the refused key is never done');
ok($done > 0 && $malformed > 0, "some replies were usable ($done keys) and some not ($malformed)");

# A first page that says there is more: the listing fails, or asks for more.
# Its objects are known ones, or finding them would start a second listing.
$faults->answer;
$session->query($s3->store_sql('pages', 'p/', endpoint => $faults->endpoint));
$session->query(live_sql('pages', 'a b', 'c'));
my $page = listing('more', 'p/a%20b', 'p/c') =~ s{(?=<Size>)}{<LastModified>2020-02-03T04:05:06.000Z</LastModified>}gr;
$faults->answer(sub {
		my $query = $_[0]{query};
		return unless $query->{'list-type'};
		return http_reply(403, '<Error><Code>SecondPage</Code></Error>') if $query->{'continuation-token'};
		return http_reply(200, damaged($page, ++$requests));
});

my %endings = (malformed => 0, SecondPage => 0);
for (1 .. 3 * $rounds)
{
	my $messages = $session->messages(q{SELECT reclaim_verify('pages')});
	$endings{ $messages =~ /ERROR.*could not list.*(malformed|SecondPage)/ ? $1 : "other: $messages" }++;
}
is_deeply([ sort keys %endings ], [qw(SecondPage malformed)], 'no listing ends early') or diag explain \%endings;
ok($endings{malformed} && $endings{SecondPage}, 'some pages were usable and some not');

$session->quit;
done_testing();
