# Writers at every isolation level lose keys and name them again on two nodes
# with the kit, while the network is cut and stalled, and servers are killed.
# In the end the files are those in use.
use strict;
use warnings;

use ReclaimTest;
use ReclaimTest::Managed qw(start_managed app_session kit_database relayed_server_sql);
use ReclaimTest::Relay;
use Test::More;

my $SEED = $ENV{SEED} // 9;
my $ROUNDS = $ENV{FAULTS} // 6;
my $KEYS = 40 * $ROUNDS;
my @LEVELS = ('READ COMMITTED', 'REPEATABLE READ', 'SERIALIZABLE');
srand $SEED;

my $hub = start_node('hub', preload => 1,
	settings => { 'pg_reclaim.naptime' => '10ms', 'pg_reclaim.io_timeout' => '500ms', 'pg_reclaim.max_retry_delay' => '20ms' });
my $managed = start_managed('managed');
my @databases = qw(east west);
my @relays = map { ReclaimTest::Relay->start($managed) } @databases;
my @sessions = map { kit_database($managed, $_) } @databases;
my $folder = make_store($hub, 'files', options => '{"wait_for_snapshots": false}');
my %home = map { $_ => $_ % 2 } 1 .. $KEYS;    # the node whose row names each key
my (@lost, %count);

write_files($folder, 1 .. $KEYS);
$sessions[$_]->query("INSERT INTO doc SELECT k FROM generate_series(1, $KEYS) k WHERE k % 2 = $_") for 0, 1;
sql($hub, join '', q{SELECT gc_create('c', 'files');},
	map { relayed_server_sql($databases[$_], $relays[$_]) . "SELECT gc_node_add('c', '$databases[$_]');" } 0, 1);

sub pick { my @choices = @_; return $choices[ rand @choices ] }

sub lose
{
	my $key = pick(sort keys %home) // return;

	$sessions[ delete $home{$key} ]->query("DELETE FROM doc WHERE file = '$key'");
	return push @lost, $key;
}

# This races the collector, with a snapshot from before the fence, and may be refused.
sub revive
{
	my ($n, $level) = (pick(0, 1), pick(@LEVELS));
	my $key = splice(@lost, -1 - rand(@lost < 3 ? @lost : 3), @lost > 0) // return;
	my ($before, $after) = (rand 0.06, rand 0.02);
	my $messages = $sessions[$n]->messages(
		"BEGIN ISOLATION LEVEL $level; SELECT pg_sleep($before); INSERT INTO doc VALUES ('$key'); SELECT pg_sleep($after); COMMIT");

	return $count{refused}++ if $messages =~ /^\S* ?ERROR:  23503/;
	BAIL_OUT($messages) if $messages;
	$home{$key} = $n;
	return $count{revived}++;
}

sub work
{
	my $steps = shift;

	pick(\&lose, \&lose, \&lose, \&revive, \&revive)->() for 1 .. $steps;
	return;
}

sub break_network
{
	my $how = shift;
	my $relay = pick(@relays);

	$relay->$how;
	work(10);
	wait_for_sql($hub, 'SELECT failures > 0 FROM reclaim.status');
	return $relay->mend;
}

my @faults = (
	sub { break_network('cut') },
	sub { break_network('stall') },
	sub { $hub->stop('immediate'); work(10); $hub->start },
	sub { $managed->stop('immediate'); $managed->start; @sessions = map { app_session($managed, $_) } @databases });

for my $round (1 .. $ROUNDS)
{
	my $deleted = sql($hub, 'SELECT count(*) FROM reclaim.history');

	# Strike while the collector is known to be at work.
	lose();
	wait_for_sql($hub, "SELECT count(*) > $deleted FROM reclaim.history");
	work(30);
	$faults[ ($round - 1) % @faults ]->();
}

wait_for_sql($hub, 'SELECT failures = 0 FROM reclaim.status');
note join ', ', map { "$_ $count{$_}" } sort keys %count;
my %exists = map { $_ => 1 } list_files($folder);
is(join(' ', grep { !$exists{$_} } sort keys %home), '', "no row names a missing object (seed $SEED)");
ok(wait_for_files($folder, keys %home), 'no garbage is left');
cmp_ok($count{revived} * $count{refused}, '>', 0, 'lost keys came back, and others came too late');
ok(wait_for_sql($managed, q{SELECT NOT EXISTS (SELECT FROM reclaim.gc_fence WHERE state <> 'deleted')}, 't', database => $_),
	"no fence is left on $_") for @databases;

done_testing();
