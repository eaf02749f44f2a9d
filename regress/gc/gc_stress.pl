# Writers add, move and drop references at every isolation level, beside the
# worker and across crashes.  In the end the files are exactly those in use.
use strict;
use warnings;

use IPC::Run ();
use ReclaimTest;
use Test::More;

my $SEED = $ENV{SEED} // 4;
my $KEYS = 1500;

my $node = start_node('main', preload => 1,
	settings => { 'pg_reclaim.naptime' => '5ms', 'pg_reclaim.max_retry_delay' => '20ms', deadlock_timeout => '20ms' });
my $folder = make_store($node, 'files', options => '{"wait_for_snapshots": false}');
write_files($folder, 1 .. $KEYS);

# Each writer names keys near those that were lost last, so that most writes
# race the collector.
sql($node, <<"SQL");
SELECT gc_create('c', 'files');
CREATE TABLE doc (id serial PRIMARY KEY, file int);
CREATE TABLE album (id serial PRIMARY KEY, files text[]);
CREATE INDEX ON doc (file);
SELECT gc_track('c', 'doc', 'file'), gc_track('c', 'album', 'files');
INSERT INTO doc (file) SELECT generate_series(1, $KEYS);
CREATE SEQUENCE front;
CREATE FUNCTION act(what int, near int) RETURNS void LANGUAGE plpgsql AS \$\$
DECLARE
    k int := CASE WHEN what < 4 THEN nextval('front') ELSE (SELECT last_value FROM front) - near END;
BEGIN
    CASE WHEN k NOT BETWEEN 2 AND $KEYS THEN NULL;
    WHEN what < 5 THEN DELETE FROM doc WHERE file = k;
    WHEN what = 5 THEN INSERT INTO doc (file) VALUES (k);
    WHEN what = 6 THEN WITH d AS (DELETE FROM doc WHERE file = k RETURNING file)
                       INSERT INTO album (files) SELECT ARRAY[file::text, (file - 1)::text] FROM d;
    WHEN what = 7 THEN UPDATE album SET files = array_remove(files, k::text) WHERE k::text = ANY (files);
    WHEN what = 8 THEN PERFORM gc_link('c', k::text, ARRAY[(k - 1)::text]), gc_link('c', (k - 1)::text, ARRAY[k::text]);
    WHEN what = 9 THEN PERFORM gc_alias('c', 'a' || near % 4, k::text);
    ELSE PERFORM gc_expect('c', ARRAY[k::text], '20 ms');
    END CASE;
    PERFORM pg_sleep(near % 4 * 0.002);
EXCEPTION WHEN foreign_key_violation THEN NULL;
END \$\$;
SQL

my @scripts;
my $scripts = make_folder();
for my $level ('READ COMMITTED', 'REPEATABLE READ', 'SERIALIZABLE')
{
	push @scripts, '-f', "$scripts/" . @scripts;
	PostgreSQL::Test::Utils::append_to_file($scripts[-1], <<"SQL");
\\set what random(0, 10)
\\set near random(0, 30)
BEGIN ISOLATION LEVEL $level;
SELECT act(:what, :near);
COMMIT;
SQL
}

for my $round (1 .. 3)
{
	my $output;
	my $writers = IPC::Run::start(
		[ qw(pgbench -n -c 4 -T 80), '--random-seed=' . ($SEED + $round), @scripts, $node->connstr('postgres') ],
		'>&', \$output);

	wait_for_sql($node, "SELECT last_value > $round * $KEYS / 3 - 100 FROM front");
	$node->stop('immediate');
	$writers->finish;
	$node->start;
}

# A crash may have skipped some keys, which then stay in use.
my $in_use = <<'SQL';
WITH RECURSIVE used (key) AS (
    SELECT file::text COLLATE "C" FROM doc UNION SELECT unnest(files) FROM album UNION SELECT key FROM reclaim.aliases
    UNION SELECT to_key FROM used JOIN reclaim.links ON from_key = used.key)
SELECT key FROM used ORDER BY key
SQL
wait_for_sql($node, q{SELECT queued = 0 AND NOT EXISTS (TABLE reclaim.objects)
    AND NOT EXISTS (TABLE reclaim.sessions) FROM reclaim.collections});
my @used = split /\n/, sql($node, $in_use);
is_deeply([ list_files($folder) ], \@used, "the files are those in use (seed $SEED)");
cmp_ok(scalar @used, '<', $KEYS - 100, 'many were collected');
cmp_ok(sql($node, "SELECT count(*) FROM doc WHERE id > $KEYS"), '>', 10, 'and many were named again');

sql($node, q{TRUNCATE doc, album; SELECT gc_unalias('c', alias) FROM reclaim.aliases});
ok(wait_for_files($folder), 'without references, none is left');

done_testing();
