# What every store of files does alike, on a directory and on real services.
use strict;
use warnings;

use ReclaimTest;
use ReclaimTest::Azurite;
use ReclaimTest::Folder;
use ReclaimTest::Garage;
use ReclaimTest::MinIO;
use ReclaimTest::S3 qw(garbage_sql live_sql purge);
use Test::More;

need_program($_) for qw(garage minio azurite-blob curl);
my %services = map { $_ => "ReclaimTest::$_"->start } qw(Folder Garage MinIO Azurite);
my $node = start_node('main', preload => 1, settings => { 'pg_reclaim.enabled' => 'off', 'pg_reclaim.naptime' => '100ms' });
my ($service, $session);

# The first of each pair is garbage, and the second is what a slip would delete.
my @pairs = (
	[ 'a%20b', 'a b' ], [ 'c d', 'c+d' ], [ 'e+f', 'e f' ], [ 'g&amp;h', 'g&h' ],
	[ "caf\xC3\xA9", "cafe\xCC\x81" ], [ 'q?x=1', 'q' ], [ 'r#s', 'r' ], [ 'up%2Fdown', 'up/down' ],
	[ ' edge ', 'edge' ], [ 'x</Key></Object><Object><Key>y', 'y' ], [ q{"it's"}, 'its' ], [ 'Case', 'case' ],
	[ 'k' x 250, 'k' x 249 ], [ 'd/%2e%2e/t', 't' ], [ 'd/..;/v', 'v' ], [ '~*=:@,$(x)', '~' ]);
my @garbage = map { $_->[0] } @pairs;
my @live = sort map { $_->[1] } @pairs;

sub problems
{
	my $store = shift;
	return $session->query(qq{SELECT key, problem, bytes FROM reclaim_verify('$store') ORDER BY key COLLATE "C"});
}

sub history
{
	my $store = shift;
	return $session->query("SELECT key, outcome, bytes FROM reclaim.history WHERE store = '$store' ORDER BY 1");
}

sub awkward_keys
{
	$service->put('images2/c d', 'imagesc d', map { "images/$_" } @garbage, @live);
	$session->query($service->store_sql('images', 'images'));
	$session->query(live_sql('images', @live) . garbage_sql('images', @garbage));
	is(problems('images'), '', 'nothing is an orphan or missing');
	is(purge($session, 'images'), '16|160|0', 'the garbage is deleted');
	is_deeply([ $service->list('images/') ], \@live, 'and nothing else');
	is(scalar(grep { $service->get($_) } 'images2/c d', 'imagesc d'), 2, 'neighbours stay');

	$service->put('images/stray');
	$service->request('DELETE', 'images/q');
	is(problems('images'), "q|missing|10\nstray|orphan|10", 'an orphan and a loss are found');
	$session->query(garbage_sql('images', 'never there'));
	like(purge($session, 'images'), qr/^1\|\d+\|0$/, 'what is already missing is done');
	like($session->messages(live_sql('images', 'c d')), qr/ERROR/, 'a deleted key cannot be named');
	$service->put('images/c d');
	is($session->messages(live_sql('images', 'c d')), '', 'until its object exists again');
	like($session->messages(garbage_sql('images', $_)), qr/22023.*not a valid key/, "key $_ is refused")
	  for '../images2/c d', 'a//b', 'a/./b', '/a', 'a/', '.pg_reclaim';
	return;
}

sub marker
{
	my $marker = $service->get('images/.pg_reclaim');

	$session->query(garbage_sql('images', 'stray'));
	$service->request('DELETE', 'images/.pg_reclaim');
	like((purge($session, 'images'))[1], qr/marker .* is missing/, 'no marker, no purge');
	$service->request('PUT', 'images/.pg_reclaim', undef, $marker =~ s/token: .{8}/token: 00000000/r);
	like((purge($session, 'images'))[1], qr/marker/, 'nor with that of another store');
	ok($service->get('images/stray'), 'so the object stays');
	$service->request('PUT', 'images/.pg_reclaim', undef, $marker);
	is(purge($session, 'images'), '1|10|0', 'until the marker is back');

	for my $root ('images/', 'images/2024/')
	{
		like($session->messages($service->store_sql('new', $root)), qr/55006/, "\"$root\" overlaps");
		sql_fails($node, $service->store_sql('new', $root), '55006', qr/marker/,
			'as another database can tell', database => 'other');
	}
	$session->query($service->store_sql('brief', 'brief/') . q{; SELECT reclaim_forget('brief')});
	is($service->get('brief/.pg_reclaim'), undef, 'a store that is forgotten takes its marker along');
	return;
}

sub collection
{
	$service->put(map { "docs/$_" } 'a b', 'kept', 'orphan');
	$session->query($service->store_sql('docs', 'docs/') . <<'SQL');
;
SELECT gc_create('c', 'docs');
CREATE TABLE doc (file text PRIMARY KEY);
SELECT gc_track('c', 'doc', 'file');
INSERT INTO doc VALUES ('a b'), ('kept'), ('pending');
DELETE FROM doc WHERE file <> 'kept';
CALL reclaim_run();
SQL
	is(history('docs'), "a b|deleted|10\npending|missing|0", 'an object follows its row, with its size');
	like($session->messages(q{INSERT INTO doc VALUES ('a b')}), qr/23503/, 'and cannot be named again');
	is($session->messages(q{INSERT INTO doc VALUES ('pending')}), '', 'unlike a key that never had one');
	is($session->query(q{SELECT key, bytes FROM gc_sweep_orphans('c', dry_run => false, force => true)}),
		'orphan|10', 'a sweep finds the orphan');
	$session->query('CALL reclaim_run()');
	is_deeply([ $service->list('docs/') ], ['kept'], 'and nothing else goes');

	# The object is newer than a condemnation that is moved two hours back.
	$session->query(<<'SQL');
SELECT reclaim_alter('docs', 'grace', '1 hour');
DELETE FROM doc WHERE file = 'kept';
CALL reclaim_run();
UPDATE reclaim.store SET grace_from = '2000-01-01';
UPDATE reclaim.object SET condemned_at = condemned_at - interval '2 hours' WHERE key = 'kept';
CALL reclaim_run();
SQL
	is($session->query(q{SELECT state, condemned_at > now() - interval '1 hour' FROM reclaim.objects WHERE key = 'kept'}),
		'condemned|t', 'bytes that are newer than the condemnation start the grace again');
	return;
}

sub other_rules
{
	$service->put(map { "rules/$_" } qw(1.log 2.log 1.seg 2.seg 1.sst 2.sst));
	$session->query($service->store_sql('rules', 'rules/') . <<'SQL');
;
SELECT wal_create('edits', 'rules');
SELECT wal_append('edits', '1.log', 'users', '{profile}', 1);
SELECT wal_flush_start('edits', 'users'), wal_flush_complete('edits', 'users');
SELECT wal_append('edits', '2.log', 'users', '{profile}', 2);
SELECT topic_create('clicks', 'rules', cursors => '{billing}');
SELECT ledger_close(ledger_create('{local}', 1, 1, topic => 'clicks', key => '1.seg'), 9, 10);
SELECT ledger_create('{local}', 1, 1, topic => 'clicks', key => '2.seg');
SELECT cursor_ack('clicks', 'billing', ledger, 9) FROM reclaim.ledgers WHERE key = '1.seg';
SELECT keyspace_create('users', 'rules');
SELECT region_create('users', 'all', NULL, NULL);
SELECT region_add_file('users', 'all', 'profile', '1.sst', 10);
SELECT region_compacted('users', 'all', 'profile', '{1.sst}', '2.sst', 10);
CALL reclaim_run();
SQL
	is_deeply([ $service->list('rules/') ], [qw(2.log 2.seg 2.sst)], 'a wal, a topic and a keyspace share a store');
	return;
}

# Several pages and several requests, by the worker, which has no transaction open
sub many_keys
{
	$service->put_many('many/', 1020);
	$session->query($service->store_sql('many', 'many/') . <<'SQL');
;
SELECT gc_create('numbers', 'many');
CREATE TABLE number AS SELECT n::text AS file FROM generate_series(1, 1020) n;
SELECT gc_track('numbers', 'number', 'file');
SQL
	is(problems('many'), '', 'a listing goes through all its pages');
	$session->query(q{INSERT INTO number VALUES ('70x'); DELETE FROM number WHERE file >= '7' AND file <> '777'});
	$session->query('ALTER SYSTEM SET pg_reclaim.enabled = on; SELECT pg_reload_conf()');
	wait_until(
		sub { $session->query(q{SELECT freed_objects, freed_bytes FROM reclaim.status WHERE store = 'many'}) eq '333|3320' },
		'the worker');
	is_deeply([ $service->list('many/') ], [ sort grep { !/^[789]/ || $_ == 777 } 1 .. 1020 ], 'the worker purges');
	$session->query('ALTER SYSTEM SET pg_reclaim.enabled = off; SELECT pg_reload_conf()');
	return;
}

sql($node, 'CREATE DATABASE other');
sql($node, 'CREATE EXTENSION pg_reclaim', database => 'other');
for my $name (sort keys %services)
{
	sql($node, "CREATE DATABASE \L$name");
	$service = $services{$name};
	$session = session($node, database => lc $name);
	$session->query('CREATE EXTENSION pg_reclaim');
	subtest "$name: ${\ $_->[0] }" => $_->[1]
	  for [ keys => \&awkward_keys ], [ marker => \&marker ], [ collection => \&collection ],
	  [ rules => \&other_rules ], [ pages => \&many_keys ];
	$session->quit;
	sql($node, "DROP DATABASE \L$name");
	$service->stop;
}

done_testing();
