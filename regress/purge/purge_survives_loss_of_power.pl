# The power goes during a purge, or just after it, and what the store had not
# synced comes back undone.
use strict;
use warnings;

use IPC::Run                ();
use PostgreSQL::Test::Utils qw(slurp_file);
use ReclaimTest;
use ReclaimTest::Faults;
use Test::More;

load_faults();
my $node = start_node('main', settings => { 'pg_reclaim.enabled' => 'off' });
my $folder = make_store($node, 'files');

write_files($folder, 'needed');
sql($node, q{SELECT journal_create('j', 'files'), journal_report('j', 'needed', 1)});

# Returns how much was undone.  The purge stops after the call, if one is given.
sub purge_and_lose_power
{
	my ($key, $call, $has_happened) = @_;

	write_files($folder, $key);
	sql($node, "SELECT journal_report('j', '$key', 0); SELECT journal_reclaim()");
	set_faults(($call ? [ $call, 'keep_and_hang', $folder ] : ()), map { [ $_, 'keep', $folder ] } qw(unlink rename));
	my $purge = IPC::Run::start([ 'psql', '-XAtq', '-c', 'CALL reclaim_purge()', $node->connstr('postgres') ], '>&', \my $output);
	wait_until($has_happened);
	$node->stop('immediate');
	$purge->finish;
	my $undone = undo_unsynced();
	set_faults();
	$node->start;
	return $undone;
}

sub is_whole
{
	my $name = shift;

	sql($node, 'CALL reclaim_run()');
	is(join(' ', list_files($folder)), 'needed', "$name: the next pass leaves only what is needed");
	return is(sql($node, 'SELECT failures, suspension FROM reclaim.status'), '0|', "$name: the status is clean");
}

my $marker = slurp_file("$folder/.pg_reclaim");
is(purge_and_lose_power('a', 'rename', sub { slurp_file("$folder/.pg_reclaim") ne $marker }), 1, 'a new marker is undone');
is(slurp_file("$folder/.pg_reclaim"), $marker, 'the old one is back');
is_whole('after the marker');

is(purge_and_lose_power('b', 'unlink', sub { !-e "$folder/b" }), 1, 'an unlink is undone');
ok(-e "$folder/b", 'the file is back');
is_whole('after the unlink');

is(purge_and_lose_power('old/c', undef, sub { sql($node, q{SELECT count(*) FROM reclaim.history WHERE key = 'old/c'}) }),
	0, 'nothing is left to undo of what the history has');
is_whole('after the purge');

done_testing();
