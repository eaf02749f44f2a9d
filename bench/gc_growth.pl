# Collections with many tables, many partitions, long arrays and long documents.
use strict;
use warnings;

use ReclaimBench;
use ReclaimProbe;

start_server(settings => { max_locks_per_transaction => 64, synchronous_commit => 'off' });

sub start_over
{
	my $folder = make_folder();

	sql('SET client_min_messages = error; DROP EXTENSION pg_reclaim CASCADE; CREATE EXTENSION pg_reclaim');
	sql(q{SELECT 'DROP TABLE ' || oid::regclass FROM pg_class WHERE relname ~ '^t\d*$' ORDER BY relname DESC \gexec});
	sql("SELECT reclaim_store_create('files', 'directory', '$folder', grace => '0'), gc_create('c', 'files')");
	return $folder;
}

sub make_tables
{
	my ($count, $indexes) = @_;

	return sql(<<"SQL");
SELECT format('CREATE TABLE t%1\$s (file text, n int); %2\$s SELECT gc_track(''c'', ''t%1\$s'', ''file'')', n,
              repeat(format('CREATE INDEX ON t%s (file);', n), $indexes))
FROM generate_series(1, $count) n \\gexec
SQL
}

sub make_partitions
{
	my $count = shift;

	return sql(<<"SQL");
CREATE TABLE t (file text, n int) PARTITION BY LIST (n);
CREATE INDEX ON t (file);
SELECT gc_track('c', 't', 'file');
SELECT format('CREATE TABLE t%1\$s PARTITION OF t FOR VALUES IN (%1\$s)', n) FROM generate_series(1, $count) n \\gexec
SQL
}

# The seconds that 200 keys take from their DELETE to gone
sub collect
{
	my $folder = shift;
	my %seconds = measure(
		collect => {
			setup => sub { write_files($folder, 1 .. 200); sql('INSERT INTO t1 SELECT generate_series(1, 200), 1') },
			run => sub { sql('DELETE FROM t1; CALL reclaim_run()') },
			check => sub { !-e "$folder/200" } });

	return $seconds{collect};
}

my ($few, $many) = (scaled(100), scaled(1_000));
for my $kind ([ tables => sub { make_tables(shift, 1) } ], [ partitions => \&make_partitions ])
{
	my @seconds;

	for my $count ($many, $few)
	{
		my $folder = start_over();

		$kind->[1]->($count);
		push @seconds, collect($folder);
	}
	report_ratio("collect 200 keys: $many $kind->[0] / $few", @seconds, at_most => 12);
}

my $folder = start_over();
make_partitions($many);
my $INSERT = "INSERT INTO t SELECT 'new' || n, n % $many + 1 FROM generate_series(1, $many * 200) n";
my $without = peak_memory($INSERT);
write_files($folder, 'old');
sql(q{INSERT INTO t VALUES ('old', 1); DELETE FROM t1 WHERE file = 'old'; CALL reclaim_run()});
report_figure("INSERT into $many partitions: memory for a line of history", peak_memory($INSERT) - $without,
	unit => 'MB', at_most => 50);

$folder = start_over();
my $most = scaled(2_500);
make_tables($most, 5);
report_figure("collect 200 keys: $most tables of 5 indexes", collect($folder));

start_over();
sql(q{CREATE TABLE t (files text[]); CREATE INDEX ON t USING gin (files); SELECT gc_track('c', 't', 'files')});

sub halving
{
	my $keys = shift;

	return {
		setup => sub {
			sql("TRUNCATE t; TRUNCATE reclaim.gc_queue, reclaim.deletion; INSERT INTO t SELECT array_agg('k' || n) FROM generate_series(1, $keys) n");
		},
		run => sub { sql("UPDATE t SET files = files[1:$keys / 2]; CALL reclaim_run()") },
		check => sub { sql('SELECT count(*) FROM reclaim.history') == $keys / 2 } };
}

my %array = measure(long => halving(scaled(100_000)), short => halving(scaled(10_000)));
report_ratio('an array loses half of ' . scaled(100_000) . ' keys / of a tenth', @array{qw(long short)}, at_most => 12);

# With no index, each look reads the table.
$folder = start_over();
sql(<<"SQL");
CREATE TABLE t (id serial PRIMARY KEY, doc jsonb);
INSERT INTO t (doc) SELECT (SELECT jsonb_agg(md5((n * 10000 + i)::text)) FROM generate_series(1, 3000) i) FROM generate_series(1, $many) n;
SELECT gc_track('c', 't', 'doc')
SQL
for my $statement ('LOCK t', 'REINDEX TABLE t')
{
	sql(q{SELECT gc_expect('c', '{a}', '0')});
	my $alone = stop_probe(start_probe($statement));
	my $probe = start_probe($statement);
	sql('CALL reclaim_run()');
	report_figure("$statement during a scan of 100 kB documents", stop_probe($probe) - $alone, at_most => 0.1);
}
