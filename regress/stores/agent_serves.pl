# pg_reclaim_agent as a daemon: woken, reconnecting, killed, paused, and in numbers.
use strict;
use warnings;

use IPC::Run ();
use PostgreSQL::Test::Utils qw(slurp_file);
use ReclaimTest;
use ReclaimTest::Faults;
use ReclaimTest::Garbage;
use Test::More;

load_faults();
my $node = start_node('main', settings => { 'pg_reclaim.enabled' => 'off' });
my $folder = make_folder();
my $logs = make_folder();
my @agent = ('pg_reclaim_agent', '-d', $node->connstr('postgres'), 'nas', $folder);
my @started;
END { local $? = $?; $_->{process}->kill_kill(grace => 1) for @started }

sql($node,
	q{SELECT reclaim_store_create('nas', 'external', grace => '0'), journal_create('nas_journal', 'nas')});

sub run_agent { my @options = @_; return IPC::Run::run([ @agent, @options ], '2>', \my $ignored) }

# It never looks for work by itself, so only a notification can wake it.
sub start_agent
{
	my @options = @_;
	my $log = "$logs/" . @started;
	my $process = IPC::Run::start([ @agent, '--interval=86400', @options ], '2>', $log);

	push @started, { process => $process, log => $log };
	wait_until(sub { slurp_file($log) =~ /serving store/ }, 'the agent to start');
	return $started[-1];
}

sub stop_agent
{
	my ($agent, $signal) = @_;

	$agent->{process}->signal($signal);
	return $agent->{process}->finish;
}

sub release
{
	my @keys = @_;

	make_garbage($node, 'nas', $folder, \@keys);
	return run_now($node);
}

sub all_is_done
{
	return wait_for_files($folder) && wait_for_sql($node, 'SELECT count(*) FROM reclaim.objects', 0);
}

run_agent('--init') or die 'could not mark the folder';
my $agent = start_agent();
release('1');
ok(all_is_done(), 'a sleeping agent is woken by the purge');
$node->restart;
release('2');
ok(all_is_done(), 'it reconnects after a restart');

rename $folder, "$folder.unmounted" and mkdir $folder or die "cannot swap the folder: $!";
make_garbage($node, 'nas', "$folder.unmounted", ['3']);
run_now($node);
wait_until(sub { slurp_file($agent->{log}) =~ /has no marker/ }, 'a complaint');
is(sql($node, 'SELECT state FROM reclaim.handovers'), 'ready', 'on a lost mount nothing counts as deleted');
rename "$folder.unmounted", $folder or die "cannot swap the folder: $!";
ok(all_is_done(), '... and it goes on when the mount is back');
ok(stop_agent($agent, 'TERM'), 'SIGTERM ends it with success');

for my $moment (qw(before after))
{
	release(map { "$moment$_" } 1 .. 3);
	set_faults([ unlink => "kill_$moment", "$folder/${moment}2" ]);
	run_agent('--once');
	is(sql($node, 'SELECT objects FROM reclaim.claims'), 3, "an agent is killed $moment an unlink");
	set_faults();
	run_agent('--once');
	is(list_files($folder) . sql($node, 'SELECT count(*) FROM reclaim.objects'),
		'00', '... and the next takes its claim back, and finishes');
}

# Only the paused agent's unlink hangs.
$agent = start_agent('--lease=1');
set_faults([ unlink => 'hang', $folder ]);
release('paused');
wait_for_call($folder, 'unlink');
wait_for_sql($node, 'SELECT state FROM reclaim.handovers', 'ready');
{
	delete local $ENV{LD_PRELOAD};
	run_agent('--once');
}
is(sql($node, 'SELECT state, cardinality(claims) FROM reclaim.handovers'),
	'gone|1', "a paused agent's claim is not revoked, and keeps the key from reuse");
set_faults();
ok(all_is_done(), '... until it confirms');
stop_agent($agent, 'INT');

my @several = map { start_agent('--batch=7') } 1 .. 3;
release(map { "many/$_" } 1 .. 300);
ok(all_is_done(), 'several agents share the work');
is(sql($node, q{SELECT outcome, count(*) FROM reclaim.history WHERE key LIKE 'many/%' GROUP BY 1}),
	'deleted|300', '... and each file is deleted once');

my @chain = map { "link$_" } 1 .. 40;
set_faults();
make_chain($node, 'nas', $folder, [ @chain, 'live' ]);
run_now($node);
wait_for_files($folder, 'live');
is_deeply([ file_calls($folder, 'unlink') ], [ map { "unlink $_" } @chain ], '... and a chain in order');
stop_agent($_, 'TERM') for @several;

done_testing();
