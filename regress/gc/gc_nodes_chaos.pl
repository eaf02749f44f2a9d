# References move between three servers, under sessions, while nodes and the
# coordinator are killed and frozen.  In the end the files are those in use.
use strict;
use warnings;

use ReclaimTest;
use ReclaimTest::Nodes qw(share_sql server_sql freeze thaw);
use Test::More;

my $SEED = $ENV{SEED} // 9;
my $KEYS = 120;
srand $SEED;

my %settings = (
	'pg_reclaim.naptime' => '10ms',
	'pg_reclaim.io_timeout' => '500ms',
	'pg_reclaim.max_retry_delay' => '20ms');
my @nodes = map { start_node($_, preload => 1, settings => \%settings) } qw(hub east west);
my $folder = make_store($nodes[0], 'files', options => '{"wait_for_snapshots": false}');
my @sessions = map { session($_) } @nodes;
my %home = map { $_ => $_ % 3 } 1 .. $KEYS;    # the node whose row names each key
my (@lost, @stalled, %count);

write_files($folder, 1 .. $KEYS);
for my $n (0 .. 2)
{
	$sessions[$n]->query(share_sql($n ? undef : 'files')
		  . "INSERT INTO doc SELECT k FROM generate_series(1, $KEYS) k WHERE k % 3 = $n");
}
$sessions[0]->query(join '', map { server_sql($_->name, $_) . "SELECT gc_node_add('c', '${\ $_->name}');" } @nodes[ 1, 2 ]);

sub pick { my @choices = @_; return $choices[ rand @choices ] }

# A node that has marked a key refuses it, until it hears that another node
# rescued it.  Returns false for that refusal, and allows no other.
sub accepts
{
	my ($n, $sql) = @_;
	my $messages = $sessions[$n]->messages($sql);

	BAIL_OUT($messages) if $messages && $messages !~ /23503.*It is being deleted/s;
	return !$messages;
}

# Between the two rows, only the session holds the key.
sub move
{
	my @up = @_;
	my $key = pick(grep { my $n = $home{$_}; grep { $_ == $n } @up } sort keys %home) // return;
	my $session = $sessions[ pick(@up) ]->query(q{SELECT gc_session_open('c')});

	if (accepts(pick(@up), "SELECT gc_session_hold($session, '{$key}')"))
	{
		my $to = pick(@up);

		$sessions[ delete $home{$key} ]->query("DELETE FROM doc WHERE file = '$key'");
		return push @stalled, [ $to, $key, $session ]
		  if !accepts($to, "INSERT INTO doc VALUES ('$key')");
		$home{$key} = $to;
		$count{moved}++;
	}
	return $sessions[ pick(@up) ]->query("SELECT gc_session_close($session)");
}

# With every server up, a key that a session held must be accepted in the end.
sub finish_stalled_moves
{
	for my $move (splice @stalled)
	{
		my ($to, $key, $session) = @$move;

		wait_until(sub { accepts($to, "INSERT INTO doc VALUES ('$key')") }, "key $key to be accepted");
		$home{$key} = $to;
		$sessions[$to]->query("SELECT gc_session_close($session)");
		$count{stalled}++;
	}
	return;
}

sub lose
{
	my @up = @_;
	my $key = pick(grep { my $n = $home{$_}; grep { $_ == $n } @up } sort keys %home) // return;

	$sessions[ delete $home{$key} ]->query("DELETE FROM doc WHERE file = '$key'");
	return push @lost, $key;
}

# This races the collector, and may be refused.
sub revive
{
	my @up = @_;
	my $n = pick(@up);
	my $key = splice(@lost, -1 - rand(@lost < 6 ? @lost : 6), @lost > 0) // return;
	my $messages = $sessions[$n]->messages("BEGIN; INSERT INTO doc VALUES ('$key'); SELECT pg_sleep(0.01); COMMIT");

	return $count{refused}++ if $messages =~ /23503/;
	BAIL_OUT($messages) if $messages;
	$home{$key} = $n;
	return $count{revived}++;
}

sub work
{
	my ($steps, @up) = @_;

	pick(\&move, \&lose, \&lose, \&revive)->(@up) for 1 .. $steps;
	return;
}

for my $round (0 .. 5)
{
	my $victim = $round % 3;
	my $node = $nodes[$victim];
	my @others = grep { $_ != $victim } 0 .. 2;
	my $deleted = sql($nodes[0], 'SELECT count(*) FROM reclaim.history');

	# Strike while the collector is known to be at work.
	work(12, 0 .. 2);
	$sessions[0]->messages(q{CALL gc_stop_the_universe('c', '1 s')}) if $round % 2;
	work(6, 0 .. 2);
	lose(0 .. 2);
	wait_for_sql($nodes[0], "SELECT count(*) > $deleted FROM reclaim.history");
	work(8, 0 .. 2);
	if ($round < 3)
	{
		$node->stop('immediate');
		work(10, @others);
		$node->start;
		$sessions[$victim] = session($node);
	}
	else
	{
		freeze($node);
		work(10, @others);
		wait_for_sql($nodes[0], q{SELECT count(*) > 0 FROM reclaim.failure}) if $victim != 0;
		thaw($node);
	}
	finish_stalled_moves();
}

note join ', ', map { "$_ $count{$_}" } sort keys %count;
my %exists = map { $_ => 1 } list_files($folder);
is(join(' ', grep { !$exists{$_} } sort keys %home), '', "no row names a missing object (seed $SEED)");
ok(wait_for_files($folder, keys %home), 'no garbage is left');
cmp_ok($count{moved} * $count{revived}, '>', 0, 'references moved, and lost ones came back');
ok(wait_for_sql($_, q{SELECT NOT EXISTS (SELECT FROM reclaim.gc_fence WHERE state <> 'deleted')
    AND NOT EXISTS (TABLE reclaim.sessions)}), 'no fence or session is left on ' . $_->name)
  for @nodes;

done_testing();
