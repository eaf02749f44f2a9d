# A listing is whole or an error, in bounded memory, whatever the service sends.
use strict;
use warnings;

use POSIX                   qw(strftime);
use PostgreSQL::Test::Utils qw(slurp_file);
use ReclaimTest;
use ReclaimTest::Garage;
use ReclaimTest::S3       qw(live_sql);
use ReclaimTest::S3Faults qw(http_reply listing s3_error);
use Test::More;

need_program('garage');
my $s3 = ReclaimTest::Garage->start;
my $faults = ReclaimTest::S3Faults->start($s3);
my $node = start_node('main', settings => { 'pg_reclaim.enabled' => 'off' });
my $session = session($node);

$session->query($s3->store_sql('files', 'p/', endpoint => $faults->endpoint));

# The function gets the continuation token, and returns a page or a whole reply.
sub answer_pages
{
	my $function = shift;

	$faults->answer(sub {
			my $query = $_[0]{query};
			return unless $query->{'list-type'};

			my $page = $function->($query->{'continuation-token'} // '');
			return $page =~ /^HTTP/ ? $page : http_reply(200, $page);
	});
	return;
}

sub verify
{
	my $arguments = shift // '';

	$session->start(qq{SELECT key, problem FROM reclaim_verify('files'$arguments) ORDER BY key COLLATE "C"});
	return join '', $session->reply;
}

$session->query(live_sql('files', 'a b', 'a+b', 'c&d'));
answer_pages(sub {
		{ '' => listing('1&amp;/+= 2', 'p/a+b'), '1&/+= 2' => listing('3'), 3 => listing(undef, 'p%2Fa%2Bb', 'p/c%26d') }
		->{ $_[0] };
});
is(verify(), '', 'tokens are unescaped, keys are decoded, and an empty page is not the end');
answer_pages(sub { listing(undef, 'p/a b', 'p/a+b', 'p/c&amp;d') =~ s{<EncodingType>.*</EncodingType>}{}r });
is(verify(), '', 'a service that does not encode keys is taken at its word');

my @all = qw(p/a%20b p/a%2Bb p/c%26d);
answer_pages(sub { listing(undef, @all, qw(p/a%20b%00 p/%FF)) });
is(verify(), "\\xff|orphan\na b\\0|orphan", 'keys that are not text stay apart from those that are');

my %modified = map { $_ => strftime('%Y-%m-%dT%H:%M:%S.000Z', gmtime(time - 60 * $_)) } 40, 80;
answer_pages(sub { listing(undef, @all, 'p/40', 'p/80') =~ s{p/(\d+)</Key>\K}{<LastModified>$modified{$1}</LastModified>}gr });
is(verify(q{, min_age => '1 hour'}), '80|orphan', 'the age of an object is read');

my $good = listing(undef, @all);
for my $case (
	[ substr($good, 0, -20), qr/not XML/ ],
	[ $good =~ s/false/true/r, qr/neither ends/ ],
	[ $good =~ s{<IsTruncated>.*</IsTruncated>}{}r, qr/neither ends/ ],
	[ listing('more', @all) =~ s/true/false/r, qr/neither ends/ ],
	[ $good =~ s/>3</>4</r, qr/as many objects/ ],
	[ $good =~ s/>url</>base64</r, qr/unknown encoding/ ],
	[ $good =~ s/>10</>-1</r, qr/no valid key or size/ ],
	[ $good =~ s/%26d/%2/r, qr/no valid key or size/ ],
	[ $good =~ s{p/c}{p2/c}r, qr/outside the prefix/ ],
	[ $good =~ s{(?=<Contents>)}{<CommonPrefixes><Prefix>p/x/</Prefix></CommonPrefixes>}r, qr/leaves objects out/ ],
	[ $good =~ s{(?=<Contents>)}{'<x/>' x 100_000}er, qr/too many elements/ ],
	[ $good . ' ' x 9e6, qr/too large/ ],
	[ s3_error(200, 'AccessDenied'), qr/AccessDenied/ ])
{
	answer_pages(sub { $_[0] ? $case->[0] : listing('second') });
	like(verify(), qr/ERROR:  58030: could not list.*$case->[1]/, "a bad second page: $case->[1]");
}
answer_pages(sub { listing(($_[0] || 0) % 7 + 1) });
like(verify(), qr/leads back to an earlier page/, 'pages that go in circles');

# Holding a million keys would take some tens of megabytes, and their pages hundreds.
sub peak_kb { return (slurp_file('/proc/' . $session->pid . '/status') =~ /VmHWM:\s*(\d+)/)[0] }

sub fail_after
{
	my $pages = shift;
	my $page = listing('NEXT', map { "p/NEXT/$_" } 1000 .. 1999);

	answer_pages(sub {
			my $next = ($_[0] || 0) + 1;
			$next > $pages ? substr($page, 0, 20_000) : $page =~ s/NEXT/$next/gr;
	});
	like(verify(), qr/ERROR:  58030: could not list/, "a failure after $pages full pages is an error");
	return peak_kb();
}

$session->quit;
$session = session($node);
my $few = fail_after(100);
my $many = fail_after(1000);
SKIP:
{
	skip 'not applicable: the sanitizer keeps freed memory', 1
	  if slurp_file('/proc/' . $session->pid . '/maps') =~ /libasan/;
	cmp_ok($many - $few, '<', 8000, 'ten times the keys take no more memory');
}

$session->quit;
done_testing();
