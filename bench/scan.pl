# pg_reclaim scan and gc_discover(), against a listing and a COPY.
use strict;
use warnings;

use Digest::MD5 qw(md5_hex);
use JSON::PP    qw(decode_json);
use ReclaimBench;

start_server();
my $objects = scaled(1_000_000);
my $tables = scaled(1_000);
my $folder = make_folder();
my $report = make_folder() . '/report';
my $made = 0;

sql('SET client_min_messages = error; CREATE TABLE upload (id int, file text, title text)');

# One file in a hundred has no row.  Links to one file are quicker to make than files.
sub grow_to
{
	my $count = shift;
	my $model;

	mkdir sprintf '%s/%02x', $folder, $_ for 0 .. 255;
	for my $n ($made + 1 .. $count)
	{
		my $path = "$folder/" . md5_hex($n) =~ s{^(..)}{$1/$1}r . '.jpg';

		next if $model && $n % 50_000 && link $model, $path;
		open my $file, '>', $model = $path or die "cannot write $path: $!";
		close $file;
	}
	sql(<<"SQL");
INSERT INTO upload SELECT n, format('%s/%s.jpg', left(md5(n::text), 2), md5(n::text)), 'Picture number ' || n
FROM generate_series($made + 1, $count) n WHERE n % 100 > 0;
VACUUM ANALYZE
SQL
	run_program('sync', '-f', $folder);
	return $made = $count;
}

sub read_file { my $path = shift; local (@ARGV, $/) = ($path); return scalar readline }

my %scan = (
	run => sub { run_program("/usr/bin/time -o $report.kb -f %M pg_reclaim scan --json $folder >$report") },
	check => sub { decode_json(read_file($report))->{orphans}{objects} == int($made / 100) });
my %list = (run => sub { run_program("find $folder -type f -printf '%P %s %T@\\n' >/dev/null") });

grow_to($objects / 10);
my %small = measure(scan => \%scan);
grow_to($objects);
my %all = measure(
	scan => \%scan,
	list => \%list,
	names => { run => sub { run_program("find $folder -type f >/dev/null") } },
	copy => { run => sub { run_program(q{psql -Xqc 'COPY upload (file, title) TO STDOUT' >/dev/null}) } });
report_ratio("scan $objects objects / (listing + COPY)", $all{scan}, $all{list} + $all{copy}, at_most => 1.5);
report_ratio('... with a listing that has no sizes', $all{scan}, $all{names} + $all{copy});
report_ratio('... / a tenth as many', $all{scan}, $small{scan}, at_most => 12);
report_figure('... its memory', read_file("$report.kb") / 1024, unit => 'MB', at_most => 200);

sql(<<"SQL");
SELECT reclaim_store_create('files', 'directory', '$folder');
SELECT format('CREATE TABLE t%s AS SELECT n, md5(n::text) AS token, ''Line '' || n AS note FROM generate_series(1, 1000) n', t)
FROM generate_series(2, $tables) t \\gexec
VACUUM ANALYZE
SQL
my $found;
my %discover = measure(
	list => \%list,
	discover => { run => sub { $found = sql(q{SELECT tbl, source FROM gc_discover('files')}) }, check => sub { $found eq 'upload|file' } });
report_ratio("gc_discover on $tables tables / a listing", @discover{qw(discover list)}, at_most => 1.5);
