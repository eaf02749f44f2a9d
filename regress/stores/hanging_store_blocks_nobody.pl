# A store that hangs gets in the way of nothing else.  The hang lasts until the
# test lifts it, so whatever waited for it would time out.
use strict;
use warnings;

use ReclaimTest;
use ReclaimTest::Faults;
use ReclaimTest::Garbage;
use Test::More;

load_faults();
my $node = start_node(
	'main',
	preload => 1,
	settings => {
		'pg_reclaim.naptime' => '100ms',
		'pg_reclaim.max_retry_delay' => '50ms',
		'pg_reclaim.io_timeout' => '1h' });

# Leaves the database's worker inside an unlink.
sub hang_worker
{
	my ($store, %options) = @_;
	my $folder = make_journal($node, $store, %options);

	set_faults([ unlink => 'hang', $folder ]);
	make_garbage($node, $store, $folder, [qw(1.log 2.log)], %options);
	wait_for_call($folder, 'unlink');
	return $folder;
}

sub succeeds
{
	my ($sql, $name) = @_;
	return is(eval { sql($node, $sql); 'done' } // $@, 'done', $name);
}

sql($node, 'CREATE DATABASE ours; CREATE DATABASE another');
sql($node, 'CREATE EXTENSION pg_reclaim', database => 'ours');
hang_worker('files', database => 'ours');
is( sql($node, q{
		SELECT w.kind, w.activity, w.store, a.xact_start, a.backend_xmin, a.wait_event_type
		FROM reclaim.workers w JOIN pg_stat_activity a USING (pid)}, database => 'ours'),
	'worker|purging|files|||Extension',
	'the worker is seen to wait, with no transaction open');
succeeds('DROP DATABASE another', 'another database can be dropped');
succeeds('DROP DATABASE ours', 'so can its own');

my $folder = hang_worker('files');
succeeds('DROP EXTENSION pg_reclaim', 'so can the extension');
sql($node, 'CREATE EXTENSION pg_reclaim');
set_faults();
wait_for_files($folder);

$folder = hang_worker('stuck');
my $caller = session($node);
$caller->start('CALL reclaim_purge()');
wait_for_sql($node, q{SELECT count(*) FROM reclaim.workers WHERE activity = 'purging'}, 2);
sql($node, 'SELECT pg_cancel_backend(' . $caller->pid . ')');
like(($caller->reply)[1], qr/57014/, 'a CALL that waits for the worker can be cancelled');
$caller->quit;

$node->stop('fast');
$node->append_conf('postgresql.conf', 'pg_reclaim.enabled = off');
$node->start;
is(scalar list_files($folder), 2, 'a fast shutdown does not wait for the unlink');

set_faults([ unlink => 'hang', $folder ]);
$caller = session($node);
$caller->start('CALL reclaim_purge()');
wait_for_call($folder, 'unlink');
sql($node, 'SELECT pg_cancel_backend(' . $caller->pid . ')');
like(($caller->reply)[1], qr/57014/, 'a CALL can be cancelled inside an unlink');
like($caller->messages('CALL reclaim_purge()'),
	qr/has still not returned/, '... its session does not wait there again');
my $other = session($node);
like(
	$other->messages('CALL reclaim_purge()'),
	qr/another process has locked/,
	'... and nobody finishes a key that the old unlink may yet hit');
$other->quit;
set_faults();
wait_until(sub { $caller->messages('CALL reclaim_purge()') =~ /failures: 0/ });
is(scalar list_files($folder), 0, '... until that has returned');

# The purge remembers where it marked each row.
$folder = make_journal($node, 'moved');
make_garbage($node, 'moved', $folder, [ 1 .. 200 ]);
set_faults([ unlink => 'hang', $folder ]);
$caller->start('CALL reclaim_run()');
wait_for_call($folder, 'unlink');
succeeds('VACUUM FULL reclaim.object', 'our tables can be rewritten meanwhile');
set_faults();
$caller->reply;
is( sql($node, q{SELECT count(DISTINCT key), count(*) FROM reclaim.history
	             WHERE store = 'moved' AND outcome = 'deleted'}),
	'200|200', '... and each row is found again');
$caller->quit;

$node->append_conf('postgresql.conf',
	"pg_reclaim.enabled = on\npg_reclaim.io_timeout = '500ms'");
$node->reload;
$folder = hang_worker('slow');
my $good = make_journal($node, 'good');
make_garbage($node, 'good', $good, ['1.log']);
ok(wait_for_files($good), 'io_timeout frees the worker for other stores');
like(sql($node, q{SELECT last_error FROM reclaim.status WHERE store = 'slow'}),
	qr/is not responding/, '... and is shown');
set_faults();
ok(wait_for_files($folder), '... and the store drains when it answers again');

done_testing();
