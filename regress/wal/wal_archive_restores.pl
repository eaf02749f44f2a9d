# A server archives real WAL, and pg_reclaim on another server cleans it.  From
# what is left, an old base backup is restored and a stopped standby catches up.
use strict;
use warnings;

use PostgreSQL::Test::Cluster;
use ReclaimTest;
use Test::More;

my $primary = start_node('primary',
	init => { allows_streaming => 1, has_archiving => 1, extra => ['--wal-segsize=1'] },
	settings => { 'pg_reclaim.enabled' => 'off', min_wal_size => '2MB' });
my $keeper = start_node('keeper', settings => { 'pg_reclaim.enabled' => 'off' });
my $archive = $primary->archive_dir;
my $rows = 0;

# Each row gets a segment of its own.
sub write_and_archive
{
	my $count = shift;
	my $newest = sql($primary,
		'INSERT INTO t DEFAULT VALUES; SELECT pg_walfile_name(pg_switch_wal());' x $count) =~ s/.*\n//sr;

	$rows += $count;
	wait_for_sql($primary, "SELECT '$newest' <= last_archived_wal COLLATE \"C\" FROM pg_stat_archiver");
	return $newest;
}

sub name_of { return sql($primary, "SELECT pg_walfile_name(pg_lsn '$_[0]' + 1)") }

# Its start and its end, from the label that it left in the archive
sub take_backup
{
	$primary->backup(shift, backup_options => ['--wal-method=none']);
	my ($label) = reverse grep { /\.backup$/ } list_files($archive);
	return PostgreSQL::Test::Utils::slurp_file("$archive/$label") =~ /^(?:START|STOP) WAL LOCATION: (\S+)/mg;
}

sub node_from
{
	my ($backup, %options) = @_;
	my $node = PostgreSQL::Test::Cluster->new($backup);

	$node->init_from_backup($primary, $backup, has_restoring => 1, %options);
	return $node;
}

sql($primary, 'CREATE TABLE t (n serial)');
write_and_archive(3);
my ($start, $stop) = take_backup('old');
my $rows_in_backup = $rows;
write_and_archive(4);

take_backup('standby');
my $standby = node_from('standby');
$standby->start;
write_and_archive(3);
wait_for_sql($standby, 'SELECT count(*) FROM t', $rows);
sql($primary, 'CHECKPOINT');
write_and_archive(1);
wait_for_sql($standby, 'SELECT count(*) FROM t', $rows);
sql($standby, 'CHECKPOINT');
my $restart = sql($standby, 'SELECT redo_lsn FROM pg_control_checkpoint()');
$standby->stop;
write_and_archive(5);

my @before = list_files($archive);
sql($keeper, <<"SQL");
SELECT reclaim_store_create('archive', 'directory', '$archive', grace => '0');
SELECT wal_create('archive', 'archive', format => 'postgres');
SELECT wal_retain_lsn('archive', 'old backup', '$start', '$stop');
SELECT wal_retain_lsn('archive', 'standby', '$restart');
SQL
sql_fails($keeper, 'SELECT wal_reclaim(\'archive\')', '55000', qr/segment size/,
	"the keeper's own segment size is refused");
sql($keeper, q{SELECT reclaim_alter('archive', 'segment_size', '1MB')});
sql($keeper, 'CALL reclaim_run()');

my ($first, $end, $needed) = map { name_of($_) } $start, $stop, $restart;
my @kept = grep { my $name = substr $_, 0, 24; $name ge $first && $name le $end || $name ge $needed } @before;
is_deeply([ list_files($archive) ], \@kept, 'the two ranges are left');
cmp_ok(@before - @kept, '>=', 10, 'and the rest is gone');

my $restored = node_from('old', standby => 0);
$restored->append_conf('postgresql.conf', "recovery_target = immediate\nrecovery_target_action = promote\narchive_mode = off");
$restored->start;
wait_for_sql($restored, 'SELECT NOT pg_is_in_recovery()');
is(sql($restored, 'SELECT count(*) FROM t'), $rows_in_backup, 'the old backup restores');
$restored->stop;

$standby->start;
wait_for_sql($standby, 'SELECT count(*) FROM t', $rows);
is(sql($standby, 'SELECT max(n) FROM t'), $rows, 'the standby catches up from the archive alone');
$standby->stop;

# The server itself takes over, and keeps what its slot needs.
sql($keeper, q{SELECT reclaim_forget('archive')}) for 1 .. 2;
sql($primary, q{SELECT FROM pg_create_physical_replication_slot('s', true)});
write_and_archive(2);
@before = list_files($archive);
sql($primary, <<"SQL");
SELECT reclaim_store_create('archive', 'directory', '$archive', grace => '0');
SELECT wal_create('archive', 'archive', format => 'postgres', slots => true);
SELECT pg_replication_slot_advance('s', pg_current_wal_lsn() - 2 * 1048576);
CALL reclaim_run();
SQL
$needed = name_of(sql($primary, 'SELECT restart_lsn FROM pg_replication_slots'));
is_deeply([ list_files($archive) ], [ grep { $_ ge $needed } @before ], 'a slot holds from its restart_lsn');

done_testing();
