# What a pass over a wal costs, by the wal's size and by what has changed.
use strict;
use warnings;

use ReclaimBench;

start_server();
sql('SET client_min_messages = warning');

# Segment n has edit n of one region.  Segment 0 has an edit of every region.
sub fill
{
	my ($regions, $segments) = @_;
	my $folder = make_folder();

	sql(<<"SQL");
DROP EXTENSION pg_reclaim;
CREATE EXTENSION pg_reclaim;
SELECT reclaim_store_create('files', 'directory', '$folder', grace => '0');
SELECT wal_create('w', 'files');
SELECT wal_append_many('w', '0', array_agg(n::text), array_agg(text 'f'), array_agg(0))
FROM generate_series(0, $regions - 1) n;
DO \$\$ BEGIN
    FOR n IN 1 .. $segments LOOP
        PERFORM wal_append('w', n::text, (n % $regions)::text, '{f}', n);
        IF n % 100 = 0 THEN SET LOCAL synchronous_commit = off; COMMIT; END IF;
    END LOOP;
END \$\$;
SELECT count(*) FROM wal_roll('w')
SQL
	sql('CALL reclaim_run()') while sql('SELECT count(*) FROM reclaim.wal_edit');
	sql('VACUUM ANALYZE');
	return;
}

# SQL that flushes the edits of so many segments, and runs a pass
sub flush_sql
{
	my ($regions, $first, $count) = @_;

	return "SELECT count(wal_flushed('w', (n % $regions)::text, n))"
	  . " FROM generate_series($first, $first + $count - 1) n; CALL reclaim_run();";
}

my ($regions, $segments) = (scaled(10_000), scaled(100_000));
my (%idle, %one, %many);
for my $size ([ 100, 1_000 ], [ $regions, $segments ])
{
	my ($r, $s) = @$size;
	my $flushed = 0;
	my $flush = sub { $flushed += $_[0]; flush_sql($r, $flushed - $_[0] + 1, $_[0]) };

	fill($r, $s);
	my %seconds = measure(
		idle => { run => sub { sql('CALL reclaim_run();' x 200) } },
		one => { run => sub { sql(join '', map { $flush->(1) } 1 .. 20) } },
		many => {
			run => sub { sql($flush->(100)) },
			check => sub { sql(q{SELECT count(*) FROM reclaim.history WHERE key <> '0'}) == $flushed }
		});
	($idle{$s}, $one{$s}, $many{$s}) = @seconds{qw(idle one many)};
}
my $sizes = "$segments segments / 1000";
report_ratio("200 idle passes: $sizes", @idle{ $segments, 1_000 }, at_most => 2);
report_ratio("20 passes after one flush: $sizes", @one{ $segments, 1_000 }, at_most => 2);
report_ratio("a pass after 100 flushes: $sizes", @many{ $segments, 1_000 }, at_most => 2);
