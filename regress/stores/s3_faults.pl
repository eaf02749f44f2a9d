# An s3 store whose service refuses, throttles, stalls, or answers nonsense.
use strict;
use warnings;

use ReclaimTest;
use ReclaimTest::Garage;
use ReclaimTest::S3       qw(garbage_sql purge);
use ReclaimTest::S3Faults qw(STALL delete_result http_reply keys_of listing s3_error);
use Test::More;
use Time::HiRes qw(sleep);

need_program('garage');
my $s3 = ReclaimTest::Garage->start;
my $faults = ReclaimTest::S3Faults->start($s3);
my $node = start_node('main', preload => 1,
	settings => { 'pg_reclaim.enabled' => 'off', 'pg_reclaim.io_timeout' => '1h' });
my $session = session($node);

sub store_with_garbage
{
	my ($store, $keys, %options) = @_;

	$faults->answer;
	$session->query($s3->store_sql($store, "$store/", endpoint => $faults->endpoint, %options));
	$session->query(garbage_sql($store, @$keys));
	return;
}

sub answer_deletes
{
	my $function = shift;

	$faults->answer(sub { $_[0]{method} =~ /POST|DELETE/ ? $function->($_[0]) : undef });
	return;
}

sub deleted { my @keys = @_; return map { "<Deleted><Key>$_</Key></Deleted>" } @keys }
sub ok_with { my @verdicts = @_; return http_reply(200, delete_result(@verdicts)) }

sub queue
{
	my $store = shift;
	return $session->query("SELECT key, state, last_error FROM reclaim.objects WHERE store = '$store' ORDER BY 1");
}

store_with_garbage('three', [ 1000 .. 1999 ]);
answer_deletes(sub {
		ok_with(map {
				/1[258]00/ ? "<Error><Key>$_</Key><Code>AccessDenied</Code><Message>Locked</Message></Error>" : deleted($_)
		} keys_of(shift));
});
is(purge($session, 'three'), '997|9970|3', 'a 200 that refuses 3 of 1,000 keys frees the other 997');
is(scalar $faults->requests('POST'), 1, 'in one request');
is(queue('three'), join("\n", map { "$_|deleting|the service answered AccessDenied: Locked" } 1200, 1500, 1800),
	'the 3 stay, with the reason');
answer_deletes(sub { ok_with(deleted('three/1200')) });
is(purge($session, 'three'), '1|10|2', 'a key that the reply leaves out is not done');
answer_deletes(sub { s3_error(404, 'NoSuchKey') });
is(purge($session, 'three'), '0|0|2', 'nor are those of a request that is refused as a whole');

store_with_garbage('versioned', [ 'a', 'b ' ]);
answer_deletes(sub {
		$_[0]{method} eq 'POST'
		  ? ok_with('<Deleted><Key>versioned/a</Key><DeleteMarker>true</DeleteMarker></Deleted>')
		  : http_reply(204, '', 'X-Amz-Delete-Marker: true');
});
is(purge($session, 'versioned'), '2|0|0', 'a delete marker frees nothing');
is($session->query(q{SELECT key, outcome, bytes FROM reclaim.history WHERE store = 'versioned' ORDER BY 1}),
	"a|hidden|10\nb |hidden|10", 'and is reported as hidden');
is(scalar $faults->requests('DELETE'), 1, 'a key that a parser might trim is not sent in XML');

store_with_garbage('single', ['a'], keys_per_request => 1);
for my $reply (s3_error(404, 'NoSuchBucket'), http_reply(404, 'Not found'), http_reply(200, 'Welcome!'), s3_error(200, 'Oops'))
{
	answer_deletes(sub { $reply });
	is(purge($session, 'single'), '0|0|1', 'a DELETE is not done by ' . $reply =~ s/\S+ (\d+).*\n/$1 /sr);
}
$faults->answer(sub { http_reply(404, 'Not found') });
like((purge($session, 'single'))[1], qr/could not read the marker.*404/, 'a bare 404 is not "no marker"');

# Replies that must never count as success
store_with_garbage('odd', [qw(a b)]);
$s3->put('odd/a', 'odd/b');
my $good = delete_result(deleted('odd/a', 'odd/b'));
for my $case (
	[ http_reply(200, ''), qr/not XML/ ],
	[ http_reply(200, substr $good, 0, -3), qr/not XML/ ],
	[ http_reply(200, $good =~ s/DeleteResult/Other/gr), qr/does not answer/ ],
	[ ok_with(), qr/tells of no key/ ],
	[ ok_with(deleted('odd/a', 'odd/b', 'odd/c')), qr/not in the request/ ],
	[ ok_with(deleted('odd/a', 'odd/b'), '<Error><Key>odd/a</Key></Error>'), qr/twice/ ],
	[ http_reply(200, qq{<!DOCTYPE x [<!ENTITY a "odd/a">]>} . $good =~ s{odd/a}{&a;}r), qr/document type/ ],
	[ ok_with(deleted('odd/a', 'odd/b'), '<x>' x 20, '</x>' x 20), qr/too many elements/ ],
	[ http_reply(200, $good . ' ' x 100_000), qr/too large/ ],
	[ http_reply(202, $good), qr/HTTP 202/ ],
	[ s3_error(200, 'AccessDenied', "caf\xC3\xA9 %s" x 500), qr/HTTP 200, AccessDenied: caf\?\? %s.{300,400}\.\.\.$/m ],
	[ s3_error(503, 'SlowDown', undef, 'Retry-After: 86400'), qr/SlowDown(?!.*tried)/s ],
	[ s3_error(500, 'InternalError'), qr/InternalError.*tried 5 times/s ])
{
	answer_deletes(sub { $case->[0] });
	my ($totals, $messages) = purge($session, 'odd');
	like("$totals $messages", qr/^0\|0\|1 .*could not delete from.*$case->[1]/s, "an error: $case->[1]");
}
like($session->query(q{SELECT last_error FROM reclaim.status WHERE store = 'odd'}), qr/InternalError/, 'it is shown');

my @passing = (
	s3_error(503, 'SlowDown', undef, 'Retry-After: 1'), s3_error(200, 'InternalError'),
	substr(http_reply(200, $good), 0, -5), http_reply(429, ''));
answer_deletes(sub { shift @passing });
is(purge($session, 'odd'), '2|20|0', 'throttling, an error inside a 200 and a cut reply are tried again');
is(scalar $s3->list('odd/'), 0, 'and the objects go');
my @times = map { $_->{time} } $faults->requests('POST');
cmp_ok($times[1] - $times[0], '>=', 0.99, 'Retry-After is heeded');
cmp_ok($times[4] - $times[3], '>=', 0.39, 'the pauses grow');

store_with_garbage('partly', [qw(a b c)], keys_per_request => 2, requests_in_flight => 1);
answer_deletes(sub { my @keys = keys_of(shift); @keys == 2 ? ok_with(deleted(@keys)) : http_reply(200, '?') });
is(purge($session, 'partly'), '2|20|1', 'what was deleted before a failure is recorded');

# The next batch is marked while this one's requests are out.
store_with_garbage('batches', [ 1 .. 8500 ]);
answer_deletes(sub { ok_with(map { /\/7$/ ? "<Error><Key>$_</Key></Error>" : deleted($_) } keys_of(shift)) });
is(purge($session, 'batches'), '8499|84990|1', 'several batches');
is(queue('batches'), '7|deleting|the service answered an error without a code', 'keep their outcomes apart');
is(scalar $faults->requests('POST'), 9, 'and fill their requests');

# A collection's keys are looked at first.
$s3->put_many('docs/', 300);
$faults->answer;
$session->query($s3->store_sql('docs', 'docs/', endpoint => $faults->endpoint) . <<'SQL');
;
SELECT gc_create('c', 'docs');
CREATE TABLE doc AS SELECT n::text AS file FROM generate_series(1, 302) n;
SELECT gc_track('c', 'doc', 'file');
DELETE FROM doc;
SQL
my %codes = ('docs/1' => 'AccessDenied', 'docs/2' => 'InternalError');
$faults->answer(sub {
		my $request = shift;

		return http_reply(200, listing(undef, map { "docs/$_" } 1 .. 299)) if $request->{query}{'list-type'};
		return if $request->{method} ne 'POST';
		return ok_with(map { $codes{$_} ? "<Error><Key>$_</Key><Code>$codes{$_}</Code></Error>" : deleted($_) } keys_of($request));
});
$session->messages(q{CALL reclaim_run('docs')});
is(scalar $faults->requests('HEAD'), 3, 'one listing finds most of them');
is($session->query(q{SELECT key FROM reclaim.history WHERE store = 'docs' AND outcome = 'missing' ORDER BY 1}),
	"301\n302", 'but only a HEAD says that one is missing');
like(queue('docs'), qr/^1\|condemned\|.*AccessDenied\n2\|deleting\|.*InternalError$/,
	'a key can be saved after a refusal, and not after an error that leaves a doubt');

# Stalls
store_with_garbage('stalled', [ 10 .. 29 ], keys_per_request => 2);
answer_deletes(sub { STALL });
$session->start(q{CALL reclaim_purge('stalled')});
wait_until(sub { $faults->requests('POST') >= 4 }, 'four requests');
wait_for_sql($node, 'SELECT wait_event_type FROM pg_stat_activity WHERE pid = ' . $session->pid, 'Extension');
sql($node, 'SELECT pg_cancel_backend(' . $session->pid . ')');
like(($session->reply)[1], qr/57014/, 'a request can be cancelled');
is(scalar $faults->requests('POST'), 4, 'four were in flight');

answer_deletes(sub { STALL });
$session->query(q{SET pg_reclaim.io_timeout = '1s'});
like((purge($session, 'stalled'))[1], qr/silent for longer than pg_reclaim.io_timeout/, 'or time out');
$faults->answer(sub {
		my $client = $_[0]{client};

		print {$client} "HTTP/1.1 200 OK\r\n\r\n";
		sleep 0.02 while print {$client} ' ';
		return '';
});
$session->query(q{SET pg_reclaim.io_timeout = '150ms'});
like((purge($session, 'stalled'))[1], qr/pg_reclaim.io_timeout/, 'a reply that trickles in does not last for ever');
$session->quit;

$faults->answer;
sql($node, 'CREATE DATABASE doomed');
sql($node, 'CREATE EXTENSION pg_reclaim;' . $s3->store_sql('doomed', 'doomed/', endpoint => $faults->endpoint) . ';'
	  . garbage_sql('doomed', 'a'), database => 'doomed');
$faults->answer(sub { STALL });
$node->append_conf('postgresql.conf', "pg_reclaim.enabled = on\npg_reclaim.naptime = 100ms\npg_reclaim.max_retry_delay = 100ms");
$node->restart;
wait_until(sub { (grep { $_->{path} =~ /doomed/ } $faults->requests) && $faults->requests > 1 }, 'both workers');
is($node->psql('postgres', 'DROP DATABASE doomed'), 0, 'a stalled worker makes way for DROP DATABASE');
ok($node->stop('fast', fail_ok => 1), 'and for a shutdown');

$faults->answer;
$node->start;
wait_for_sql($node, 'SELECT count(*) FROM reclaim.objects', 0);
is(sql($node, 'SELECT sum(failures) FROM reclaim.status'), 0, 'once the service is well, every queue drains');

done_testing();
