# What benchmarks share: a server, a fair way to time, and a way to report.
# Every figure is a ratio between contenders of one run, so that it means the
# same on another machine.  docs/internals/contributing.md has an example.
package ReclaimBench;

use strict;
use warnings;

use Carp           qw(croak);
use Exporter       qw(import);
use File::Basename qw(basename);
use File::Temp     qw(tempdir);
use IO::Handle;
use IPC::Open2  qw(open2);
use List::Util  qw(max);
use Time::HiRes qw(clock_gettime sleep CLOCK_MONOTONIC);

## no critic (ProhibitAutomaticExportation)
our @EXPORT = qw(
  start_server sql scaled make_folder write_files compile_c run_program
  under_snapshot peak_memory condemn_numbered
  seconds median measure measure_statements report_ratio report_figure
);
## use critic

my $RUNS = $ENV{BENCH_RUNS} || 5;
my $DONE = "-- end of reply --\n";
my $ROW = "%-52s %10s %10s %8s %9s  %s\n";

# Durability is on, as it is where the extension is used.
my %PRODUCTION = (
	shared_buffers => '1GB',
	work_mem => '16MB',
	maintenance_work_mem => '64MB',
	max_wal_size => '8GB',
	checkpoint_timeout => '30min',
	max_locks_per_transaction => 256,
	fsync => 'on',
	synchronous_commit => 'on');

my ($server, $psql, $heading_printed);

STDOUT->autoflush(1);
$SIG{INT} = $SIG{TERM} = $SIG{PIPE} = sub { croak "caught SIG$_[0]" };

# Starts a program, to be talked to through its standard input and output.
sub start_child
{
	my @command = @_;
	my $pid = open2(my $out, my $in, @command);

	return { pid => $pid, in => $in, out => $out };
}

sub end_child
{
	my $child = shift // return;

	close $child->{in};
	close $child->{out};
	waitpid $child->{pid}, 0;
	return;
}

sub stop_server
{
	end_child($_) for $psql, $server;
	$psql = $server = undef;
	return;
}

END
{
	local $? = $?;
	stop_server();
}

# Starts a server with the extension created, in place of any earlier one, and
# points the PG* variables at it.  Background work is off, so that it cannot do
# a contender's job, unless the "settings" say otherwise.
sub start_server
{
	my %options = @_;
	my %settings = (
		%PRODUCTION,
		'pg_reclaim.enabled' => 'off',
		%{ $options{settings} // {} });

	croak 'this benchmark cannot run with BENCH_SNAPSHOT'
	  if $ENV{BENCH_SNAPSHOT} && !$options{allows_snapshot};
	stop_server();

	# The server lasts until the end of this command's input.
	$server = start_child(
		qw(scripts/with-server --create-extension),
		$options{preload} // 1 ? '--preload' : (),
		(map { ('-c', "$_=$settings{$_}") } sort keys %settings),
		'sh', '-c', 'echo "$PGHOST:$PGPORT:$PGUSER:$PGDATABASE:$PGDATA"; cat');
	my $address = readline($server->{out}) // croak 'the server did not start';
	chomp $address;
	@ENV{qw(PGHOST PGPORT PGUSER PGDATABASE PGDATA)} = split /:/, $address;

	$psql = start_child(qw(psql -XAtq -v ON_ERROR_STOP=1 -f -));
	return;
}

# Runs SQL and returns its rows.  One connection serves all calls, so that no
# timing includes starting one.
sub sql
{
	my $sql = shift;
	my $rows = '';

	print { $psql->{in} } "$sql\n;\n\\echo $DONE";
	while (defined(my $line = readline $psql->{out}))
	{
		return $rows =~ s/\n\z//r if $line eq $DONE;
		$rows .= $line;
	}
	croak 'failed: ' . substr $sql, 0, 200;
}

# Returns a size multiplied by BENCH_SCALE.
sub scaled
{
	my $size = shift;
	return max(1, int($size * ($ENV{BENCH_SCALE} || 1) + 0.5));
}

sub make_folder
{
	return tempdir(DIR => $ENV{PG_RECLAIM_SCRATCH}, CLEANUP => 1);
}

# Writes a small file for each name, and syncs, so that the contender that
# deletes them does not pay for their creation.
sub write_files
{
	my ($folder, @names) = @_;

	for my $path (map { "$folder/$_" } @names)
	{
		open my $file, '>', $path or croak "cannot write $path: $!";
		print {$file} 'x' x 10;
		close $file or croak "cannot write $path: $!";
	}
	run_program('sync', '-f', $folder);
	return;
}

sub run_program
{
	my @command = @_;

	system(@command) == 0 or croak "failed: @command";
	return;
}

# Compiles a C file of the source tree, and returns the program's path.
sub compile_c
{
	my ($source, @options) = @_;
	my $program = make_folder() . '/' . basename($source, '.c');

	run_program('cc', '-O2', '-o', $program, $source, @options);
	return $program;
}

# Starts afresh with a store "files", whose keys 1 to $count are condemned.
sub condemn_numbered
{
	my ($store_sql, $count) = @_;

	sql('SET client_min_messages = warning; DROP EXTENSION pg_reclaim; CREATE EXTENSION pg_reclaim');
	sql($store_sql);
	return sql(<<"SQL");
SELECT journal_create('j', 'files');
SELECT count(journal_report('j', n::text, 1, jsonb_build_object(n, 1)))
FROM generate_series(1, $count) n;
SELECT count(*) FROM journal_reclaim('j');
VACUUM ANALYZE;
CHECKPOINT
SQL
}

# Does the work while another connection holds a snapshot open.
sub under_snapshot
{
	my $work = shift;
	my $reader = start_child(qw(psql -XAtq), sql('SELECT current_database()'));

	print { $reader->{in} } "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1;\n";
	readline($reader->{out}) // croak 'cannot take a snapshot';
	my @results = $work->();
	end_child($reader);
	return @results;
}

sub in_chosen_conditions
{
	my $work = shift;
	return $ENV{BENCH_SNAPSHOT} ? under_snapshot($work) : $work->();
}

sub seconds
{
	my $work = shift;
	my $start = clock_gettime(CLOCK_MONOTONIC);

	$work->();
	return clock_gettime(CLOCK_MONOTONIC) - $start;
}

# The most private memory, in MB, that a new backend has while it runs these.
sub peak_memory
{
	my @statements = @_;
	my $peak = 0;

	open my $client, '-|', qw(psql -XAtq -v ON_ERROR_STOP=1),
	  map { ('-c', $_) } 'SET client_min_messages = warning', 'SELECT pg_backend_pid()', @statements
	  or croak "cannot run psql: $!";
	chomp(my $backend = readline $client);
	while (open my $status, '<', "/proc/$backend/status")
	{
		$peak = max($peak, map { /^RssAnon:\s*(\d+)/ } readline $status);
		close $status;
		sleep 0.005;
	}
	close $client or croak "failed: @statements";
	return $peak / 1024;
}

sub median
{
	my @values = @_;
	my @sorted = sort { $a <=> $b } @values;

	return ($sorted[ $#sorted / 2 ] + $sorted[ @sorted / 2 ]) / 2;
}

# Takes contenders as name => { setup => ..., run => ..., check => ... }, and
# returns each name's median seconds.  Only "run" is timed; it and "check" get
# what "setup" returned.  The contenders take turns, each round starting one
# further on, so that a drift in the machine's speed falls on all alike.
sub measure
{
	my %contenders = @_;
	my @names = sort keys %contenders;
	my %times;

	for (1 .. $RUNS)
	{
		for my $name (@names)
		{
			my ($setup, $run, $check) = @{ $contenders{$name} }{qw(setup run check)};
			my @state = $setup ? $setup->() : ();

			push @{ $times{$name} }, in_chosen_conditions(sub { seconds(sub { $run->(@state) }) });
			croak "$name did not do its job" if $check && !$check->(@state);
		}
		push @names, shift @names;
	}
	return map { $_ => median(@{ $times{$_} }) } @names;
}

# Takes pgbench scripts as name => text, and returns each name's median seconds
# for one prepared run of it.  One connection picks among them at random,
# because a round trip's time swings too much from one second to the next for
# them to take turns.  A script may count on :n, which never starts over.
sub measure_statements
{
	my ($count, %scripts) = @_;
	my @names = sort keys %scripts;
	my $folder = make_folder();
	my %times;

	for my $name (@names)
	{
		open my $file, '>', "$folder/$name" or croak "cannot write $name: $!";
		print {$file} "$scripts{$name};\n";
		close $file or croak "cannot write $name: $!";
	}
	for my $run (1 .. $RUNS)
	{
		my $command = join ' ', qw(pgbench -n -M prepared -l), "--log-prefix=$folder/$run",
		  '-D n=' . ($run - 1) * $count * @names, '-t', $count * @names, (map { "-f $folder/$_" } @names), '>/dev/null';
		my (@calls, @microseconds);

		in_chosen_conditions(sub { run_program($command) });
		open my $log, '<', (glob "$folder/$run.*")[0] or croak "cannot read the log: $!";
		while (my $line = readline $log)
		{
			my (undef, undef, $time, $script) = split ' ', $line;

			$calls[$script]++;
			$microseconds[$script] += $time;
		}
		close $log or croak "cannot read the log: $!";
		push @{ $times{ $names[$_] } }, $microseconds[$_] / $calls[$_] / 1e6 for 0 .. $#names;
	}
	return map { $_ => median(@{ $times{$_} }) } @names;
}

# Returns the "target" and "verdict" columns for a value.
sub judge
{
	my ($value, %target) = @_;
	my ($most, $least) = @target{qw(at_most at_least)};

	return ("<= $most", $value <= $most ? 'met' : 'MISSED') if defined $most;
	return (">= $least", $value >= $least ? 'met' : 'MISSED') if defined $least;
	return ('', '');
}

sub print_row
{
	my @columns = @_;

	printf "\n$ROW", basename($0, '.pl'), qw(measured baseline ratio target), ''
	  unless $heading_printed++;
	printf $ROW, @columns;
	return;
}

sub with_unit
{
	my ($value, $unit) = @_;

	$unit //= 's';
	($value, $unit) = ($value * 1000, 'ms') if $unit eq 's' && $value < 1;
	return sprintf $value < 100 ? '%.3g %s' : '%.0f %s', $value, $unit;
}

# Prints a row with measured / baseline.  Options: the target, "at_most" or
# "at_least", and the "unit" of both figures, seconds unless given.
sub report_ratio
{
	my ($what, $measured, $baseline, %options) = @_;
	my $ratio = $measured / $baseline;

	print_row($what,
		(map { with_unit($_, $options{unit}) } $measured, $baseline),
		sprintf('%.2f', $ratio), judge($ratio, %options));
	return;
}

# Prints a row for a figure that has no baseline, with the same options.
sub report_figure
{
	my ($what, $measured, %options) = @_;

	print_row($what, with_unit($measured, $options{unit}),
		'', '', judge($measured, %options));
	return;
}

1;
