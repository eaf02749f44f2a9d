# A collection on a real S3 server.
use strict;
use warnings;

use ReclaimTest;
use ReclaimTest::Garage;
use Test::More;

need_program('garage');
my $s3 = ReclaimTest::Garage->start;
my $node = start_node('main', settings => { 'pg_reclaim.enabled' => 'off' });

$s3->put(map { "images/$_" } 'a b', 'c+d', 'kept', 'orphan');
sql($node, $s3->store_sql('images', 'images') . <<'SQL');
;
SELECT gc_create('c', 'images');
CREATE TABLE doc (file text PRIMARY KEY);
SELECT gc_track('c', 'doc', 'file');
INSERT INTO doc VALUES ('a b'), ('c+d'), ('kept');
DELETE FROM doc WHERE file = 'a b';
CALL reclaim_run();
SQL
is_deeply([ $s3->list('images/') ], [qw(c+d kept orphan)], 'the object follows its row');
sql_fails($node, q{INSERT INTO doc VALUES ('a b')}, '23503', qr/has been deleted/, 'and cannot be named again');

is(sql($node, q{SELECT key, bytes FROM gc_sweep_orphans('c', dry_run => false)}), 'orphan|10', 'a sweep finds the orphan');
sql($node, 'CALL reclaim_run()');
is_deeply([ $s3->list('images/') ], [qw(c+d kept)], 'and nothing else goes');

done_testing();
