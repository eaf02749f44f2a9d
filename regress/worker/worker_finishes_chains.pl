# A worker whose turn ends in the middle of a chain comes straight back to it.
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
	settings => { 'pg_reclaim.naptime' => '1h' });
my $folder = make_journal($node, 'chain');

# Hold up the first link for longer than a turn, which is two seconds.
set_faults([ unlink => 'hang', $folder ]);
make_chain($node, 'chain', $folder, [qw(1.log 2.log 3.log live.log)]);
wait_for_call($folder, 'unlink');
sql($node, 'SELECT pg_sleep(2.1)');
set_faults();

wait_for_sql($node, 'SELECT count(*) FROM reclaim.history', 3);
is_deeply([ list_files($folder) ], ['live.log'], 'the rest goes without a nap');

done_testing();
