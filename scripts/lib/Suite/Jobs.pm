# Runs jobs in processes of their own, a few at a time.  A job has "run", which
# is called in the new process, and "finish", which is called in this one with
# the exit status and the time of the start.
package Suite::Jobs;

use strict;
use warnings;

use Exporter    qw(import);
use File::Temp  qw();
use POSIX       qw(_exit);
use Time::HiRes qw(time);

use Suite::Report qw(add_totals report save_totals);

our @EXPORT_OK = qw(job_of run_jobs);

my $JOBS = $ENV{JOBS} || 2;

# Returns a job for a function that reports its own outcomes.
sub job_of
{
	my $function = shift;
	my $totals = File::Temp->new;

	return {
		run => sub { save_totals("$totals", $function) },
		finish => sub {
			my $status = shift;

			if ($status == 0) { add_totals("$totals"); }
			else { report('a suite that ended early', failed => 1); }
		}
	};
}

sub start
{
	my $job = shift;
	my $pid = fork // die "cannot fork: $!\n";
	return $pid if $pid;

	_exit(0) if eval { $job->{run}->(); 1 };
	print STDERR $@;
	return _exit(126);
}

sub run_jobs
{
	my @jobs = @_;
	my %running;

	while (@jobs || %running)
	{
		while (@jobs && keys %running < $JOBS)
		{
			my $job = shift @jobs;
			$running{ start($job) } = { %$job, started => time };
		}
		my $job = delete $running{ +wait };
		$job->{finish}->($?, $job->{started});
	}
	return;
}

1;
