# One pg_cron job frees space, with the library not preloaded.
use strict;
use warnings;

use ReclaimTest;
use ReclaimTest::Garbage;
use Test::More;

debian_build_only();

# pg_cron 1.4 has no schedule shorter than a minute, but runs this one at each
# start of the server.
my $SCHEDULE = '@reboot';

my $node = start_node('main', settings => { shared_preload_libraries => 'pg_cron' });
my $folder = make_journal($node, 'files');
my $n = 0;

$node->append_conf('postgresql.conf', "cron.host = '" . $node->host . "'");
sql($node, 'CREATE EXTENSION pg_cron');

for my $in_workers (qw(off on))
{
	$node->append_conf('postgresql.conf', "cron.use_background_workers = $in_workers");
	for my $command ('SELECT journal_reclaim();', 'CALL reclaim_run();')
	{
		make_garbage($node, 'files', $folder, [ ++$n . '.log' ]);
		my $job = sql($node, "SELECT cron.schedule('$SCHEDULE', '$command')");
		my $run = "FROM cron.job_run_details WHERE jobid = $job";

		sql($node, "UPDATE cron.job SET nodename = '" . $node->host . "'");
		$node->restart;
		wait_for_sql($node, "SELECT status IN ('succeeded', 'failed') $run");
		like(sql($node, "SELECT status, return_message $run"),
			qr/^succeeded/, "$command with cron.use_background_workers = $in_workers");
		ok(wait_for_files($folder), '... deletes the file');
		sql($node, "SELECT cron.unschedule($job)");
	}
}

done_testing();
