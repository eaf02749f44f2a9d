# The search for mentions, against COPY of the same columns.
use strict;
use warnings;

use ReclaimBench;
use ReclaimProbe;

start_server();
my $rows = scaled(1_000_000);

# About 1 kB a row: half prose with a link, half JSON with names of other files
sql(<<"SQL");
SET client_min_messages = warning;
CREATE TABLE doc (id int, title text, body text, meta jsonb);
INSERT INTO doc
SELECT n, 'Report number ' || n,
       format('<p>%s See <a href="https://example.com/pages/%s">this</a>.</p>', repeat('Of ' || n || ' things, a few were said, and more were meant. ', 9), n),
       jsonb_build_object('status', 'draft', 'size', n, 'tags', ARRAY['red', 'large', md5(n::text)], 'note', repeat('Plain words ', 14),
                          'file', jsonb_build_object('id', 'live/' || md5(n::text) || '.jpg', 'type', 'image/jpeg'), 'ids', ARRAY[n, n + 1, n + 2])
FROM generate_series(1, $rows) n;
CREATE TABLE upload (file text PRIMARY KEY);
VACUUM ANALYZE
SQL

# The keys wait in their grace, and one is mentioned.
for my $keys (10, $rows)
{
	my $folder = make_folder();

	sql(<<"SQL");
DROP EXTENSION pg_reclaim CASCADE;
CREATE EXTENSION pg_reclaim;
SELECT reclaim_store_create('files', 'directory', '$folder'), gc_create('c', 'files'), gc_track('c', 'upload', 'file');
INSERT INTO upload SELECT 'gone/' || n % 256 || '/' || md5(n::text) || '.png' FROM generate_series(2, $keys) n;
INSERT INTO upload VALUES ('live/' || md5('1') || '.jpg');
TRUNCATE upload;
CALL reclaim_run();
VACUUM ANALYZE
SQL
	my $search = {
		run => sub { sql('CALL reclaim_run()') },
		check => sub { sql('SELECT mentioned FROM reclaim.searches WHERE finished_at > now() - interval \'1 s\'') == 1 } };
	my %seconds = measure(search => $search, copy => { run => sub { sql(q{COPY doc (title, body, meta) TO '/dev/null'}) } });
	my $size = sql(q{SELECT pg_size_pretty(pg_table_size('doc'))});

	report_ratio("search $size for $keys keys / COPY", @seconds{qw(search copy)}, at_most => 2);
	report_figure('... its memory, of 64 MB allowed', peak_memory('CALL reclaim_run()'), unit => 'MB', at_most => 64);

	my $probe = start_probe('LOCK doc');
	sql('CALL reclaim_run()');
	report_figure('... the longest LOCK TABLE meanwhile', stop_probe($probe), at_most => 0.1);
}
