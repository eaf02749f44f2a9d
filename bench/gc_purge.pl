# A collection's files from DELETE to gone, against DELETE ... RETURNING and a bare loop.
use strict;
use warnings;

use ReclaimBench;

start_server();
my $unlink_all = compile_c('bench/peers/unlink_all.c');
my $files = scaled(100_000);

sub fill
{
	my $folder = make_folder();

	for my $path (map { sprintf '%s/00000001%08X%08X', $folder, $_ >> 8, $_ & 255 } 1 .. $files)
	{
		open my $file, '>', $path or die "cannot write $path: $!";
		close $file;
	}
	run_program('sync', '-f', $folder);
	sql(<<"SQL");
SET client_min_messages = error;
DROP TABLE IF EXISTS doc;
DROP EXTENSION pg_reclaim;
CREATE EXTENSION pg_reclaim;
CREATE TABLE doc (file text PRIMARY KEY);
INSERT INTO doc SELECT upper('00000001' || lpad(to_hex(n >> 8), 8, '0') || lpad(to_hex(n & 255), 8, '0'))
FROM generate_series(1, $files) n;
VACUUM ANALYZE;
CHECKPOINT
SQL
	return $folder;
}

sub is_empty { my $folder = shift; my @files = glob "$folder/0*"; return !@files }

my %seconds = measure(
	ours => {
		setup => sub {
			my $folder = fill();

			sql("SELECT reclaim_store_create('files', 'directory', '$folder', grace => '0'), gc_create('c', 'files'), gc_track('c', 'doc', 'file')");
			return $folder;
		},
		run => sub { sql('DELETE FROM doc; CALL reclaim_run()') },
		check => \&is_empty },
	bare => {
		setup => \&fill,
		run => sub {
			run_program(q{psql -XAtqc 'DELETE FROM doc RETURNING file' >/dev/null});
			run_program($unlink_all, shift, $files);
		},
		check => \&is_empty });
report_ratio("$files empty files, from DELETE to gone / by hand", @seconds{qw(ours bare)}, at_most => 2);
