# A failure is shown, is retried for ever, and delays only what depends on it.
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
		'pg_reclaim.naptime' => '20ms',
		'pg_reclaim.max_retry_delay' => '30ms' });
my $good = make_journal($node, 'good');

sub others_go_on
{
	my $key = shift;

	make_garbage($node, 'good', $good, [$key]);
	return ok(wait_for_files($good), '... while another store goes on');
}

sub recovers
{
	my ($store, $folder) = @_;

	wait_for_files($folder);
	return ok(
		wait_for_sql(
			$node,
			"SELECT condemned_objects, failures, last_error
			 FROM reclaim.status WHERE store = '$store'", '0|0|'),
		'... and once it heals, it drains by itself');
}

sub last_error
{
	my $store = shift;
	return sql($node, "SELECT last_error FROM reclaim.status WHERE store = '$store'");
}

sub wait_for_attempts
{
	my $count = shift;
	return wait_for_sql($node, "SELECT max(attempts) >= $count FROM reclaim.failure");
}

my $folder = make_journal($node, 'files');
sql($node, q{SELECT reclaim_suspend('files')});
make_garbage($node, 'files', $folder, [qw(by_hand plain stuck)]);
unlink "$folder/by_hand";
set_faults([ unlink => 'EPERM', "$folder/stuck" ]);
sql($node, q{SELECT reclaim_resume('files')});
wait_for_sql($node, q{SELECT attempts >= 3 FROM reclaim.objects WHERE key = 'stuck'});
is( sql($node, 'SELECT key, outcome, bytes FROM reclaim.history ORDER BY key'),
	"by_hand|missing|0\nplain|deleted|10",
	'a file that was removed by hand counts as done');
like(last_error('files'), qr/not permitted/, 'one that cannot be deleted is shown');
set_faults();
recovers('files', $folder);

# Doubling a delay so many times would overflow it.
sql($node, q{SELECT reclaim_suspend('files')});
make_garbage($node, 'files', $folder, [qw(1.log 2.log)]);
set_faults([ open => 'EIO', $folder ]);
sql($node, q{SELECT reclaim_resume('files')});
wait_for_attempts(3);
sql($node, 'UPDATE reclaim.failure SET attempts = 1000000');
wait_for_attempts(1000003);
like(last_error('files'), qr{Input/output error}, 'a store fails past any back-off');
others_go_on('1.log');
set_faults();
recovers('files', $folder);

sql($node, q{SELECT reclaim_suspend('files')});
make_garbage($node, 'files', $folder, [qw(3.log 4.log)]);
rename $folder, "$folder.lost" or die "rename: $!";
mkdir $folder or die "mkdir: $!";
sql($node, q{SELECT reclaim_resume('files')});
wait_for_attempts(3);
like(last_error('files'), qr/marker .* is missing/, 'the root is swapped for an empty folder');
is( sql($node, q{SELECT key, state FROM reclaim.objects WHERE store = 'files' ORDER BY key}),
	"3.log|condemned\n4.log|condemned",
	'... nothing counts as deleted, or is past recall');
others_go_on('2.log');
rename "$folder.lost", $folder or die "rename: $!";
recovers('files', $folder);

# The constraint makes the rule fail for one journal of a store.
sql($node, q{
	SELECT journal_create('sound_journal', 'files');
	ALTER TABLE reclaim.object ADD CONSTRAINT broken CHECK (key <> '5.log' OR state = 'live')});
make_garbage($node, 'files', $folder, ['5.log']);
wait_for_attempts(3);
like(
	sql($node, 'SELECT dataset, last_error FROM reclaim.datasets WHERE last_error IS NOT NULL'),
	qr/\Afiles_journal\|.*"broken"/,
	'a failing dataset is shown');
make_garbage($node, 'sound', $folder, ['6.log']);
ok(wait_for_files($folder, '5.log'), '... while another in its store goes on');
sql($node, 'ALTER TABLE reclaim.object DROP CONSTRAINT broken');
recovers('files', $folder);

my $locker = session($node);
$locker->query('BEGIN; LOCK reclaim.deletion IN SHARE MODE');
is( sql($node, 'SET pg_reclaim.history_retention = 0; CALL reclaim_run(NULL, NULL, NULL, NULL)'),
	'0|0|0', 'a lock on the history is no error');
$locker->quit;

$node->append_conf('postgresql.conf', q{pg_reclaim.max_retry_delay = '1h'});
$node->reload;
set_faults([ unlink => 'EIO', $folder ]);
make_garbage($node, 'files', $folder, ['7.log']);
wait_for_sql($node, q{SELECT attempts > 0 FROM reclaim.objects WHERE key = '7.log'});
sql($node, q{UPDATE reclaim.object SET attempts = 20, retry_at = now() WHERE key = '7.log'});
wait_for_sql($node, q{SELECT attempts > 20 FROM reclaim.objects WHERE key = '7.log'});
set_faults();
others_go_on('3.log');
is_deeply([ file_calls($folder, 'unlink') ], [], 'the worker keeps to a long back-off');
is(run_now($node), '1|10|0', 'a CALL does not');

done_testing();
