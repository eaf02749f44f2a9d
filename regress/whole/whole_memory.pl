# The worker's memory does not grow with its passes, while every rule has work.
# PG_RECLAIM_PASSES=100000 is the long run.
use strict;
use warnings;

use PostgreSQL::Test::Utils qw(slurp_file);
use ReclaimTest;
use ReclaimTest::Memory qw(memory_between_passes);
use ReclaimTest::Whole;
use Test::More;

my $PASSES = $ENV{PG_RECLAIM_PASSES} // 400;
my $STAGES = 1 + int $PASSES / 10_000;
my $ROUNDS = 10;    # of work, in each stage

my $node = start_node(
	'main',
	preload => 1,
	settings => {
		'pg_reclaim.enabled' => 'off',
		'pg_reclaim.naptime' => '1ms',
		autovacuum_naptime => '5s',
		log_statement => 'none' });
my $whole = ReclaimTest::Whole->new($node);

$whole->finish($node);
sql($node, q{SELECT reclaim_unpin('files', 'journal/pinned')});
$node->append_conf('postgresql.conf', 'pg_reclaim.enabled = on');
$node->restart;
wait_for_sql($node, 'SELECT count(last_pass) FROM reclaim.workers', 1);
my $user = session($node);
my $pid = $user->query('SELECT pid FROM reclaim.workers');
my $round = 100;

# Each pass looks once at the oldest line of the history.
sub passes
{
	return $user->query(q{SELECT pg_stat_get_numscans('reclaim.deletion_by_time'::regclass)});
}

# Garbage for each rule.  Its files do not exist, which counts as deleted.
sub make_work
{
	my $n = ++$round;
	my $before = $n > 101 ? 'region/' . ($n - 1) : 'region/a';

	return $user->query(<<"SQL");
SET ROLE regress_owner;
SELECT journal_append('journal', 'journal/$n', '{add,delete}', '{0,0}'), journal_seal('journal');
SELECT wal_append('wal', 'wal/$n', 'busy', '{cf}', $n), wal_flushed('wal', 'busy', $n);
SELECT ledger_close(ledger, 9, 10), cursor_ack('topic', 'reader', ledger, 9)
FROM reclaim.ledgers WHERE topic = 'topic' AND state = 'open';
SELECT ledger_create('{local}', 1, 1, 'topic', 'topic/$n');
SELECT gc_expect('collection', '{$n}', '0');
INSERT INTO app.document VALUES (lo_create(0));
DELETE FROM app.document WHERE body <> 900003;
SELECT region_compacted('keyspace', 'a', 'cf', '{$before}', 'region/$n', 10);
RESET ROLE
SQL
}

sub work_for
{
	my ($passes, $rounds) = @_;
	my $start = passes();

	for my $done (1 .. $rounds)
	{
		make_work();
		wait_until(sub { passes() >= $start + $passes * $done / $rounds }, 'passes');
	}
	wait_for_sql($node, q{SELECT count(*) FROM reclaim.objects WHERE state <> 'live'}, 0);
	return;
}

# Bytes in use in all its contexts between two passes, and its private kilobytes
sub memory
{
	my $log = memory_between_passes($node, $user, $pid);

	return $log =~ /Grand total: .*; (\d+) used/,
	  -e "/proc/$pid/status" ? slurp_file("/proc/$pid/status") =~ /RssAnon:\s*(\d+)/ : 0;
}

# Plans and catalog caches fill first.
work_for(100, 10);
my ($start, $before) = (passes(), memory());
my $after;
for (1 .. $STAGES)
{
	work_for($PASSES / $STAGES, $ROUNDS);
	($after, my $resident) = memory();
	note passes() - $start, " passes: $after bytes in use, from $before; $resident kB resident";
}
cmp_ok($user->query('SELECT sum(freed_objects) FROM reclaim.status'),
	'>', 5 * $ROUNDS * $STAGES, 'the rules had work');
cmp_ok($after - $before, '<', 64 * 1024, "$PASSES passes do not grow the worker's contexts");
is($user->query('SELECT pid FROM reclaim.workers'), $pid, 'one worker made them all');
$user->quit;

done_testing();
