# The manual's key-value log keeps every acknowledged write, and brings no
# deleted key back, whenever it or the server is killed.
use strict;
use warnings;

use IPC::Run ();
use PostgreSQL::Test::Utils qw(append_to_file run_command);
use ReclaimTest;
use Test::More;

my ($include) = run_command([qw(pg_config --includedir)]);
my ($lib) = run_command([qw(pg_config --libdir)]);
my $program = compile_c('docs/guides/kvlog.c', '-Werror', "-I$include", "-L$lib", "-Wl,-rpath,$lib", '-lpq');
my $node = start_node('main', preload => 1);
my $folder = make_store($node, 'files');
my %model;

sql($node, q{SELECT journal_create('kv', 'files')});
srand 1;

sub start_log
{
	my @commands = @_;
	my $log = { commands => \@commands, in => join('', map { "$_\n" } @commands), out => '', err => '' };

	$log->{run} = IPC::Run::start([ $program, $node->connstr('postgres'), 'kv', $folder ],
		(map { \$log->{$_} } qw(in out err)), IPC::Run::timeout($PostgreSQL::Test::Utils::timeout_default));
	return $log;
}

sub acknowledged { return scalar(() = shift->{out} =~ /^ok$/mg) }

sub model_obeys
{
	my @commands = @_;

	for (@commands)
	{
		my ($op, $key, $value) = split;
		$op eq 'put' ? $model{$key} = $value : delete $model{$key};
	}
	return join '', (map { "$_ $model{$_}\n" } sort { $a <=> $b } keys %model), "ok\n";
}

sub listing
{
	my ($out, $err);

	IPC::Run::run([ $program, $node->connstr('postgres'), 'kv', $folder ], \"list\n", \$out, \$err,
		IPC::Run::timeout($PostgreSQL::Test::Utils::timeout_default));
	return $out . $err;
}

# The command that was under way may have taken effect, or not.
sub recovers
{
	my ($log, $name) = @_;
	my @commands = @{ $log->{commands} };
	my $expected = model_obeys(splice @commands, 0, acknowledged($log));
	my $found = listing();

	$expected = model_obeys($commands[0]) if $found ne $expected && @commands;
	return is($found, $expected, $name);
}

sub kill_log
{
	my $log = shift;

	$log->{run}->signal('KILL');
	$log->{in} = '';
	$log->{run}->finish;
	return;
}

# A few busy keys, and now and then one that is never touched again
sub random_commands
{
	my $command = sub {
		my $key = rand() < 0.02 ? 100 + int rand 90_000 : int rand 10;
		return rand() < 0.4 ? "delete $key" : "put $key value" . int rand 1e9;
	};
	return map { $command->() } 1 .. shift;
}

sub outputs { return scalar grep { /^out-/ } list_files($folder) }

for my $round (1 .. 8)
{
	my $log = start_log(random_commands(400));
	my $goal = 1 + int rand 160;

	$log->{run}->pump while acknowledged($log) < $goal;
	$node->stop('immediate') if $round == 5;
	kill_log($log);
	$node->start if $round == 5;
	recovers($log, "it recovers in round $round");
}

# The open segment has a record that was never reported, and half of another.
my $open = sql($node, 'SELECT segment FROM reclaim.journal_segments WHERE NOT sealed');
append_to_file("$folder/$open", "put 99 unreported\nput 98 to");
is(listing(), model_obeys('put 99 unreported'), 'a torn record is dropped, and a whole one kept');

# An open journal_reclaim() makes journal_compacted() wait, with its output written.
for my $reported (0, 1)
{
	my $blocker = session($node);
	my $waiting = q{FROM pg_stat_activity WHERE wait_event = 'advisory' AND query LIKE '%journal_compacted%'};

	$blocker->query(q{BEGIN; SELECT journal_reclaim('kv')});
	my $log = start_log(random_commands(2000));
	wait_until(sub { $log->{run}->pump_nb; sql($node, "SELECT count(*) $waiting") }, 'a compaction');
	kill_log($log);
	sql($node, "SELECT pg_terminate_backend(pid, 10000) $waiting") if !$reported;
	$blocker->quit;
	recovers($log, 'it recovers from a compaction that was ' . ($reported ? 'reported' : 'only written'));
	is(sql($node, q{SELECT * FROM reclaim_verify('files', '0')}), '', 'and leaves nothing behind');
}

sql($node, 'CALL reclaim_run()');
cmp_ok(outputs(), '>', 0, 'it has compacted');
cmp_ok(scalar list_files($folder), '<', 20, 'and few of its segments are left');
cmp_ok(sql($node, 'SELECT count(*) FROM reclaim.history'), '>', 30, 'of the many that it wrote');
is(listing(), model_obeys(), 'they hold every key');

# The worker says when a compaction is due.
my $listener = session($node);
$listener->query('LISTEN pg_reclaim_compaction');
sql($node, <<'SQL');
SELECT journal_create('stuck', 'files');
SELECT journal_add('stuck', 's0', -1), journal_add('stuck', 's0', 0);
SELECT journal_append('stuck', 's' || n, '{delete,add}', ARRAY[n - 1, n]) FROM generate_series(1, 12) n;
SQL
ok(wait_until(sub { $listener->query('SELECT') =~ /"pg_reclaim_compaction" with payload "stuck"/ }, 'a notification'),
	'the worker names a journal that is due');
$listener->quit;

done_testing();
