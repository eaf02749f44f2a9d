# Deleting files: the purge, against a bare loop and pg_archivecleanup.
use strict;
use warnings;

use ReclaimBench;

start_server();
my $unlink_all = compile_c('bench/peers/unlink_all.c');

sub name_of { my $n = shift; return sprintf '00000001%08X%08X', $n >> 8, $n & 255 }

# Empty files have no blocks to free, so they show the bookkeeping at its worst.
my $empty = 0;

sub folder_of_files
{
	my $count = shift;
	my $folder = make_folder();

	if (!$empty)
	{
		write_files($folder, map { name_of($_) } 1 .. $count);
		return $folder;
	}
	for my $path (map { "$folder/" . name_of($_) } 1 .. $count)
	{
		open my $file, '>', $path or die "cannot write $path: $!";
		close $file;
	}
	run_program('sync', '-f', $folder);
	return $folder;
}

sub is_empty { my $folder = shift; my @files = glob "$folder/0*"; return !@files }

# Each segment cancels its own record, or in a chain that of the one before.
sub our_purge
{
	my ($count, $chain) = @_;
	my $positives = $chain ? "(n < $count)::int" : 1;
	my $target = $chain ? 'pg_temp.name_of(n - 1), (n > 1)::int' : 'pg_temp.name_of(n), 1';

	return {
		setup => sub {
			my $folder = folder_of_files($count);

			sql(<<"SQL");
SET client_min_messages = warning;
DROP EXTENSION pg_reclaim;
CREATE EXTENSION pg_reclaim;
CREATE OR REPLACE FUNCTION pg_temp.name_of(n int) RETURNS text
RETURN upper('00000001' || lpad(to_hex(n >> 8), 8, '0') || lpad(to_hex(n & 255), 8, '0'));
SELECT reclaim_store_create('files', 'directory', '$folder', grace => '0');
SELECT journal_create('j', 'files');
SELECT count(journal_report('j', pg_temp.name_of(n), $positives, jsonb_build_object($target)))
FROM generate_series(1, $count) n;
SELECT count(*) FROM journal_reclaim('j');
VACUUM ANALYZE;
CHECKPOINT
SQL
			return $folder;
		},
		run => sub { sql('CALL reclaim_purge()') },
		check => \&is_empty
	};
}

sub peer
{
	my ($count, $command) = @_;

	return {
		setup => sub { folder_of_files($count) },
		run => sub { run_program($command->(shift)) },
		check => \&is_empty
	};
}

my $files = scaled(100_000);
my %all = measure(
	ours => our_purge($files, 0),
	bare => peer($files, sub { ($unlink_all, shift, $files) }),
	archivecleanup => peer($files, sub { ('pg_archivecleanup', shift, name_of($files + 1)) }));
report_ratio("purge $files files / bare unlinkat", @all{qw(ours bare)}, at_most => 1.3);
report_ratio('pg_archivecleanup / bare unlinkat', @all{qw(archivecleanup bare)});

my $links = scaled(2_000);
my %chain = measure(
	ours => our_purge($links, 1),
	bare => peer($links, sub { ($unlink_all, shift, $links, 'sync') }));
report_ratio("purge a chain of $links / unlinkat and fsync", @chain{qw(ours bare)});

$empty = 1;
my %quick = measure(
	ours => our_purge($files, 0),
	bare => peer($files, sub { ($unlink_all, shift, $files) }));
report_ratio("purge $files empty files / bare unlinkat", @quick{qw(ours bare)}, at_most => 1.2);
