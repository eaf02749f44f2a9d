# Prints and counts the outcomes of tests.
package Suite::Report;

use strict;
use warnings;

use Exporter    qw(import);
use Storable    qw(retrieve store);
use Time::HiRes qw(time);

our @EXPORT_OK = qw(add_totals last_lines report save_totals slurp summarize test_name);

my %total = (passed => 0, failed => 0, skipped => 0);
my @failures;

sub test_name
{
	my $path = shift;
	return $path =~ s{^.*/}{}r =~ s/\.\w+$//r;
}

# Returns a file's content, or nothing much if there is no such file.
sub slurp
{
	my $path = shift;

	open my $file, '<', $path or return '';
	local $/ = undef;
	my $content = <$file>;
	close $file;
	return $content;
}

sub last_lines
{
	my ($count, $text) = @_;
	my @lines = split /^/, $text;

	splice @lines, 0, -$count if @lines > $count;
	return join '', @lines;
}

# Records one file's outcome: how many checks "passed" and "failed", the
# reasons for "skips", when it was "started", and the "detail" of a failure.
sub report
{
	my ($what, %outcome) = @_;
	my @skips = @{ $outcome{skips} // [] };
	my $failed = $outcome{failed} // 0;
	my $passed = $outcome{passed} // 0;

	# Where everything is installed, a skip is a test that silently stopped.
	if (($ENV{CI} // '') eq 'true') { $failed += @skips; }
	else                            { $total{skipped} += @skips; }
	$total{passed} += $passed;
	$total{failed} += $failed;
	push @failures, $what if $failed;

	printf "%-7s %-58s %s\n",
	  $failed ? 'FAILED' : @skips ? 'SKIPPED' : $passed ? 'ok' : 'n/a', $what,
	  $outcome{started} ? sprintf('%6.1f s', time - $outcome{started}) : '';
	my %seen;
	print "        skipped: $_\n" for grep { !$seen{$_}++ } @skips;
	print "\n$outcome{detail}\n" if $outcome{failed} && $outcome{detail};
	return;
}

# Calls a function in a child process, and writes the totals of its reports to
# a file, for the parent's add_totals.
sub save_totals
{
	my ($path, $function) = @_;

	%total = map { $_ => 0 } keys %total;
	@failures = ();
	$function->();
	store([ \%total, @failures ], $path) or die "cannot write $path: $!\n";
	return;
}

sub add_totals
{
	my $path = shift;
	my ($more, @failed) = @{ retrieve($path) };

	$total{$_} += $more->{$_} for keys %total;
	push @failures, @failed;
	return;
}

# Prints the totals, and returns whether the run was a success.
sub summarize
{
	print "\nFailed: @failures\nOutput and logs are in build/results.\n"
	  if @failures;
	print "$total{passed} passed, $total{failed} failed",
	  $total{skipped} ? ", $total{skipped} skipped\n" : "\n";
	return $total{failed} == 0;
}

1;
