# Makes jobs of TAP files.  Unlike prove, the run goes on after one of them
# bails out, which PostgreSQL's modules do whenever a server fails to start.
package Suite::Tap;

use strict;
use warnings;

use Cwd        qw(getcwd);
use Exporter   qw(import);
use File::Path qw(make_path);
use File::Temp qw(tempdir);

use Suite::Report qw(last_lines report slurp test_name);

our @EXPORT_OK = qw(tap_jobs);

my $TIMEOUT = $ENV{PG_RECLAIM_TEST_TIMEOUT} // 600;
my $SLOW = qr/whole_|upgrade_|_model|_fuzz|_faults|_recovery|_online|gc_nodes/;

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

# Becomes a test, with its output in files.
sub execute
{
	my ($file, $output, %environment) = @_;
	local %ENV = (%ENV, %environment);

	open STDIN, '<', '/dev/null' or die "/dev/null: $!\n";
	open STDOUT, '>', "$output.tap" or die "$output.tap: $!\n";
	open STDERR, '>', "$output.err" or die "$output.err: $!\n";
	exec qw(timeout --foreground -k 30), $TIMEOUT, $^X, $file or die "timeout: $!\n";
}

# Reports on a test that has ended.
sub finish
{
	my ($file, $output, $status, $started) = @_;
	my $name = test_name($file);
	my $parser = TAP::Parser->new({ tap => slurp("$output.tap") . "#\n" });
	my ($passed, $failed, @skips) = (0, 0);

	while (my $line = $parser->next)
	{
		next unless $line->is_test;
		if    (!$line->is_ok)   { $failed++; }
		elsif ($line->has_skip) { push @skips, $line->explanation; }
		else                    { $passed++; }
	}
	push @skips, $parser->skip_all if $parser->skip_all;

	my $detail = slurp("$output.err");
	if (!$parser->is_good_plan || ($status != 0 && !$failed))
	{
		$failed++;
		$detail .= $status >> 8 == 124 ? "Timed out after $TIMEOUT s" : 'Ended early';
		$detail .= ".  The end of build/results/log/regress_log_$name:\n"
		  . last_lines(20, slurp("$ENV{PG_RECLAIM_RESULTS}/log/regress_log_$name"));
	}
	report(
		$file,
		passed => $passed,
		failed => $failed,
		skips => [ grep { !/^not applicable:/ } @skips ],
		started => $started,
		detail => $detail);
	return;
}

sub tap_jobs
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
	my %environment = tap_environment($tools, $work);
	my @jobs;

	# The slow ones start first, so that none is left to run alone at the end.
	for my $file ((grep { /$SLOW/ } @files), (grep { !/$SLOW/ } @files))
	{
		my $output = "$work/" . test_name($file);

		push @jobs,
		  {
			run => sub { execute($file, $output, %environment) },
			finish => sub { finish($file, $output, @_) }
		  };
	}
	return @jobs;
}

1;
