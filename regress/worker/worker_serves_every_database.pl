# The launcher gives every database its turn, and makes way for users.
use strict;
use warnings;

use ReclaimTest;
use ReclaimTest::Garbage;
use Test::More;

# With this timer, only a commit can be what starts or wakes a worker.
my $node = start_node(
	'main',
	preload => 1,
	settings => { 'pg_reclaim.naptime' => '1h', 'pg_reclaim.max_workers' => 2 });
my $WORKERS =
  q{SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'pg_reclaim worker'};
my %folder = (postgres => make_journal($node, 'files'));

sub litter
{
	my ($database, $key) = @_;

	return make_garbage($node, 'files', $folder{$database}, [$key],
		database => $database);
}

sub configure
{
	$node->append_conf('postgresql.conf', shift);
	return $node->reload;
}

wait_for_sql($node, q{SELECT activity = 'idle' FROM reclaim.workers});
litter('postgres', '1.log');
ok(wait_for_files($folder{postgres}), 'a commit wakes the worker');

for my $database (qw(one two three))
{
	sql($node, "CREATE DATABASE $database");
	sql($node, 'CREATE EXTENSION pg_reclaim', database => $database);
	$folder{$database} = make_journal($node, 'files', database => $database);
	litter($database, '1.log');
	ok(wait_for_files($folder{$database}), "new database $database is served");
}

litter($_, '2.log') for sort keys %folder;
ok(wait_for_files($folder{$_}), "$_ gets its turn at two workers")
  for sort keys %folder;
ok(wait_for_sql($node, "SELECT ($WORKERS) <= 2"), 'no more than those stay');

litter('one', '3.log');
wait_for_files($folder{one});
is($node->psql('postgres', 'CREATE DATABASE copy TEMPLATE one'),
	0, 'a database with a worker can be a template');
litter('one', '4.log');
ok(wait_for_files($folder{one}), '... and is served afterwards');

configure('pg_reclaim.enabled = off');
ok(wait_for_sql($node, $WORKERS, 0), 'pg_reclaim.enabled = off ends the workers');
litter($_, '5.log') for sort keys %folder;
sql($node, 'SELECT journal_reclaim()');
$node->restart;
is(sql($node, $WORKERS), 0, '... and none starts');
is(scalar(map { list_files($_) } values %folder), 4, '... so nothing is deleted');

configure('pg_reclaim.enabled = on');
ok(wait_for_files($folder{$_}), "turned on again, it serves $_ with no commit")
  for sort keys %folder;

sql($node, q{SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity
			 WHERE backend_type LIKE 'pg_reclaim %'});
litter('two', '6.log');
ok(wait_for_files($folder{two}), 'terminated processes are replaced');

done_testing();
