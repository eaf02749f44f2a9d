# What compaction keeps and costs, and reading a sealed partition.
use strict;
use warnings;

use ReclaimBench;

start_server();
my $folder = make_folder();

# A queue in which one record in 1,000 is never deleted.  A segment takes 5,000
# adds of 100 bytes, and the deletes, of 20, of those in the segment before.
sub compact_a_queue
{
	my $segments = scaled(1000);
	my ($segment_bytes, $written, $copied, $worst) = (5000 * 120, 0, 0, 0);

	sql(<<"SQL");
SET client_min_messages = warning;
SELECT reclaim_store_create('files', 'directory', '$folder', grace => '0');
SELECT journal_create('queue', 'files')
SQL
	for my $n (1 .. $segments)
	{
		write_files($folder, $n);
		$written += sql(<<"SQL");
WITH r (op, id, bytes) AS (
    SELECT 'add', i, 100 FROM generate_series($n * 5000, $n * 5000 + 4999) i UNION ALL
    SELECT 'delete', i, 20 FROM generate_series($n * 5000 - 5000, $n * 5000 - 1) i WHERE i >= 5000 AND i % 1000 <> 0)
SELECT bytes FROM (SELECT sum(bytes) AS bytes,
    journal_append('queue', '$n', array_agg(op), array_agg(id), array_agg(bytes)) FROM r) appended
SQL
		my ($total, $live) = split /\|/, sql('SELECT sum(bytes), sum(live_bytes) FROM reclaim.journal_segments');
		my $share = $total / (4 * $live + 11 * $segment_bytes);
		my ($inputs, $as_of, $kept) = split /\|/,
		  sql(q{SELECT array_agg(segment), max(as_of), sum(live_bytes) FROM journal_compaction_plan('queue')});

		$worst = $share if $share > $worst;
		next if !$inputs;
		write_files($folder, "out$n");
		sql("SELECT journal_compacted('queue', '$inputs', 'out$n', $as_of)");
		sql('CALL reclaim_run()');
		$copied += $kept;
	}
	report_figure('largest journal / (4 x live bytes + 11 segments)', sprintf('%.2f', $worst), at_most => 1, unit => 'x');
	report_ratio('bytes that compaction wrote / the journal', $copied, $written, at_most => 1, unit => 'B');
	return;
}

# The second of two partitions is read: it adds records, and deletes the first's.
sub read_a_partition
{
	my ($what, $type, $id) = @_;
	my $rows = scaled(1_000_000);
	my $half = int($rows / 2);

	sql(<<"SQL");
CREATE TABLE $what (seq bigint, id $type, op text, payload text) PARTITION BY RANGE (seq);
CREATE TABLE ${what}_1 PARTITION OF $what FOR VALUES FROM (0) TO ($half);
CREATE TABLE ${what}_2 PARTITION OF $what FOR VALUES FROM ($half) TO ($half + $rows);
CREATE TABLE ${what}_3 PARTITION OF $what FOR VALUES FROM ($half + $rows) TO (MAXVALUE);
INSERT INTO $what SELECT i, $id, 'add', 'payload' FROM generate_series(0, $half - 1) i;
INSERT INTO $what SELECT $half + n, $id, CASE n % 2 WHEN 0 THEN 'add' ELSE 'delete' END, 'payload'
FROM generate_series(0, 2 * $half - 1) n, LATERAL (SELECT n / 2 + CASE n % 2 WHEN 0 THEN $half ELSE 0 END) r (i);
SELECT reclaim_store_create('$what', 'partitions', '$what')
SQL
	sql("VACUUM ANALYZE $what");
	my $round = 0;
	my %seconds = measure(
		count => { run => sub { sql("SELECT count(DISTINCT id) FROM ${what}_2") } },
		read => {
			setup => sub {
				sql("SELECT reclaim_forget('j_$what')") if $round++;
				sql("TRUNCATE ${what}_3");
				sql("SELECT journal_create('j_$what', '$what', 'id', 'op'), journal_reclaim('j_$what')");
				sql("INSERT INTO $what (seq) VALUES ($half + $rows)");
			},
			run => sub { sql("SELECT journal_reclaim('j_$what')") },
			check => sub { sql("SELECT state FROM reclaim.objects WHERE key = 'public.${what}_1'") eq 'condemned' }
		});
	report_ratio("read a partition of $what ids / count(DISTINCT id)", @seconds{qw(read count)}, at_most => 3);
	return;
}

compact_a_queue();
read_a_partition('ascending', 'bigint', 'i');
read_a_partition('uuid', 'uuid', 'md5(i::text)::uuid');
