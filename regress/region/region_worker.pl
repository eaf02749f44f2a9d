# The worker drives merges, waits without writing, and gives up on time.
use strict;
use warnings;

use PostgreSQL::Test::Utils qw(system_or_bail);
use ReclaimTest;
use Test::More;

my $node = start_node(
	'main',
	preload => 1,
	settings => { 'pg_reclaim.naptime' => '100ms', autovacuum => 'off' });
my $folder = make_store($node, 'files');

sql($node,
	q{SELECT wal_create('w', 'files'), keyspace_create('k', 'files', 'w');
	  SELECT region_create('k', chr(n), chr(n)::bytea, chr(n + 1)::bytea)
	  FROM generate_series(ascii('a'), ascii('h')) n;
	  CREATE TABLE t (id int PRIMARY KEY) PARTITION BY RANGE (id);
	  CREATE TABLE t0 PARTITION OF t FOR VALUES FROM (0) TO (50);
	  CREATE TABLE t1 PARTITION OF t FOR VALUES FROM (50) TO (100);
	  INSERT INTO t SELECT generate_series(0, 99);
	  SELECT reclaim_store_create('parts', 'partitions', 't', grace => '0'),
		keyspace_create('p', 'parts')});

sub merge
{
	my $arguments = shift;
	return sql($node, "SELECT region_merge($arguments)");
}

sub comes_to
{
	my ($merge, $columns, $expected, $name) = @_;

	wait_for_sql($node, "SELECT $columns FROM reclaim.merges WHERE merge = $merge",
		$expected);
	return pass($name);
}

sub let_passes_go_by
{
	my $last_pass = q{SELECT max(last_pass) FROM reclaim.workers};

	for (1 .. 3)
	{
		wait_for_sql($node, "SELECT ($last_pass) > '" . sql($node, 'SELECT now()') . q{'});
	}
	return;
}

# A merge that waits for region a's flush
sub waiting_merge
{
	my $merge = merge(q{'k', 'a', 'b', merged => 'ab'});

	wait_for_sql($node, "SELECT waiting_for FROM reclaim.merges WHERE merge = $merge",
		'the flush of region "a"');
	return $merge;
}

sql($node, q{SELECT wal_append('w', '1.log', 'a', '{cf}', 1)});
my $merge = waiting_merge();
let_passes_go_by();
my $next_xid = 'SELECT pg_snapshot_xmax(pg_current_snapshot())';
my $xid = sql($node, $next_xid);
let_passes_go_by();
is(sql($node, $next_xid), $xid, 'waiting for a flush writes nothing');

sql($node, 'CHECKPOINT');
$node->stop('immediate');
$node->start;
comes_to($merge, 'outcome, error', 'rolled_back|it was interrupted',
	'a crash rolls back a merge that was waiting');

$merge = waiting_merge();
sql_fails($node, "SET statement_timeout = '200ms'; CALL region_merge_wait($merge)",
	'57014', qr/statement timeout/, 'a wait times out');
comes_to($merge, 'outcome, error', 'rolled_back|it was cancelled',
	'... and calls the merge off');

$merge = waiting_merge();
my $copied = merge(q{'p', 't0', 't1', manual => true});
sql($node, "SELECT region_merge_step($copied)") for 1 .. 4;
sql($node, 'CREATE DATABASE copy');
system_or_bail('pg_dump', '-f', "$folder.sql", '-d', $node->connstr('postgres'));
sql($node, "\\i $folder.sql", database => 'copy');
sql_fails($node, "CALL region_merge_wait($merge)", '55000', qr/is suspended/,
	'a restored copy does not go on with it', database => 'copy');
sql($node, "SELECT region_merge_rollback($copied)");

$node->restart;
write_files($folder, 'a1', 'ab1');
sql($node, q{SELECT region_add_file('k', 'a', 'cf', 'a1', 10), wal_flushed('w', 'a', 1)});
comes_to($merge, 'outcome', 'merged', 'after a clean restart and the flush, it is merged');
sql($node, q{SELECT region_compacted('k', 'ab', 'cf', '{a1}', 'ab1', 10)});
ok(wait_for_files($folder, 'ab1'), "the parent's file goes once it is replaced");

# The rollback cannot wait for the step, and the step must not go through.
sql($node,
	q{CREATE TABLE gate ();
	  CREATE FUNCTION hook(event text, merge bigint) RETURNS void LANGUAGE plpgsql AS $$
	  BEGIN
		WHILE event = 'pre_merge_commit' AND NOT EXISTS (TABLE public.gate) LOOP
			PERFORM pg_sleep(0.01);
		END LOOP;
	  END $$;
	  SELECT reclaim_alter('k', 'hook', 'public.hook(text, bigint)')});
my $in_hook = q{FROM pg_stat_activity WHERE wait_event = 'PgSleep'};
$merge = merge(q{'k', 'c', 'd'});
wait_for_sql($node, "SELECT count(*) = 1 $in_hook");
is(sql($node, q{SELECT activity FROM reclaim.workers WHERE dataset = 'k'}),
	'merging regions', 'reclaim.workers shows the merge');
sql($node, "SELECT region_merge_rollback($merge); INSERT INTO gate DEFAULT VALUES");
comes_to($merge, 'outcome', 'rolled_back', 'a rollback during the last step wins');

sql($node, 'DELETE FROM gate');
$merge = merge(q{'k', 'c', 'd'});
wait_for_sql($node, "SELECT pg_cancel_backend(pid) $in_hook");
comes_to($merge, 'outcome', 'rolled_back', 'cancelling the worker rolls its merge back');
sql($node, q{SELECT reclaim_alter('k', 'hook', NULL)});

$merge = merge(q{'k', 'c', 'd', manual => true});
sql($node, "SELECT region_merge_step($merge) FROM generate_series(1, 4)");
let_passes_go_by();
comes_to($merge, 'step, outcome', 'OFFLINED_REGION_A|', 'a manual merge is left alone');
sql($node, q{SELECT reclaim_alter('k', 'merge_timeout', '1 ms')});
comes_to($merge, 'outcome', 'rolled_back', '... until it is abandoned');

sql($node,
	q{SELECT reclaim_alter('k', 'min_age', '0'), reclaim_alter('k', 'auto_merge', 'on')});
ok( wait_for_sql(
		$node, q{SELECT count(*) = 2 FROM reclaim.regions WHERE keyspace = 'k'}),
	'the normalizer merges the empty regions');

my $reader = session($node);
$reader->query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
$merge = merge(q{'p', 't0', 't1'});
comes_to(
	$merge, 'step, waiting_for',
	'STARTED_MERGED_REGION_CREATION|a snapshot of backend ' . $reader->pid,
	'a merge of partitions waits for an old snapshot');
is($reader->query('SELECT count(*) FROM t'), 100, '... which sees every row');
sql($node, "SELECT region_merge_rollback($merge)");
comes_to($merge, 'outcome, waiting_for', '|a lock of backend ' . $reader->pid,
	'its rollback waits for a lock');
$reader->quit;
comes_to($merge, 'outcome', 'rolled_back', '... and the worker finishes it');

$merge = merge(q{'p', 't0', 't1'});
sql($node, "CALL region_merge_wait($merge)");
ok(wait_for_sql($node, q{SELECT to_regclass('t0') IS NULL AND count(*) = 100 FROM t}),
	'the old tables leave through the purge');

is( sql($node,
		q{SELECT FROM reclaim.stores, reclaim_store_adopt(store, force => true);
		  CALL reclaim_run();
		  SELECT keyspace, outcome FROM reclaim.merges WHERE error ~ 'adopted' ORDER BY 1;
		  SELECT count(*) FROM pg_tables WHERE schemaname = 'public';
		  SELECT count(*) FROM t},
		database => 'copy'),
	"k|rolled_back\np|rolled_back\n3\n100",
	'adopting the copy rolls back the merges that it had');

# Before 16, every member of a role may SET ROLE to it.
if ($node->pg_version >= 16)
{
	sql($node, 'CREATE ROLE heir; GRANT ' . sql($node, 'SELECT current_user::regrole') . ' TO heir WITH SET false');
	sql_fails($node,
		q{SET SESSION AUTHORIZATION heir; SELECT reclaim_alter('k', 'hook', 'public.hook(text, bigint)')},
		'42501', qr/SET ROLE/, "inheriting the owner's rights is not enough to set a hook");
}

done_testing();
