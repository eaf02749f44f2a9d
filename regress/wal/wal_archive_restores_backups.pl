# Real base backups, with a promotion among them.  From what is left of the
# archive, the oldest that is kept is recovered to the start of the window, and
# to the end of WAL.
use strict;
use warnings;

use PostgreSQL::Test::Cluster;
use ReclaimTest;
use Test::More;

my $first = start_node('first',
	init => { allows_streaming => 1, has_archiving => 1, extra => ['--wal-segsize=1'] },
	settings => { 'pg_reclaim.enabled' => 'off', min_wal_size => '2MB', log_timezone => 'Asia/Kolkata' });
my $archive = $first->archive_dir;
my $primary = $first;
my $rows = 0;

# Each row gets a segment of its own.
sub write_and_archive
{
	my $count = shift;
	my $newest = sql($primary,
		'INSERT INTO t DEFAULT VALUES; SELECT pg_walfile_name(pg_switch_wal());' x $count) =~ s/.*\n//sr;

	$rows += $count;
	wait_for_sql($primary, "SELECT '$newest' <= last_archived_wal COLLATE \"C\" FROM pg_stat_archiver");
	return;
}

# Returns the name of its label.
sub take_backup
{
	$primary->backup(shift, backup_options => ['--wal-method=none']);
	write_and_archive(2);
	return (grep { /\.backup$/ } list_files($archive))[-1];
}

sub standby_from
{
	my ($name, $backup, $settings) = @_;
	my $node = PostgreSQL::Test::Cluster->new($name);

	$node->init_from_backup($first, $backup, has_restoring => 1);
	$node->append_conf('postgresql.conf', $settings);
	$node->start;
	return $node;
}

sub backups
{
	my $columns = shift;
	return [ split /\n/, sql($primary, "SELECT $columns FROM reclaim.wal_backups ORDER BY backup") ];
}

sql($primary, 'CREATE TABLE t (n serial)');
my @labels = map { take_backup($_) } qw(one two);

# All so far was written before the window.
utime((time - 8 * 86_400) x 2, map { "$archive/$_" } list_files($archive));
my $rows_before_window = $rows;
sql($primary, q{SELECT pg_create_restore_point('window')});
write_and_archive(1);
push @labels, take_backup('three');

$primary = standby_from('second', 'three', '');
wait_for_sql($primary, 'SELECT count(*) FROM t', $rows);
$first->stop('immediate');
$primary->promote;
write_and_archive(1);
push @labels, take_backup('four');
like($labels[3], qr/^00000002/, 'the last backup is on a new timeline');

sql($primary, <<"SQL");
SELECT reclaim_store_create('archive', 'directory', '$archive', grace => '0');
SELECT wal_create('main', 'archive', format => 'postgres', keep_backups => 2, recovery_window => '7 days');
CALL reclaim_run();
SQL
is_deeply(backups('backup'), [ @labels[ 1 .. 3 ] ], 'the window keeps one backup more than keep_backups');
is((grep { /^\w{24}$/ } list_files($archive))[0], substr($labels[1], 0, 24), 'and nothing before it');
is_deeply(
	backups(
		q{kept, first_gap, started BETWEEN now() - interval '20 min' AND now(),
		recoverable_to = (SELECT max(last_lsn) + 1 FROM reclaim.wal_files)}),
	[ ('t||t|t') x 3 ],
	'each can be recovered to the end');
is(sql($primary, 'SELECT failures FROM reclaim.status'), 0, 'the status is clean');

my $restored = standby_from('restored', 'two', "archive_mode = off\nrecovery_target_name = 'window'");
wait_for_sql($restored, 'SELECT pg_get_wal_replay_pause_state()', 'paused');
is(sql($restored, 'SELECT count(*) FROM t'), $rows_before_window, 'the oldest recovers to the start of the window');
$restored->append_conf('postgresql.conf', "recovery_target_name = ''");
$restored->restart;
wait_for_sql($restored, 'SELECT count(*) FROM t', $rows);
is(sql($restored, 'SELECT max(n) FROM t'), sql($primary, 'SELECT max(n) FROM t'), 'and to the end of WAL');
$restored->stop;

sql($primary, q{SELECT reclaim_alter('main', 'recovery_window', NULL); CALL reclaim_run()});
is_deeply(backups('backup'), [ @labels[ 2, 3 ] ], 'without the window, two are left');
$restored = standby_from('again', 'three', 'archive_mode = off');
wait_for_sql($restored, 'SELECT count(*) FROM t', $rows);
is(sql($restored, 'SELECT max(n) FROM t'), sql($primary, 'SELECT max(n) FROM t'),
	'and the older recovers across the promotion');

done_testing();
