# A crash at any point of a purge leaks nothing, and brings no record back.
use strict;
use warnings;

use PostgreSQL::Test::Utils qw(slurp_file);
use ReclaimTest;
use ReclaimTest::Faults;
use ReclaimTest::Garbage;
use Test::More;

load_faults();
my $node = start_node(
	'main',
	preload => 1,
	settings => {
		'pg_reclaim.enabled' => 'off',
		autovacuum => 'off',
		restart_after_crash => 'on',
		synchronous_commit => 'off' });

sub starts
{
	return scalar(() = slurp_file($node->logfile) =~ /is ready to accept/g);
}

# Runs something that crashes the server, and waits for the recovery.
sub crash
{
	my $cause = shift;
	my $before = starts();

	$cause->();
	return wait_until(sub { starts() > $before }, 'a crash and a restart');
}

# The live records, as a reader of make_chain()'s files would find them.
sub replay
{
	my $folder = shift;
	my %live;

	for my $n (map { /(\d+)/ } list_files($folder))
	{
		$live{$n} = 1;
		delete $live{ $n - 1 };
	}
	return join ',', sort keys %live;
}

sub objects
{
	my $store = shift;

	return sql($node,
		"SELECT string_agg(key || ' ' || state, ', ' ORDER BY key)
		 FROM reclaim.objects WHERE store = '$store'");
}

my @segments = map { "$_.log" } 1 .. 4;

for my $moment (qw(before after))
{
	for my $n (1 .. 3)
	{
		my $store = "${moment}_$n";
		my $folder = make_journal($node, $store);
		my $gone = $moment eq 'after' ? $n : $n - 1;

		make_chain($node, $store, $folder, \@segments);
		set_faults([ unlink => "kill_$moment", "$folder/$n.log" ]);
		crash(sub { $node->psql('postgres', 'CALL reclaim_run()') });
		is_deeply(
			[ list_files($folder) ],
			[ @segments[ $gone .. 3 ] ],
			"killed $moment unlink $n");
		is(replay($folder), '4', '... a replay finds only the live record');
		like(objects($store), qr/$n\.log deleting/, '... the record is still there');

		set_faults();
		run_now($node);
		is(join(' ', list_files($folder), '/', objects($store)),
			'4.log / 4.log live', '... the next run removes files and records');
		is( sql($node,
				"SELECT string_agg(key, ' ' ORDER BY key)
				 FROM reclaim.history WHERE store = '$store'"),
			'1.log 2.log 3.log',
			'... and each is in the history once');
		is_deeply(
			[ (file_calls($folder, qw(unlink sync)))[0] ],
			['sync .'],
			'... having first synced what the crash left unsynced')
		  if $moment eq 'after';
	}
}

# With the WAL writer stopped, only the purge itself can flush its mark.
my $folder = make_journal($node, 'flush');
make_garbage($node, 'flush', $folder, ['1.log']);
sql($node, 'SELECT journal_reclaim(); CHECKPOINT');
my $writer = sql($node,
	q{SELECT pid FROM pg_stat_activity WHERE backend_type = 'walwriter'});
my $caller = session($node);
set_faults([ unlink => 'hang', $folder ]);
kill 'STOP', $writer;
$caller->start('CALL reclaim_purge()');
wait_for_call($folder, 'unlink');
crash(sub { kill 'KILL', $writer });
$caller->reply;
$caller->quit;
is(objects('flush'), '1.log deleting',
	'the mark is on disk before the unlink, with synchronous_commit off');

set_faults([ unlink => 'kill_after', $folder ]);
crash(
	sub {
		$node->append_conf('postgresql.conf', 'pg_reclaim.enabled = on');
		$node->reload;
	});
ok( wait_for_sql(
		$node, q{SELECT outcome FROM reclaim.history WHERE store = 'flush'},
		'missing'),
	'a worker that was killed is replaced, and its work finished');

done_testing();
