# What a worker does between deletions: settings, history, WAL and memory.
use strict;
use warnings;

use PostgreSQL::Test::Utils qw(slurp_file);
use ReclaimTest;
use ReclaimTest::Memory qw(memory_between_passes);
use ReclaimTest::Faults;
use ReclaimTest::Garbage;
use Test::More;

load_faults();
my $node = start_node(
	'main',
	preload => 1,
	settings => {
		'pg_reclaim.naptime' => '1h',
		'pg_reclaim.max_retry_delay' => '1ms',
		autovacuum => 'off',
		log_statement => 'none',
		wal_level => 'minimal',
		max_wal_senders => 0 });
my $folder = make_journal($node, 'files');
my $user = session($node);

sub configure
{
	$node->append_conf('postgresql.conf', shift);
	return $node->reload;
}

sub wait_for_passes
{
	my $count = shift;
	my %seen;

	return wait_until(
		sub {
			$seen{ $user->query('SELECT last_pass FROM reclaim.workers') } = 1
			  for 1 .. 10;
			return keys %seen > $count;
		},
		"$count passes");
}

wait_for_sql($node, q{SELECT last_pass IS NOT NULL FROM reclaim.workers});
my $pid = sql($node, 'SELECT pid FROM reclaim.workers');
is( sql($node, "SELECT backend_type, datname FROM pg_stat_activity WHERE pid = $pid"),
	'pg_reclaim worker|postgres',
	'reclaim.workers names the worker');

configure(q{pg_reclaim.naptime = '1ms'});
ok(wait_for_passes(10), 'a reload shortens the nap that it is taking');

sql($node, q{SELECT reclaim_alter('files', 'grace', '300 ms')});
make_garbage($node, 'files', $folder, [qw(1.log 2.log)]);
wait_for_sql($node, 'SELECT count(*) FROM reclaim.history', 2);
is( sql($node, q{SELECT bool_and(deleted_at >= condemned_at + '300 ms') FROM reclaim.history}),
	't', 'the timer deletes what has served its grace');

sql($node, q{UPDATE reclaim.deletion SET deleted_at = now() - interval '2 days' WHERE key = '1.log'});
wait_for_passes(3);
is(sql($node, 'SELECT count(*) FROM reclaim.history'), 2, 'the history is kept');
configure(q{pg_reclaim.history_retention = '1d'});
ok(wait_for_sql($node, 'SELECT key FROM reclaim.history', '2.log'),
	'... for as long as the setting says');

# Idle, with something in each kind of waiting: live, in grace, and pinned.
my $waiting = make_journal($node, 'waiting', grace => '1 day');
make_chain($node, 'waiting', $waiting, [qw(1.log 2.log)]);
sql($node, q{SELECT reclaim_suspend('files'), reclaim_alter('files', 'grace', '0')});
make_garbage($node, 'files', $folder, ['pinned.log']);
sql($node, q{SELECT reclaim_pin('files', 'pinned.log'), reclaim_resume('files')});
wait_for_sql($node, q{SELECT count(*) FROM reclaim.objects WHERE key = '1.log' AND state = 'condemned'}, 1);
wait_for_passes(10);

my $POSITION = 'SELECT pg_current_wal_insert_lsn(), pg_snapshot_xmax(pg_current_snapshot())';
$user->query($POSITION);
my $position = $user->query($POSITION);
wait_for_passes(30);
is($user->query($POSITION), $position, 'an idle worker writes no WAL, and takes no xid');

# Bytes in the top context and in all, at a moment between two passes.
sub memory_used
{
	my $log = memory_between_passes($node, $user, $pid);

	return map { $log =~ /\b$_: .*; (\d+) used/ } 'TopMemoryContext', 'Grand total';
}

sub work_hard
{
	my $round = shift;

	set_faults([ open => 'EIO', $folder ]);
	make_garbage($node, 'files', $folder, [ map { "$round/$_" } 1 .. 20 ]);
	wait_for_passes(50);
	set_faults();
	wait_for_files($folder, 'pinned.log');
	return wait_for_passes(50);
}

work_hard($_) for 1 .. 2;
my ($top, $total) = memory_used();
work_hard($_) for 3 .. 4;
my ($later_top, $later_total) = memory_used();
note "top: $top, then $later_top; total: $total, then $later_total";
cmp_ok($later_top - $top, '<', 2000, 'passes, failed or not, leave nothing in the top context');
cmp_ok($later_total - $total, '<', 100_000, '... nor in any other');
is(sql($node, 'SELECT pid FROM reclaim.workers'), $pid, 'one worker did all this');
$user->quit;

done_testing();
