# What the worker does for a wal and for an archive, with nobody calling it.
use strict;
use warnings;

use ReclaimTest;
use Test::More;

my $node = start_node('main', preload => 1,
	settings => { 'pg_reclaim.naptime' => '50ms', autovacuum => 'off' });
my $folder = make_store($node, 'files');
my $db = session($node);
my $requests = q{SELECT string_agg(concat_ws(' ', region, family, reason), ', ' ORDER BY region) FROM reclaim.wal_flush_requests};

sub wait_for_pass
{
	for (1 .. 2)
	{
		my $now = sql($node, 'SELECT clock_timestamp()');
		wait_for_sql($node, "SELECT last_pass > '$now' FROM reclaim.workers WHERE kind = 'worker'");
	}
	return;
}

sub is_notified { return $db->query('SELECT 1') =~ /"wal_flush_needed" with payload "w"/ }

write_files($folder, 1 .. 4);
$db->query(<<'SQL');
LISTEN wal_flush_needed;
SELECT wal_create('w', 'files', max_segments => 2);
SELECT wal_append_many('w', '1', '{a,b}', '{x,y}', '{1,1}');
SELECT wal_append('w', '2', 'c', '{x}', 1);
SELECT wal_append('w', '3', 'c', '{x}', 2);
SQL
wait_for_sql($node, 'SELECT count(*) FROM reclaim.wal_edit', 0);
wait_for_pass();
is(sql($node, $requests), '', 'at max_segments nothing must flush');
ok(!is_notified(), 'and nobody is told');

sql($node, q{SELECT wal_roll('w', '4')});
wait_for_pass();
is(sql($node, $requests), 'a x max_segments, b y max_segments', 'above it, what holds the oldest must');
ok(is_notified(), 'and the writer is told');

sql($node, q{SELECT wal_flush_start('w', 'a')});
wait_for_pass();
is(sql($node, $requests), 'b y max_segments', 'a family that has started is asked no more');
ok(!is_notified(), 'and the same news is not repeated');

my $slow = 'SELECT string_agg(region, \' \') FROM reclaim.wal_regions WHERE flush_is_slow';
is(sql($node, $slow), '', 'a young flush is not slow');
sql($node, q{SELECT reclaim_alter('w', 'slow_flush', '1 ms')});
wait_for_sql($node, $slow, 'a');
wait_for_pass();
my @warnings = PostgreSQL::Test::Utils::slurp_file($node->logfile) =~ /flush of region "a" of wal "w" has run/g;
is(scalar @warnings, 1, 'a slow flush is flagged and logged, once');

sql($node, q{SELECT reclaim_alter('w', 'slow_flush', NULL)});
$db->quit;
$node->stop('immediate');
$node->start;
sql($node, q{SELECT wal_flush_complete('w', 'a'), wal_flushed('w', 'b', 1)});
wait_for_files($folder, 2 .. 4);
is(sql($node, $requests), '', 'a flush that completes after a crash frees the segment, and ends the requests');

my $archive = make_store($node, 'archive');
my @names = map { sprintf '00000001%016X', $_ } 1 .. 4;
sql($node, q{SELECT wal_create('pg', 'archive', format => 'postgres'), wal_retain_lsn('pg', 'h', '0/4000000')});
write_files($archive, @names[ 0, 1 ]);
wait_for_files($archive, $names[1]);
write_files($archive, @names[ 2, 3 ]);
wait_for_files($archive, $names[3]);
wait_for_sql($node, q{SELECT count(*) FROM reclaim.objects WHERE store = 'archive'}, 1);
wait_for_pass();

# Reading may prune a page, which takes no transaction id.
my $next_xid = 'SELECT pg_snapshot_xmax(pg_current_snapshot())';
my $xid = sql($node, $next_xid);
wait_for_pass() for 1 .. 2;
is(sql($node, $next_xid), $xid, 'with held segments and an archive to list, an idle worker writes nothing');

sql($node, q{SELECT reclaim_alter('pg', 'list_interval', '1 day')});
wait_for_pass();
write_files($archive, '000000010000000000000005');
wait_for_pass();
my $listed = 'SELECT count(*) FROM reclaim.wal_files';
is(sql($node, $listed), 1, 'the worker keeps to list_interval');
sql($node, 'CALL reclaim_run()');
is(sql($node, $listed), 2, 'and a CALL does not');

# The worker reads labels, however they are compressed, and one that it cannot.
my @compressors = (['gzip'], ['bzip2'], ['xz'], ['lzma'], [qw(zstd -q --rm)], [qw(lz4 -qm --rm)]);
my $packed = make_store($node, 'packed');
for my $n (1 .. @compressors)
{
	my ($program, @options) = @{ $compressors[ $n - 1 ] };
	my $label = sprintf '%s/00000001%016X.00000028.backup', $packed, $n;

	PostgreSQL::Test::Utils::append_to_file($label, <<"LABEL");
START WAL LOCATION: 0/${n}000028
STOP WAL LOCATION: 0/${n}000100
START TIME: 2020-01-0$n 12:00:00 NOWHERE
STOP TIME: 2020-01-0$n 12:00:01 NOWHERE
LABEL
	PostgreSQL::Test::Utils::system_or_bail(need_program($program), @options, $label);
}
write_files($packed, '000000010000000000000007.00000028.backup.gz');
sql($node, q{SELECT wal_create('labels', 'packed', format => 'postgres', segment_size => '16MB', keep_backups => 1)});
wait_for_sql($node, q{SELECT failures FROM reclaim.status WHERE store = 'packed'}, 1);
is(sql($node, 'SELECT count(stop_lsn), count(problem) FROM reclaim.wal_backups'), '6|1', 'compressed labels are read');

# An open flush keeps its region's segments due: more than a step can judge.
$node->append_conf('postgresql.conf', 'pg_reclaim.enabled = off');
$node->restart;
$folder = make_store($node, 'busy');
write_files($folder, 'free');
sql($node, <<'SQL');
SELECT wal_create('b', 'busy');
SELECT count(wal_append('b', n::text, 'locked', '{x}', n, in_memory => false)) FROM generate_series(1, 2000) n;
SELECT wal_append('b', 'free', 'other', '{x}', 1, in_memory => false);
SELECT wal_roll('b')
SQL
$db = session($node);
$db->query(q{BEGIN; SELECT wal_flush_start('b', 'locked')});
sql($node, q{CALL reclaim_run('busy')});
is(scalar list_files($folder), 0, 'a pass gets past segments that an open transaction keeps it from, and ends');
$db->quit;

done_testing();
