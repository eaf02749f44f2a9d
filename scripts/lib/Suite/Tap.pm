# Runs TAP files, a few at a time.  Unlike prove, it goes on after one of them
# bails out, which PostgreSQL's modules do whenever a server fails to start.
package Suite::Tap;

use strict;
use warnings;

use Cwd         qw(getcwd);
use Exporter    qw(import);
use File::Path  qw(make_path);
use File::Temp  qw(tempdir);
use POSIX       qw(_exit);
use Time::HiRes qw(time);

use Suite::Report qw(last_lines report slurp test_name);

our @EXPORT_OK = qw(run_tap);

my $JOBS = $ENV{JOBS} || 2;
my $TIMEOUT = $ENV{PG_RECLAIM_TEST_TIMEOUT} // 600;

# Returns the environment that PostgreSQL::Test needs, in any version.  A build
# that ships without those modules borrows a packaged server's.
sub tap_environment
{
	my ($tools, $work) = @_;
	my $logs = "$ENV{PG_RECLAIM_RESULTS}/log";
	my ($modules) = grep { -d } "$tools/perl",
	  reverse glob '/usr/lib/postgresql/*/lib/pgxs/src/test/perl';

	make_path($logs, "$work/tmp_check");
	symlink $logs, "$work/tmp_check/log";
	return (
		PERL5LIB => join(':',
			grep { defined } getcwd() . '/regress/lib', $modules, $ENV{PERL5LIB}),
		PG_REGRESS => "$tools/regress/pg_regress",
		PG_TEST_TIMEOUT_DEFAULT => $ENV{PG_TEST_TIMEOUT_DEFAULT} // 90,
		TESTDIR => $work,
		TESTDATADIR => "$work/tmp_check",
		TESTLOGDIR => $logs);
}

# Starts a test with its output in files, and returns its process id.
sub start
{
	my ($file, $output) = @_;
	my $pid = fork // die "cannot fork: $!\n";
	return $pid if $pid;

	open STDIN, '<', '/dev/null' or _exit(126);
	open STDOUT, '>', "$output.tap" or _exit(126);
	open STDERR, '>', "$output.err" or _exit(126);
	exec qw(timeout --foreground -k 30), $TIMEOUT, $^X, $file or _exit(127);
}

# Reports on a test that has ended.
sub finish
{
	my ($test, $status) = @_;
	my $name = test_name($test->{file});
	my $parser = TAP::Parser->new({ tap => slurp("$test->{output}.tap") . "#\n" });
	my ($passed, $failed, @skips) = (0, 0);

	while (my $line = $parser->next)
	{
		next unless $line->is_test;
		if    (!$line->is_ok)   { $failed++; }
		elsif ($line->has_skip) { push @skips, $line->explanation; }
		else                    { $passed++; }
	}
	push @skips, $parser->skip_all if $parser->skip_all;

	my $detail = slurp("$test->{output}.err");
	if (!$parser->is_good_plan || ($status != 0 && !$failed))
	{
		$failed++;
		$detail .= $status >> 8 == 124 ? "Timed out after $TIMEOUT s" : 'Ended early';
		$detail .= ".  The end of build/results/log/regress_log_$name:\n"
		  . last_lines(20, slurp("$ENV{TESTLOGDIR}/regress_log_$name"));
	}
	report(
		$test->{file},
		passed => $passed,
		failed => $failed,
		skips => [ grep { !/^not applicable:/ } @skips ],
		started => $test->{started},
		detail => $detail);
	return;
}

sub run_tap
{
	my ($tools, @files) = @_;
	return unless @files;

	if ($> == 0)
	{
		report($_, skips => ['root cannot start a server: use "make test"'])
		  for @files;
		return;
	}

	require TAP::Parser;
	my $work = tempdir(CLEANUP => !$ENV{PG_RECLAIM_SANDBOX});
	local %ENV = (%ENV, tap_environment($tools, $work));
	my %running;

	while (@files || %running)
	{
		while (@files && keys %running < $JOBS)
		{
			my $file = shift @files;
			my $output = "$work/" . test_name($file);

			$running{ start($file, $output) } =
			  { file => $file, output => $output, started => time };
		}
		my $pid = wait;
		finish(delete $running{$pid}, $?);
	}
	return;
}

1;
