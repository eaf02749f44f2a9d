# Bytes go only once a synchronous standby holds their deleting mark.
use strict;
use warnings;

use PostgreSQL::Test::Cluster;
use ReclaimTest;
use ReclaimTest::Garbage;
use Test::More;

# Nobody's commit waits for the standby, so only the purge itself does.
my $primary = start_node(
	'primary',
	init => { allows_streaming => 1 },
	settings => { 'pg_reclaim.enabled' => 'off', synchronous_commit => 'off' });
my $folder = make_journal($primary, 'files');
my $STATES = 'SELECT key, state FROM reclaim.objects';

$primary->backup('backup');
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($primary, 'backup', has_streaming => 1);
$standby->start;
$primary->append_conf('postgresql.conf', q{synchronous_standby_names = 'standby'});
$primary->reload;
wait_for_sql($primary, 'SELECT sync_state FROM pg_stat_replication', 'sync');

make_garbage($primary, 'files', $folder, ['1']);
is(run_now($primary), '1|10|0', 'with the standby there, the purge deletes');

make_garbage($primary, 'files', $folder, ['2']);
my $receiver = sql($standby, 'SELECT pid FROM pg_stat_wal_receiver');
kill 'STOP', $receiver;
END { kill 'CONT', $receiver if $receiver }
is(run_now($primary), '0|0|1', 'with the standby stalled, it does not');
is(sql($primary, $STATES), '2|deleting', '... though the mark is committed');
like(sql($primary, q{SELECT detail FROM reclaim_explain('files')}),
	qr/synchronous standbys/, '... and explain says why');

# Cancelling ends PostgreSQL's own wait for a standby as if it had answered.
my $caller = session($primary);
like($caller->messages(q{SET statement_timeout = '300ms'; CALL reclaim_purge()}),
	qr/57014/, 'the wait can be cancelled');
$caller->quit;
is_deeply([ list_files($folder) ], ['2'], '... and the file is still there');

kill 'CONT', $receiver;
undef $receiver;
is(run_now($primary), '1|10|0', 'when the standby is back, the file goes');

make_garbage($primary, 'files', $folder, ['3']);
is(run_now($primary), '1|10|0', 'the primary deletes a file');
$primary->stop('immediate');
$standby->promote;
is(sql($standby, q{SELECT count(*) FROM reclaim.objects WHERE state <> 'deleting'}),
	0, '... and dies: the promoted standby has no record that lacks its bytes');
is(sql($standby, q{SELECT count(*) FROM reclaim_verify('files')}), 0, '... as verify confirms');

done_testing();
