# The search for mentions beside DDL, writers, a cancellation and a restart, and on nodes.
use strict;
use warnings;

use ReclaimTest;
use ReclaimTest::Managed qw(start_managed kit_database relayed_server_sql);
use ReclaimTest::Relay;
use Test::More;

my $node = start_node('main', preload => 1,
	settings => { 'pg_reclaim.enabled' => 'off', 'pg_reclaim.naptime' => '100ms', autovacuum => 'off' });
my $folder = make_store($node, 'files');

# At 64 kB a second, the table takes minutes.  Its last row has the mention.
sql($node, <<'SQL');
SELECT gc_create('c', 'files'), reclaim_alter('c', 'search', 'true');
CREATE TABLE t (f text);
SELECT gc_track('c', 't', 'f');
CREATE TABLE big (id int, body text) WITH (fillfactor = 100);
INSERT INTO big SELECT n, repeat(md5(n::text), 30) FROM generate_series(1, 8000) n;
INSERT INTO big VALUES (0, repeat('x ', 500) || '/named.png');
SQL

sub lose
{
	my @keys = @_;

	write_files($folder, @keys);
	return sql($node, "INSERT INTO t SELECT unnest('{" . join(',', @keys) . "}'::text[]); DELETE FROM t");
}

sub set_rate { my $rate = shift; return sql($node, "SELECT reclaim_alter('c', 'search_rate', $rate)") }
sub run_now  { return sql($node, 'CALL reclaim_run()') }

my $PAGES = 'SELECT pages_read FROM reclaim.searches';
my $caller = session($node);

# Starts a CALL, and returns when its search has saved its place in the table.
sub start_slow_search
{
	set_rate(q{'64 kB'});
	$caller->start('CALL reclaim_run()');
	return wait_for_sql($node, q{SELECT state = 'running' AND tbl = 'public.big' AND pages_read > 0 FROM reclaim.searches});
}

sub cancel_search
{
	sql($node, 'SELECT pg_cancel_backend(' . $caller->pid . ')');
	return ($caller->reply)[1];
}

lose(qw(named.png garbage.png));
start_slow_search();
is(sql($node, q{SELECT hold FROM reclaim_explain('files', 'garbage.png')}), 'search', 'a key waits for the search');
ok(wait_for_sql($node, 'SELECT backend_xmin IS NULL FROM pg_stat_activity WHERE pid = ' . $caller->pid),
	'which keeps no snapshot between its ranges');
is(sql($node, q{BEGIN; SET LOCAL lock_timeout = '5s'; LOCK big; SELECT 1; COMMIT}), 1, '... and no lock');
like(cancel_search(), qr/57014/, 'it can be cancelled');
is_deeply([ list_files($folder) ], [qw(garbage.png named.png)], '... and then nothing is deleted');

# The row moves to a page that has been read.
my $before = sql($node, $PAGES);
sql($node, 'DELETE FROM big WHERE id BETWEEN 1 AND 7');
sql($node, 'VACUUM (TRUNCATE false) big');
sql($node, q{UPDATE big SET body = body || repeat(' y', 450) WHERE id = 0}) for 1 .. 3;
sql($node, q{WITH old AS (DELETE FROM big WHERE id = 0 RETURNING *) INSERT INTO big SELECT id, '/named.png' FROM old});
cmp_ok(sql($node, q{SELECT (ctid::text::point)[0] FROM big WHERE id = 0}), '<', $before, 'a row moves behind the search');
my $started = sql($node, 'SELECT started_at FROM reclaim.searches');
$caller->quit;
$node->append_conf('postgresql.conf', 'pg_reclaim.enabled = on');
sql($node, q{SELECT reclaim_alter('c', 'search_interval', '1 day')});
$node->restart;
wait_for_sql($node, "SELECT ($PAGES) > $before");
is(sql($node, 'SELECT started_at FROM reclaim.searches'), $started, 'after a restart, the worker goes on with it');
set_rate('NULL');
ok(wait_for_files($folder, 'named.png'), '... and finds the row that moved');

# The worker keeps to the interval; a CALL does not.
lose('next.png');
ok(wait_for_sql($node, q{SELECT detail ~ 'next search .* is due at' FROM reclaim_explain('files', 'next.png')}),
	'the worker searches no more often than it may');
run_now();
is_deeply([ list_files($folder) ], ['named.png'], 'a CALL searches at once');
$node->append_conf('postgresql.conf', 'pg_reclaim.enabled = off');
$node->restart;
$caller = session($node);

# A table that is rewritten meanwhile is read again.
sql($node, q{INSERT INTO big VALUES (0, repeat('x ', 900) || '/late.png'); CREATE INDEX by_id ON big (id)});
lose(qw(late.png garbage.png));
start_slow_search();
cancel_search();
sql($node, 'CLUSTER big USING by_id');
set_rate('NULL');
$node->append_conf('postgresql.conf', 'pg_reclaim.enabled = on');
$node->reload;
ok(wait_for_files($folder, qw(late.png named.png)), 'a rewrite hides no row');
$caller->quit;
$node->append_conf('postgresql.conf', 'pg_reclaim.enabled = off');
$node->restart;

# A table that cannot be read stops it, visibly.
my $locker = session($node);
lose('garbage.png');
$locker->query('BEGIN; LOCK big');
run_now();
like(sql($node, 'SELECT state, error FROM reclaim.searches'), qr/^failing\|at table public.big: .*lock/, 'a locked table stops it');
is(scalar list_files($folder), 3, '... and nothing is deleted');
$locker->query('COMMIT; DROP TABLE big');
run_now();
is(scalar list_files($folder), 0, '... until it can go on');

# Nodes, with the extension and with the kit
my $managed = start_managed('managed');
my $relay = ReclaimTest::Relay->start($managed);
my $app = kit_database($managed, 'app');
sql($node, 'CREATE DATABASE east');
sql($node, q{CREATE EXTENSION pg_reclaim; SELECT gc_create('c'); CREATE TABLE page AS SELECT '<a href="/m/east.png">' AS html},
	database => 'east');
$app->query(q{CREATE TABLE forgotten AS SELECT '{"file": "kit.png"}'::jsonb AS doc; CREATE TABLE audit AS SELECT 'audit.png' AS f});
$app->query(q{SELECT reclaim.gc_ignore('c', 'audit')});
sql($node, relayed_server_sql('app', $relay) . sprintf <<'SQL', $node->host, $node->port);
CREATE SERVER east FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host '%s', port '%s', dbname 'east');
CREATE USER MAPPING FOR CURRENT_USER SERVER east;
SELECT gc_node_add('c', 'east'), gc_node_add('c', 'app');
SQL
lose(qw(east.png kit.png audit.png garbage.png));
run_now();
is_deeply([ list_files($folder) ], [qw(east.png kit.png)], 'a mention on a node counts');
my $HINT = q{SELECT hint FROM reclaim_explain('files') WHERE holder = };
sql($node, sql($node, "$HINT 'public.page.html on node east'"), database => 'east');
$app->query(sql($node, "$HINT 'public.forgotten.doc on node app'"));
run_now() for 1 .. 2;
is(sql($node, 'SELECT count(*) FROM reclaim.objects'), 0, 'its hint, run on that node, saves the object');
write_files($folder, qw(orphan.png far.png));
$app->query(q{CREATE TABLE new AS SELECT './far.png' AS path});
is(sql($node, q{SELECT key FROM gc_sweep_orphans('c')}), 'orphan.png', 'a sweep searches the nodes too');
$app->quit;

done_testing();
