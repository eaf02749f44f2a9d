# A standby deletes nothing, its readers hold objects on the primary, and its
# worker starts when it is promoted.
use strict;
use warnings;

use PostgreSQL::Test::Cluster;
use ReclaimTest;
use ReclaimTest::Garbage;
use Test::More;

my $primary = start_node(
	'primary',
	preload => 1,
	init => { allows_streaming => 1 },
	settings => {
		'pg_reclaim.naptime' => '50ms',
		hot_standby_feedback => 'on',
		wal_receiver_status_interval => 1 });
my $folder = make_journal($primary, 'files');
my $SENDER_XMIN = 'SELECT backend_xmin IS NOT NULL FROM pg_stat_replication';
my $SLOT_XMIN = 'SELECT xmin IS NOT NULL FROM pg_replication_slots';

$primary->backup('backup');
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($primary, 'backup', has_streaming => 1);
$standby->start;

sub wait_for_passes
{
	my $node = shift;

	for (1 .. 3)
	{
		my $now = sql($node, 'SELECT now()');
		wait_for_sql($node, "SELECT last_pass > '$now' FROM reclaim.workers");
	}
	return;
}

sub reader_holds
{
	my ($key, $has_feedback, $holder) = @_;
	my $reader = session($standby);

	$reader->query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
	wait_for_sql($primary, $has_feedback);
	make_garbage($primary, 'files', $folder, [$key]);
	wait_for_sql($primary, 'SELECT state FROM reclaim.objects', 'condemned');
	wait_for_passes($primary);
	is_deeply([ list_files($folder) ], [$key], "a standby's reader holds a file through a $holder");
	like(sql($primary, q{SELECT hold, holder FROM reclaim_explain('files')}),
		qr/^snapshot\|.*$holder/, '... as explain says');
	$reader->quit;
	wait_for_sql($primary, 'SELECT count(*) FROM reclaim.objects', 0);
	return is(scalar list_files($folder), 0, '... until it ends');
}

reader_holds('1.log', $SENDER_XMIN, 'walsender');

$standby->stop;
make_garbage($primary, 'files', $folder, ['alone.log']);
ok(wait_for_files($folder), 'a standby that has left, and has no slot, holds nothing');

sql($primary, q{SELECT pg_create_physical_replication_slot('standby')});
$standby->append_conf('postgresql.conf', q{primary_slot_name = 'standby'});
$standby->start;
reader_holds('2.log', $SLOT_XMIN, 'slot');

# The standby is left with a file that is due.
$primary->append_conf('postgresql.conf', 'pg_reclaim.enabled = off');
$primary->restart;
make_garbage($primary, 'files', $folder, ['3.log']);
sql($primary, 'SELECT journal_reclaim()');
wait_for_sql($standby, 'SELECT key, state FROM reclaim.objects', '3.log|condemned');
$primary->stop;

is( sql($standby, q{SELECT count(*) FROM pg_stat_activity WHERE backend_type LIKE 'pg_reclaim%'}),
	0, 'a standby runs neither launcher nor worker');
sql_fails($standby, $_, '25006', qr/read-only|recovery/, "it refuses $_")
  for 'CALL reclaim_run()', 'CALL reclaim_purge()', 'SELECT journal_reclaim()';

$standby->promote;
wait_for_passes($standby);
is(sql($standby, 'SELECT kind FROM reclaim.workers'), 'worker', 'promotion starts the worker');
like(sql($standby, 'SELECT suspension FROM reclaim.status'), qr/copy|promoted/,
	'... which finds the store suspended');
is_deeply([ list_files($folder) ], ['3.log'], '... and deletes nothing');

done_testing();
