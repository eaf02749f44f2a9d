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

done_testing();
