# The s3 store against a real server: what store_contract.pl leaves to S3.
use strict;
use warnings;

use Cwd                     qw(abs_path);
use PostgreSQL::Test::Utils qw(slurp_file);
use ReclaimTest;
use ReclaimTest::Garage;
use ReclaimTest::S3 qw(garbage_sql live_sql purge);
use Test::More;

need_program('garage');
my $s3 = ReclaimTest::Garage->start;
my $node = start_node('main', settings => { 'pg_reclaim.enabled' => 'off' });
my $session = session($node);

sub problems
{
	my $store = shift;
	return $session->query(
		qq{SELECT key, problem, bytes FROM reclaim_verify('$store') ORDER BY key COLLATE "C"});
}

# The first of each pair is garbage, and the second is what a slip would delete.
my @pairs = (
	[ 'a%20b', 'a b' ], [ 'c d', 'c+d' ], [ 'e+f', 'e f' ], [ 'g&amp;h', 'g&h' ],
	[ "caf\xC3\xA9", "cafe\xCC\x81" ], [ 'q?x=1', 'q' ], [ 'r#s', 'r' ], [ 'up%2Fdown', 'up/down' ],
	[ ' edge ', 'edge' ], [ "cr\rlf", "cr\nlf" ], [ "bell\a", 'bell' ], [ "\xEF\xBF\xBF!", '!' ],
	[ 'x</Key></Object><Object><Key>y', 'y' ], [ q{"it's"}, 'its' ], [ 'k' x 300, 'k' x 299 ],
	[ 'd/%2e%2e/t', 't' ], [ 'd/.../u', 'u' ], [ 'd/..;/v', 'v' ], [ '%2E/w', 'w' ], [ '~*=:@,$(x)', '~' ]);
my @garbage = map { $_->[0] } @pairs;
my @live = sort map { $_->[1] } @pairs;

for my $case (
	[ 'images', 'images', 'no last slash' ],
	[ 'single', 'my files/a+b/', 'one key a request', keys_per_request => 1 ],
	[ 'hosted', 'hosted/', 'virtual hosts', addressing => 'virtual', endpoint => 'http://localhost:' . $s3->port ])
{
	my ($store, $root, $what, %options) = @$case;
	my $name = $root =~ s{/$}{}r;

	$s3->put(map { "$name/$_" } @garbage, @live);
	$s3->put("${name}2/c d", "${name}c d", $name);
	$session->query($s3->store_sql($store, $root, %options));
	$session->query(live_sql($store, @live) . garbage_sql($store, @garbage));
	is(problems($store), '', "$what: nothing is an orphan or missing");
	is(purge($session, $store), '20|200|0', "$what: the garbage is deleted");
	is_deeply([ $s3->list("$name/") ], \@live, "$what: and nothing else");
	is(scalar(grep { $s3->get($_) } "${name}2/c d", "${name}c d", $name), 3, "$what: neighbours stay");
}
is($session->query(q{SELECT location FROM reclaim.stores WHERE store = 'images'}),
	's3://bucket/images/', 'a location gets its slash');

if (my $wanted = $ENV{PG_RECLAIM_LIBCURL})
{
	my %loaded = map { $_ => 1 } slurp_file('/proc/' . $session->pid . '/maps') =~ m{ (/.*/libcurl[^/\n]*)$}mg;
	is_deeply([ keys %loaded ], [ abs_path($wanted) ], 'the libcurl that was asked for did this');
}

$s3->put('images/stray');
$s3->request('PUT', $_, undef, '') for 'images/', 'images/folder/';
$s3->request('DELETE', 'images/q');
is(problems('images'), "q|missing|10\nstray|orphan|10", 'an orphan and a loss are found, and folders ignored');

$session->query(garbage_sql('images', 'never there'));
is(purge($session, 'images'), '1|0|0', 'what is already missing is done, and frees nothing');
like($session->messages(garbage_sql('images', 'a\\b')), qr/22023.*not a valid key/, 'a backslash is refused');

# libcurl would resolve the dots, so even a key that got past that check is not sent.
$s3->put('my files/a+b/kept');
$session->query(garbage_sql('single', 'edited'));
$session->query(q{UPDATE reclaim.object SET key = 'x/../kept' WHERE key = 'edited'});
is(purge($session, 'single'), '0|0|1', 'a key with dots that was written into the table fails');
ok($s3->get('my files/a+b/kept'), 'and the object that it resolves to stays');

# Overlaps
my $marker = $s3->get('images/.pg_reclaim');
sql($node, 'CREATE DATABASE other');
sql($node, 'CREATE EXTENSION pg_reclaim', database => 'other');
for my $root ('images/', 'images/2024/may/', 'my files/', '')
{
	sql_fails($node, $s3->store_sql('new', $root), '55006', qr/is there already/, "\"$root\" overlaps");
	sql_fails($node, $s3->store_sql('new', $root), '55006', qr/marker/,
		'as another database can tell', database => 'other');
}
sql_fails($node, $s3->store_sql('new', 'images/x/', endpoint => 'http://localhost:' . $s3->port),
	'55006', qr/marker/, 'another name for the service does not hide it');
is($s3->get('images/.pg_reclaim'), $marker, 'the marker is untouched');

$s3->request('PUT', 'images/moved/.pg_reclaim', undef, $s3->get('hosted/.pg_reclaim'));
sql_fails($node, q{SELECT reclaim_verify('images')}, '55006', qr{images/moved/},
	'the objects of a store that turns up inside are not called orphans');

$session->query('BEGIN;' . $s3->store_sql('undone', 'images2/a/') . '; ROLLBACK');
$session->query($s3->store_sql('neighbour', 'images2/'));
is_deeply([ $s3->list('images2/') ], ['c d'], 'the marker of a creation that was rolled back is cleared');

sql($node, q{CREATE DATABASE latin ENCODING 'LATIN1' TEMPLATE template0});
sql($node, 'CREATE EXTENSION pg_reclaim;' . $s3->store_sql('latin', 'latin/'), database => 'latin');
sql_fails($node, garbage_sql('latin', "caf\xC3\xA9"), '22023', qr/ASCII/,
	'a key that S3 would spell differently is refused', database => 'latin');

$session->quit;
done_testing();
