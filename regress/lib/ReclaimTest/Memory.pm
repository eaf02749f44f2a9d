# A worker's memory contexts, as the server logs them.
package ReclaimTest::Memory;

use strict;
use warnings;

use Exporter qw(import);
use PostgreSQL::Test::Utils qw(slurp_file);
use ReclaimTest;

our @EXPORT_OK = qw(memory_between_passes);

# Asks through the session until it gets a report from between two passes.
sub memory_between_passes
{
	my ($node, $session, $pid) = @_;
	my $log;

	wait_until(
		sub {
			my $offset = -s $node->logfile;

			$session->query("SELECT pg_log_backend_memory_contexts($pid)");
			wait_until(sub { ($log = slurp_file($node->logfile, $offset)) =~ /Grand total/ });
			return $log !~ /pg_reclaim worker: |TopTransactionContext.*ExecutorState/s;
		},
		'a report between passes');
	return $log;
}

1;
