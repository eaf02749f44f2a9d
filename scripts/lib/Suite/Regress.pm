# Runs SQL tests and isolation specs, each in a new database, so that a test
# behaves the same alone as among the others.
package Suite::Regress;

use strict;
use warnings;

use Cwd         qw(getcwd);
use Exporter    qw(import);
use File::Temp  qw();
use Time::HiRes qw(sleep time);

use Suite::Report qw(last_lines report slurp test_name);

our @EXPORT_OK = qw(run_regress);

my $DATABASE = 'contrib_regression';
my $TIMEOUT = $ENV{PG_RECLAIM_TEST_TIMEOUT} // 300;

# Runs a command with its output in a file, and returns whether it succeeded.
sub run_logged
{
	my ($log, @command) = @_;
	return system('sh', '-c', 'exec "$@" >"$0" 2>&1', $log, @command) == 0;
}

sub psql
{
	my ($log, @arguments) = @_;

	# The previous test may have crashed the server.
	for (1 .. 100)
	{
		return 1
		  if run_logged($log, qw(psql -Xq -d postgres -v ON_ERROR_STOP=1),
			'-v', "database=$DATABASE", @arguments);
		last unless slurp($log) =~ /the database system is|closed the connection/;
		sleep 0.1;
	}
	return 0;
}

# Runs one test, and returns what went wrong, if anything did.
sub run_one
{
	my ($tools, $work, $file) = @_;
	my $name = test_name($file);
	my $results = $ENV{PG_RECLAIM_RESULTS};
	my $log = "$work/log";
	my $driver =
	  $file =~ /\.spec$/
	  ? "$tools/isolation/pg_isolation_regress"
	  : "$tools/regress/pg_regress";

	psql($log, '-f', 'regress/lib/database.sql') or return slurp($log);

	my $log_start = -s "$results/server.log" // 0;
	my $passed = run_logged(
		$log, qw(timeout --foreground), $TIMEOUT, $driver,
		qw(--use-existing --bindir= --encoding=UTF8),
		"--dbname=$DATABASE", "--inputdir=$work", "--outputdir=$work", $name);
	my $timed_out = $? >> 8 == 124;
	my $output = slurp("$work/results/$name.out");
	my $diff = slurp("$work/regression.diffs") =~ s/\A(?:(?:diff|---|\+\+\+) .*\n)+//r;

	system 'mv', "$work/results/$name.out", $results if length $output;
	return if $passed;

	return "Timed out after $TIMEOUT s:\n" . last_lines(30, $output)
	  if $timed_out;
	return "$output\nThere is no expected/$name.out.  "
	  . "If this output is right: make accept T=$name\n"
	  unless -e "expected/$name.out";
	return slurp($log) unless $diff;

	system 'cp', "$work/regression.diffs", "$results/$name.diff";
	$diff .= "\nServer log:\n"
	  . last_lines(30, substr slurp("$results/server.log"), $log_start)
	  if $diff =~ /server closed the connection/;
	return "--- expected/$name.out\n+++ build/results/$name.out\n$diff";
}

sub run_regress
{
	my ($tools, @files) = @_;
	return unless @files;

	# The drivers want inputs and expected files under one folder.
	my $work = File::Temp->newdir;
	mkdir "$work/$_" for qw(sql specs);
	symlink getcwd() . '/expected', "$work/expected";
	symlink getcwd() . "/$_", "$work/" . (/\.sql$/ ? 'sql/' : 'specs/') . s{.*/}{}r for @files;

	for my $file (@files)
	{
		my $started = time;
		my $problem = run_one($tools, $work, $file);

		report($file, (defined $problem ? 'failed' : 'passed') => 1,
			started => $started, detail => $problem);
	}

	# Only the server can remove its files, where it is another user's.
	psql("$work/log", '-d', $DATABASE, '-c', 'CALL test.remove_scratch()')
	  unless $ENV{PG_RECLAIM_SANDBOX};
	return;
}

1;
