# A collection whose store refuses a delete, changes under the purge, or hangs.
use strict;
use warnings;

use ReclaimTest;
use ReclaimTest::Faults;
use Test::More;

load_faults();
my $node = start_node('main', settings => { 'pg_reclaim.enabled' => 'off', 'pg_reclaim.io_timeout' => '10min' });
my $folder = make_store($node, 'files');
sql($node, q{CREATE TABLE doc (file text); SELECT gc_create('c', 'files'), gc_track('c', 'doc', 'file')});

sub make_garbage
{
	my @keys = @_;

	write_files($folder, @keys);
	sql($node, "INSERT INTO doc VALUES ('$_'); DELETE FROM doc WHERE file = '$_'") for @keys;
	return;
}

make_garbage(qw(doubtful refused));
set_faults([ 'unlink', 'EPERM', "$folder/refused" ], [ 'unlink', 'EIO', "$folder/doubtful" ]);
session($node)->messages('CALL reclaim_run()');
is( sql($node, 'SELECT key, state FROM reclaim.objects ORDER BY key'),
	"doubtful|deleting\nrefused|condemned",
	'only a delete that certainly failed is taken back');
is(sql($node, 'SELECT sum(objects) FROM reclaim.tally'), 1, 'and does not count against the brake');
sql($node, q{INSERT INTO doc VALUES ('refused')});
set_faults();
sql($node, 'CALL reclaim_run()');
is_deeply([ list_files($folder) ], ['refused'], 'a row saves it');

# The first unlink hangs until the second file has been written again.
make_garbage(qw(first second));
set_faults([ 'unlink', 'hang', "$folder/first" ]);
my $purge = session($node);
$purge->start('CALL reclaim_run()');
wait_for_call($folder, 'unlink');
sql($node, q{SELECT reclaim_alter('files', 'grace', '1 hour')});
my $condemned = sql($node, q{SELECT condemned_at FROM reclaim.objects WHERE key = 'second'});
wait_for_sql($node, "SELECT clock_timestamp() > '$condemned'::timestamptz + '20 ms'");
write_files($folder, 'second');
set_faults();
$purge->finish;
is_deeply([ list_files($folder) ], [qw(refused second)], 'bytes that come after the mark stay');
is(sql($node, "SELECT state, condemned_at > '$condemned' FROM reclaim.objects WHERE key = 'second'"),
	'condemned|t', 'with a new grace');

# Without the writer's own limit, this would wait for io_timeout.
sql_fails($node, q{INSERT INTO doc VALUES ('first')}, '23503', qr/has been deleted/, 'a deleted key is refused');
set_faults([ 'open', 'hang', $folder ]);
my $said = $purge->messages(q{INSERT INTO doc VALUES ('first'), ('doubtful')});
set_faults();
is(scalar(() = $said =~ /WARNING.*may not exist again/g), 1, 'a writer warns once of a store that hangs');
is(sql($node, q{SELECT count(*) FROM doc WHERE file IN ('first', 'doubtful')}), 2, 'and goes on');
$purge->quit;

done_testing();
