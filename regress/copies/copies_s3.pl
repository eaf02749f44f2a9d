# Adoption and the marker's counter in a real bucket.
use strict;
use warnings;

use ReclaimTest;
use ReclaimTest::Garage;
use ReclaimTest::Garbage qw(run_now);
use ReclaimTest::S3      qw(garbage_sql);
use Test::More;

need_program('garage');
my $s3 = ReclaimTest::Garage->start;
my $node = start_node('main', settings => { 'pg_reclaim.enabled' => 'off' });
my @copy = (database => 'copy');
my $FORCE = q{SELECT reclaim_store_adopt('files', force => true)};

sql($node, $s3->store_sql('files', 'files/'));
$s3->put(map { "files/$_" } 1 .. 3);
sql($node, garbage_sql('files', '1'));
run_now($node);
like($s3->get('files/.pg_reclaim'), qr/^counter: 1$/m, 'a purge advances the marker');

sql($node, garbage_sql('files', '2'));
sql($node, 'CREATE DATABASE copy TEMPLATE postgres', database => 'template1');
is(run_now($node, @copy), '0|0|0', 'a copy deletes nothing');
sql($node, $FORCE, @copy);
is(run_now($node), '0|0|1', 'once it is adopted, the original stops');
is(run_now($node, @copy), '1|10|0', '... and the copy deletes');

$s3->request('DELETE', 'files/.pg_reclaim');
sql($node, garbage_sql('files', '3'), @copy);
is(run_now($node, @copy), '0|0|1', 'a lost marker stops the purge');
sql($node, $FORCE, @copy);
is(run_now($node, @copy), '1|10|0', '... until it is mended');

my @rerun = (database => 'rerun');
sql($node, 'CREATE DATABASE rerun');
sql($node, 'CREATE EXTENSION pg_reclaim', @rerun);
sql_fails($node, $s3->store_sql('files', 'files/'), '55006', qr/belongs to another store/,
	'the prefix of a database that exists is refused', @rerun);
sql($node, 'DROP DATABASE copy');
like(session($node, @rerun)->messages($s3->store_sql('files', 'files/')), qr/WARNING: .*was dropped/,
	'that of a dropped database is taken over, with a warning');
$s3->put('files/4');
sql($node, garbage_sql('files', '4'), @rerun);
is(run_now($node, @rerun), '1|10|0', '... and works');

done_testing();
