# A file goes only once the removal of those that it must outlive is durable.
use strict;
use warnings;

use ReclaimTest;
use ReclaimTest::Faults;
use ReclaimTest::Garbage;
use Test::More;

load_faults();
my $node = start_node('main', settings => { 'pg_reclaim.enabled' => 'off' });

sub removals
{
	return join ', ', file_calls(shift, qw(unlink sync));
}

my $folder = make_journal($node, 'chain');
make_chain($node, 'chain', $folder, [qw(z.log old/y.log x.log live.log)]);
set_faults();
run_now($node);
is( removals($folder),
	'unlink z.log, sync ., unlink old/y.log, sync old, unlink x.log, sync .',
	'a chain is synced link by link');

$folder = make_journal($node, 'loose');
make_garbage($node, 'loose', $folder, [qw(1.log 2.log 3.log)]);
set_faults();
run_now($node);
is( removals($folder),
	'unlink 1.log, unlink 2.log, unlink 3.log, sync .',
	'files in no order share one sync');

for my $call (qw(unlink sync))
{
	$folder = make_journal($node, $call);
	make_chain($node, $call, $folder, [qw(1.log bad/2.log 3.log 4.log live.log)]);
	make_garbage($node, $call, $folder, ['other.log']);
	set_faults([ $call => 'EIO', "$folder/bad" ]);
	is(run_now($node), '2|20|1', "the $call of one link fails");
	is_deeply(
		[ grep { !/^bad/ } list_files($folder) ],
		[qw(3.log 4.log live.log)],
		'... which holds its followers and nothing else');
	is( sql($node,
			"SELECT key, hold FROM reclaim_explain('$call')
			 WHERE hold IN ('error', 'order') ORDER BY key"),
		"3.log|order\n4.log|order\nbad/2.log|error",
		'... as explain says');

	run_now($node);
	ok(-e "$folder/3.log", '... through a retry that fails too');
	set_faults();
	run_now($node);
	is_deeply([ list_files($folder) ], ['live.log'], '... until it heals');
}

$folder = make_journal($node, 'full');
make_chain($node, 'full', $folder, [qw(1.log 2.log live.log)]);
my $empty = make_folder();
set_faults(map { ([ $_ => 'ENOSPC', $folder ], [ $_ => 'ENOSPC', $empty ]) }
	  qw(create write));
sql_fails($node, "SELECT reclaim_store_create('new', 'directory', '$empty')",
	'53100', qr/No space left/, 'a full volume takes no new store');
is(run_now($node), '2|20|0', 'but it does not stop deletion');
is_deeply([ file_calls($folder, qw(create write)) ],
	[], '... which tries to write only the marker');

done_testing();
