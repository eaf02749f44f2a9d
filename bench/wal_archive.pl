# A pass over an archive that has no garbage, against listing its files with
# their sizes and times.
use strict;
use warnings;

use ReclaimBench;

start_server();
my $folder = make_folder();
my $count = scaled(100_000);

sub name { my $n = shift; return sprintf '00000001%08X%08X', $n / 256, $n % 256 }

write_files($folder, map { name($_) } 1 .. $count);
sql(<<"SQL");
SET client_min_messages = warning;
SELECT reclaim_store_create('archive', 'directory', '$folder');
SELECT wal_create('main', 'archive', format => 'postgres', segment_size => '16MB', recovery_window => '7 days');
SELECT wal_retain_lsn('main', 'standby', '0/0');
SQL
sql('CALL reclaim_run()');
sql('VACUUM ANALYZE');

my $last = $count;
my %seconds = measure(
	pass => {
		setup => sub { write_files($folder, name(++$last)) },
		run => sub { sql('CALL reclaim_run()') },
		check => sub { sql('SELECT live_objects FROM reclaim.status') == $last }
	},
	listing => { run => sub { run_program('find', $folder, '-fprintf', '/dev/null', '%f %s %T@\n') } });
report_ratio("a pass over $count segments, one of them new / find", @seconds{qw(pass listing)}, at_most => 2);
