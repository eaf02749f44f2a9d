# Merging partitions beside readers, writers, a full disk and a collection.
use strict;
use warnings;

use IPC::Run ();
use ReclaimTest;
use ReclaimTest::Faults;
use Test::More;

load_faults();
my $node = start_node('main', settings => { 'pg_reclaim.enabled' => 'off', log_statement => 'none' });
my $driver = session($node);

sub make_keyspace
{
	my ($name, $rows, %options) = @_;
	my $half = $rows / 2 + 1;

	sql($node, <<"SQL");
CREATE TABLE $name (id int @{[ $options{key} // 'PRIMARY KEY' ]}, n int DEFAULT 0, file text)
    PARTITION BY RANGE (id) @{[ $options{place} // '' ]};
CREATE TABLE ${name}_1 PARTITION OF $name FOR VALUES FROM (MINVALUE) TO ($half);
CREATE TABLE ${name}_2 PARTITION OF $name FOR VALUES FROM ($half) TO (MAXVALUE);
INSERT INTO $name SELECT generate_series(1, $rows);
SELECT reclaim_store_create('$name', 'partitions', '$name', '0'), keyspace_create('$name', '$name');
SQL
	return sql($node,
		"SELECT region_merge('$name', '${name}_1', '${name}_2', merged => '${name}_all', manual => true)");
}

sub step_to
{
	my ($merge, $step) = @_;

	return wait_until(sub { $driver->query("SELECT region_merge_step($merge)") eq $step }, $step);
}

# Old snapshots.  Neither reader has a lock that the swap would wait for.
my $merge = make_keyspace('seen', 300);
my ($early, $late) = (session($node), session($node));
my $totals = 'SELECT count(*), count(DISTINCT id), sum(n), min(tableoid::regclass::text) FROM seen';
$early->query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
step_to($merge, 'STARTED_MERGED_REGION_CREATION');
sql($node, 'UPDATE seen SET n = 1');
$late->query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
sql($node, 'UPDATE seen SET n = 2; DELETE FROM seen WHERE id <= 100');
is($driver->query("SELECT region_merge_step($merge)"), 'WAITING', 'the swap waits for an old snapshot');
is($early->query("$totals; COMMIT"), '300|300|0|seen_1', 'which reads the old tables');
step_to($merge, 'PONR');
is($late->query($totals), '300|300|300|seen_all', 'a later one finds its own rows in the new table');
like($late->messages('UPDATE seen SET n = 3'), qr/40001/, 'and cannot overwrite what it does not see');
$late->query('ROLLBACK');

# A writer that is open when mirroring begins
$merge = make_keyspace('late', 300);
step_to($merge, 'OFFLINED_REGION_A');
$late->query(q{BEGIN; INSERT INTO late VALUES (301); PREPARE TRANSACTION 'late'});
is($driver->query("SELECT region_merge_step($merge)"), 'WAITING', 'mirroring waits for a writer');
sql($node, q{COMMIT PREPARED 'late'});
step_to($merge, 'PONR');
is(sql($node, 'SELECT count(*) FROM late_all'), 301, 'whose row is not lost');

# Behind a reader, a rollback gives the space back first and the rest later.
$merge = make_keyspace('undone', 300);
step_to($merge, 'OFFLINED_REGION_B');
$late->query('BEGIN; SELECT FROM undone');
$driver->query("SELECT region_merge_rollback($merge)");
my $leftovers = <<'SQL';
SELECT (SELECT count(*) FROM pg_class WHERE relname = 'NAME_all'),
       (SELECT count(*) FROM pg_trigger WHERE tgrelid::regclass::text LIKE 'NAME%'),
       (SELECT count(*) FROM reclaim.rewrite_change)
SQL
sql($node, 'UPDATE undone SET n = 1');
is(sql($node, $leftovers =~ s/NAME/undone/gr), '0|2|0', 'a rollback behind a reader drops the copy');
$late->query('COMMIT');
sql($node, q{CALL reclaim_run('undone')});
is(sql($node, $leftovers =~ s/NAME/undone/gr), '0|0|0', 'and then the triggers');
$_->quit for $early, $late;

# A full disk
my $disk = make_folder('disk');
sql($node, "CREATE TABLESPACE disk LOCATION '$disk'");
$merge = make_keyspace('cramped', 2000, place => 'TABLESPACE disk');
step_to($merge, 'CREATED_MERGE_DIR');
my $file = sql($node, q{SELECT pg_relation_filepath('cramped_all')}) =~ s{^pg_tblspc/\d+}{$disk}r;
ok(-f $file, 'the new table is in the tablespace of the old ones');
sql($node, 'UPDATE cramped SET n = 1');
set_faults([ write => 'ENOSPC', $file ]);
like($driver->messages("SELECT region_merge_step($merge)"),
	qr/No space left/, 'a full disk ends the merge');
sql($node, q{CALL reclaim_run('cramped')});
is(sql($node, $leftovers =~ s/NAME/cramped/gr), '0|0|0', 'which leaves nothing behind');
is(sql($node, 'SELECT count(*), sum(n) FROM cramped'), '2000|2000', 'and loses nothing');
set_faults();

# Tracked references survive a merge, and go with a dropped partition.
my $folder = make_store($node, 'files');
write_files($folder, qw(merged mirrored dropped kept));
$merge = make_keyspace('tracked', 4);
sql($node, <<'SQL');
CREATE TABLE outbox (id serial, file text) PARTITION BY RANGE (id);
CREATE TABLE outbox_1 PARTITION OF outbox FOR VALUES FROM (1) TO (3);
CREATE TABLE outbox_2 PARTITION OF outbox FOR VALUES FROM (3) TO (9);
INSERT INTO outbox (file) VALUES ('dropped'), ('kept'), ('kept');
UPDATE tracked SET file = 'merged' WHERE id = 1;
SELECT gc_create('c', 'files'), gc_track('c', 'tracked', 'file'), gc_track('c', 'outbox', 'file');
SELECT reclaim_store_create('outbox', 'partitions', 'outbox', '0');
SELECT topic_create('outbox', 'outbox', cursors => '{c}');
SELECT cursor_ack('outbox', 'c', topic_horizon('outbox'));
SQL
step_to($merge, 'OFFLINED_REGION_B');
sql($node, q{UPDATE tracked SET file = 'mirrored' WHERE id = 4});
step_to($merge, 'PONR');
sql($node, 'CALL reclaim_run()');
is_deeply([ list_files($folder) ], [qw(kept merged mirrored)], 'only the dropped reference is lost');
sql($node, 'DELETE FROM tracked WHERE id = 1; CALL reclaim_run()');
is_deeply([ list_files($folder) ], [qw(kept mirrored)], 'the new partition is tracked');

# Writers move amounts and rows about, so that no snapshot's totals ever change.
# Without a key, many rows are equal.
my %traffic = (
	keyed => [ 20_000, 'PRIMARY KEY' ],
	indexed => [ 20_000, '' ],
	equal => [ 40, '' ]);
for my $name (sort keys %traffic)
{
	my ($rows, $key) = @{ $traffic{$name} };
	my $scripts = make_folder('pgbench');
	my $one = "(tableoid, ctid) = (SELECT tableoid, ctid FROM $name WHERE id = :id LIMIT 1)";

	$merge = make_keyspace($name, $rows, key => $key);
	sql($node, "CREATE INDEX ON $name (id)") if $name eq 'indexed';
	sql($node, "INSERT INTO $name SELECT id FROM $name, generate_series(1, 9)") if $name eq 'equal';
	sql($node, "CREATE TABLE ${name}_log (n int)");
	my $count = sql($node, "SELECT count(*) FROM $name");
	my $exact = "SELECT count(*) = $count AND sum(n) = (SELECT count(*) FROM ${name}_log) FROM $name";
	my %script = (
		'update@10' => "WITH u AS (UPDATE $name SET n = n + 1 WHERE id = :id AND $one RETURNING 1)
		                INSERT INTO ${name}_log TABLE u;",
		'replace@5' => "WITH d AS (DELETE FROM $name WHERE id = :id AND $one RETURNING *)
		                INSERT INTO $name TABLE d;",
		'rollback@2' => "BEGIN;\nUPDATE $name SET n = -1 WHERE id = :id AND $one;\nROLLBACK;",
		'read@1' => "BEGIN ISOLATION LEVEL REPEATABLE READ;\nSELECT 1;\nSELECT 1 / ($exact)::int;\nEND;");
	PostgreSQL::Test::Utils::append_to_file("$scripts/" . s/@.*//r,
		"\\set id random(1, $rows)\n$script{$_}\n")
	  for keys %script;

	my $pgbench = IPC::Run::start(
		[   qw(pgbench -n -c 4 -R 400 -T 300 -M prepared --random-seed=1),
			(map { ('-f', "$scripts/$_") } sort keys %script), $node->connstr('postgres')
		],
		'>&', "$scripts/output");
	my $written = sub { $driver->query("SELECT count(*) FROM ${name}_log") };
	for my $step (qw(CREATED_MERGE_DIR CLOSED_REGION_A OFFLINED_REGION_A CLOSED_REGION_B PONR MERGED))
	{
		my $enough = $written->() + 40;

		wait_until(sub { $written->() >= $enough }, 'the writers');
		step_to($merge, $step);
	}
	$pgbench->kill_kill;
	unlike(PostgreSQL::Test::Utils::slurp_file("$scripts/output"),
		qr/error|abort/i, "$name: every reader saw each row once, and no writer failed");
	is(sql($node, $exact), 't', "$name: no change is lost or doubled");
}
$driver->quit;

# The worker's index build, which looks at nothing else, yields to DROP DATABASE.
$node->append_conf('postgresql.conf',
	"shared_preload_libraries = pg_reclaim\npg_reclaim.enabled = on");
$node->restart;
sql($node, 'CREATE DATABASE busy');
sql($node, <<'SQL', database => 'busy');
CREATE EXTENSION pg_reclaim;
CREATE TABLE t (id int) PARTITION BY RANGE (id);
CREATE TABLE t_1 PARTITION OF t FOR VALUES FROM (0) TO (1);
CREATE TABLE t_2 PARTITION OF t FOR VALUES FROM (1) TO (2);
INSERT INTO t VALUES (0), (1);
CREATE FUNCTION slow(n int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN n; END';
CREATE INDEX ON t (slow(id));
CREATE OR REPLACE FUNCTION slow(n int) RETURNS int IMMUTABLE LANGUAGE plpgsql
AS 'BEGIN PERFORM pg_sleep(600); RETURN n; END';
SELECT reclaim_store_create('t', 'partitions', 't'), keyspace_create('t', 't');
SELECT region_merge('t', 't_1', 't_2');
SQL
wait_for_sql($node, q{SELECT count(*) = 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'});
is(sql($node, q{SELECT activity, dataset FROM reclaim.workers WHERE kind = 'helper'}, database => 'busy'),
	'building indexes|t', 'reclaim.workers shows the phase');
sql($node, <<'SQL', database => 'busy');
CREATE TABLE other (id serial) PARTITION BY RANGE (id);
CREATE TABLE other_1 PARTITION OF other FOR VALUES FROM (0) TO (10);
SELECT reclaim_store_create('other', 'partitions', 'other', options => '{"premake": 2}');
SQL
ok(wait_until(sub { sql($node, q{SELECT to_regclass('other_p20')}, database => 'busy') }),
	'the worker goes on meanwhile');
is(sql($node, 'BEGIN; LOCK t NOWAIT; END', database => 'busy'), '', 'which locks no old table');
is($node->psql('postgres', 'DROP DATABASE busy'), 0, 'and DROP DATABASE goes through');

done_testing();
