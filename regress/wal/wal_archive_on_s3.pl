# An archive in a bucket, with more files than are recorded in one step.
use strict;
use warnings;

use ReclaimTest;
use ReclaimTest::Garage;
use Test::More;

need_program('garage');
my $s3 = ReclaimTest::Garage->start;
my $node = start_node('main', settings => { 'pg_reclaim.enabled' => 'off' });

my @segments = map { sprintf '00000001%08X%08X.zst', $_ / 256, $_ % 256 } 1 .. 270;
my @others = ('00000002.history', 'basebackups/000000010000000000000001');
$s3->put(map({ "wal/$_" } @segments, @others), "wal2/$segments[0]");

sql($node, $s3->store_sql('bucket', 'wal/'));
sql($node, <<'SQL');
SELECT wal_create('pg', 'bucket', format => 'postgres', segment_size => '16MB', recovery_window => '1 hour');
SELECT wal_retain_lsn('pg', 'backup', '0/A000028', '0/C000000');
SELECT wal_retain_lsn('pg', 'standby', '1/0');
CALL reclaim_run();
SQL
is(scalar $s3->list('wal/'), @segments + @others, "by the service's times, all is within the window");

sql($node, q{SELECT reclaim_alter('pg', 'recovery_window', NULL)});
is(sql($node, q{SELECT count(*) FROM wal_reclaim('pg', dry_run => true)}), 252, 'a dry run lists the bucket');
sql($node, 'CALL reclaim_run()');
is_deeply([ $s3->list('wal/') ], [ @segments[ 9 .. 11, 255 .. 269 ], @others ], 'the two ranges and the other files stay');
is(scalar $s3->list('wal2/'), 1, 'and so does the prefix next door');

$s3->request('PUT', 'wal/000000010000000100000005.00000028.backup', undef, <<'LABEL');
START WAL LOCATION: 1/5000028 (file 000000010000000100000005)
STOP WAL LOCATION: 1/5000100 (file 000000010000000100000005)
START TIME: 2020-01-01 12:00:00 UTC
STOP TIME: 2020-01-01 12:00:01 UTC
LABEL
sql($node, q{SELECT wal_release('pg', 'standby'), reclaim_alter('pg', 'keep_backups', '1'); CALL reclaim_run()});
is(sql($node, 'SELECT start_lsn, recoverable_to FROM reclaim.wal_backups'), '1/5000028|1/F000000', 'a label is read');
is(($s3->list('wal/'))[3], '000000010000000100000005.00000028.backup', 'and holds from its start');

$s3->put('repo/archive.info', 'repo/15-1/00000002.history');
sql($node, $s3->store_sql('inside', 'repo/15-1/'));
sql_fails($node, q{SELECT wal_create('w', 'inside', format => 'postgres')}, '55006', qr/pgBackRest/,
	"a prefix inside a tool's archive is refused");

done_testing();
