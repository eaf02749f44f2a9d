# One line in the system's crontab frees space, with the library not preloaded.
use strict;
use warnings;

use IPC::Run ();
use ReclaimTest;
use ReclaimTest::Faults;
use ReclaimTest::Garbage;
use Test::More;

load_faults();
my $node = start_node('main');
my $folder = make_journal($node, 'files');
my $psql = need_program('psql');
my $WORKERS =
  q{SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'pg_reclaim worker'};

# As cron runs a line: by sh, with no terminal and next to no environment.
sub cron
{
	my $sql = shift;
	my $line = sprintf q{%s -h %s -p %d -d postgres -c '%s'}, $psql, $node->host,
	  $node->port, $sql;

	IPC::Run::run([ qw(env -i PATH=/usr/bin:/bin /bin/sh -c), $line ],
		\undef, '>&', \my $output)
	  or BAIL_OUT("$line failed");
	return $output;
}

make_chain($node, 'files', $folder, [qw(1.log 2.log live.log)]);
is(sql($node, $WORKERS), 0, 'writing starts no worker');
like(cron('SELECT journal_reclaim();'), qr/\(2 rows\)/, 'journal_reclaim() condemns');
ok(wait_for_files($folder, 'live.log'), '... and the files go after psql has left');
ok(wait_for_sql($node, $WORKERS, 0), '... and then so does the worker');

make_garbage($node, 'files', $folder, [qw(3.log 4.log)]);
like(cron('CALL reclaim_run();'), qr/objects deleted: 2, bytes freed: 20, failures: 0/,
	'reclaim_run() reports');
is_deeply([ list_files($folder) ], ['live.log'], '... what is gone when it returns');

sql($node, q{SELECT reclaim_alter('files', 'grace', '1 day')});
make_garbage($node, 'files', $folder, ['5.log']);
cron('SELECT journal_reclaim();');
wait_for_sql($node, $WORKERS, 0);
ok(-e "$folder/5.log", 'a file in its grace stays');
sql($node, q{SELECT reclaim_alter('files', 'grace', '0')});
like(cron('SELECT journal_reclaim();'), qr/\(0 rows\)/, 'a later line condemns nothing');
ok(wait_for_files($folder, 'live.log'), '... but deletes what has come due');

set_faults([ unlink => 'hang', $folder ]);
make_garbage($node, 'files', $folder, ['6.log']);
cron('SELECT journal_reclaim();');
wait_for_call($folder, 'unlink');
make_garbage($node, 'files', $folder, ['7.log']);
cron('SELECT journal_reclaim();');
is(sql($node, $WORKERS), 1, 'lines that overlap share a worker');
set_faults();
ok(wait_for_files($folder, 'live.log'), '... which does the work of both');

my $later = make_journal($node, 'later');
set_faults([ unlink => 'hang', $folder ]);
make_garbage($node, 'files', $folder, ['8.log']);
make_garbage($node, 'later', $later, ['1.log']);
cron('SELECT journal_reclaim();');
wait_for_call($folder, 'unlink');
$node->append_conf('postgresql.conf', 'pg_reclaim.enabled = off');
$node->reload;
wait_for_sql($node, q{LOAD 'pg_reclaim'; SHOW pg_reclaim.enabled}, 'off');
set_faults();
wait_for_sql($node, $WORKERS, 0);
ok(-e "$later/1.log", 'pg_reclaim.enabled = off stops a purge that is under way');

$node->append_conf('postgresql.conf', "pg_reclaim.enabled = on\nmax_worker_processes = 0");
$node->restart;
like(cron('SELECT journal_reclaim();'), qr/could not start a purge.*reclaim_purge/s,
	'with no room for a worker, the line says what to do');

done_testing();
