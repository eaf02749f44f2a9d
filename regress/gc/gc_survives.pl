# Tracking across a dump and under logical replication, and what it costs others.
use strict;
use warnings;

use ReclaimTest;
use Test::More;

my $node = start_node('main', init => { allows_streaming => 'logical' }, settings => { 'pg_reclaim.enabled' => 'off' });
my $folder = make_store($node, 'files');
my @copy = (database => 'copy');

write_files($folder, qw(a b c d));
sql($node, <<'SQL');
SELECT gc_create('c', 'files');
CREATE TABLE doc (junk int, id int PRIMARY KEY, meta jsonb) PARTITION BY HASH (id);
CREATE TABLE doc0 PARTITION OF doc FOR VALUES WITH (MODULUS 1, REMAINDER 0);
SELECT gc_track('c', 'doc', $$meta ->> 'file'$$);
ALTER TABLE doc DROP junk;
ALTER TABLE doc RENAME meta TO about;
INSERT INTO doc SELECT n, jsonb_build_object('file', chr(96 + n)) FROM generate_series(1, 4) n;
DELETE FROM doc WHERE id = 1;
CREATE DATABASE copy;
CREATE DATABASE origin;
SQL

my $dump = make_folder() . '/dump';
$node->command_ok([ qw(pg_dump -Fc -f), $dump, 'postgres' ], 'dump');
$node->command_ok([ qw(pg_restore --exit-on-error -d copy), $dump ], 'restore');
is(sql($node, 'SELECT tbl, source, problem FROM reclaim.tracked', @copy),
	q{doc|(about ->> 'file'::text)|}, 'the source and its triggers are restored');
sql($node, 'DELETE FROM doc WHERE id = 2; CALL reclaim_run()', @copy);
is(list_files($folder), 4, 'the copy deletes nothing');
sql($node, q{SELECT reclaim_store_adopt('files', force => true); CALL reclaim_run()}, @copy);
is_deeply([ list_files($folder) ], [qw(c d)], 'once adopted, it takes the losses from before and after the dump');

sql($node, <<'SQL', database => 'origin');
CREATE TABLE doc (id int PRIMARY KEY, about jsonb);
INSERT INTO doc VALUES (3, '{"file": "c"}');
CREATE PUBLICATION docs FOR TABLE doc;
SELECT pg_create_logical_replication_slot('docs', 'pgoutput');
SQL
my $origin = $node->connstr('origin') =~ s/'/''/gr;
sql($node, "CREATE SUBSCRIPTION docs CONNECTION '$origin' PUBLICATION docs WITH (create_slot = false, copy_data = false)", @copy);
sql($node, 'DELETE FROM doc', database => 'origin');
wait_for_sql($node, 'SELECT count(*) FROM doc', 1, @copy);
sql($node, 'DROP SUBSCRIPTION docs; CALL reclaim_run()', @copy);
is_deeply([ list_files($folder) ], ['d'], 'a replicated delete counts');

# This scan would take minutes: it ends only because it gives way.
sql($node, <<'SQL', @copy);
CREATE FUNCTION slow(text) RETURNS text LANGUAGE plpgsql IMMUTABLE AS $$ BEGIN
    IF current_setting('application_name') = 'slow' THEN PERFORM pg_sleep(0.0001); END IF;
    RETURN $1;
END $$;
CREATE TABLE big AS SELECT to_jsonb(n::text) AS file FROM generate_series(1, 200000) n;
SELECT gc_track('c', 'big', $$ARRAY[slow(file #>> '{}')]$$);
TRUNCATE doc;
SQL
my $collector = session($node, @copy);
my $changer = session($node, @copy);
$collector->start(q{SET application_name = slow; CALL reclaim_run()});
wait_for_sql($node, q{SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'}, 1);
$changer->query('BEGIN; LOCK TABLE big');
$collector->finish;
is(sql($node, 'SELECT hold FROM reclaim.failure', @copy), 'lock', 'a scan gives way to DDL');
is_deeply([ list_files($folder) ], ['d'], 'and deletes nothing');

# Memory is measured from inside the DELETE, near its start and near its end.
my @bytes = split /\n/, $changer->query(<<'SQL');
SELECT FROM gc_untrack('c', 'big'), gc_track('c', 'big', $$file #>> '{}'$$);
CREATE FUNCTION memory() RETURNS numeric LANGUAGE sql RETURN (SELECT sum(total_bytes) FROM pg_backend_memory_contexts);
CREATE TEMP TABLE sample (bytes numeric);
CREATE FUNCTION sample() RETURNS boolean LANGUAGE sql AS 'INSERT INTO sample SELECT memory() RETURNING true';
DELETE FROM big WHERE CASE WHEN file IN ('"1000"', '"199000"') THEN sample() ELSE true END;
TABLE sample;
SQL
cmp_ok($bytes[-1] - $bytes[-2], '<', 500_000, 'a large DELETE does not grow');

done_testing();
