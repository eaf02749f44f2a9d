# With every rule in mid-flight, a database goes on to the same end whether it
# is left alone, dumped and restored, or upgraded.  PG_RECLAIM_UPGRADE_TO names
# the programs of another installation that has the extension, to upgrade to.
use strict;
use warnings;

use File::Basename          qw(dirname);
use PostgreSQL::Test::Utils qw(run_log);
use ReclaimTest;
use ReclaimTest::Garage;
use ReclaimTest::Garbage qw(run_now);
use ReclaimTest::Whole;
use Test::More;

need_program('garage');
my $s3 = ReclaimTest::Garage->start;
my %quiet = (settings => { 'pg_reclaim.enabled' => 'off', log_statement => 'none' });
my $OBJECTS = q{SELECT store, key, state, bytes, condemned_at FROM reclaim.objects ORDER BY 1, 2};
my $old = start_node('old', %quiet);
my $new = start_node('new', %quiet, extension => 0);

# The old cluster's xids are far in the new one's future.
sql($old, 'DO $$ BEGIN FOR i IN 1..3000 LOOP PERFORM txid_current(); COMMIT; END LOOP; END $$');

sub run_or_die
{
	my @command = @_;
	return run_log(\@command) || die "failed: @command";
}

sub empty
{
	my $node = shift;

	return sql($node,
		'DROP DATABASE postgres; CREATE DATABASE postgres; DROP ROLE IF EXISTS regress_owner',
		database => 'template1');
}

my $whole = ReclaimTest::Whole->new($old, $s3);
is( sql($old, q{SELECT string_agg(DISTINCT dataset, ' '), state FROM reclaim.objects
                WHERE state <> 'live' GROUP BY state ORDER BY state}),
	"bookie bucket collection documents events journal keyspace postgres_wal topic wal|condemned\n"
	  . 'collection journal remote|deleting',
	'every rule has objects on their way out');
is(sql($old, 'SELECT count(*) FROM reclaim.merges WHERE outcome IS NULL AND step IS NOT NULL'),
	2, '... and two merges are half done');
$whole->finish_ok($old, 'the original');

my %restore_by = (
	plain => [ ['-Fp'], [qw(psql -Xq -v ON_ERROR_STOP=1 -f)] ],
	custom => [ ['-Fc'], [qw(pg_restore -e -1)] ],
	parallel => [ [qw(-Fd -j4)], [qw(pg_restore -e -j4)] ]);

for my $way (sort keys %restore_by)
{
	my ($format, $restore) = @{ $restore_by{$way} };
	my ($program, @options) = @$restore;
	my $dump = make_folder() . '/dump';

	empty($_) for $old, $new;
	sql($old, 'CREATE EXTENSION pg_reclaim');
	$whole = ReclaimTest::Whole->new($old, $s3);
	my $files = $whole->files;

	sql($new, 'CREATE ROLE regress_owner');
	run_or_die('pg_dump', @$format, '-f', $dump, $old->connstr('postgres'));
	run_or_die($program, '-d', $new->connstr('postgres'), @options, $dump);
	is(run_now($new), '0|0|0', "a $way dump's copy deletes nothing");
	is(sql($new, $OBJECTS), sql($old, $OBJECTS), '... has the objects as they were');
	is_deeply($whole->files, $files, '... and leaves the files');
	is( sql($new, q{BEGIN; SELECT FROM cursor_ack('storeless_topic', 'reader', 5, 9);
	                SELECT FROM topic_reclaim(); SELECT ledger FROM reclaim.ledgers WHERE ledger = 5}),
		5, '... and trims no topic without a store');
	$whole->adopt($new);
	$whole->finish_ok($new, 'once adopted, it');
}

empty($old);
sql($old, 'CREATE EXTENSION pg_reclaim');
$whole = ReclaimTest::Whole->new($old, $s3);
my $objects = sql($old, $OBJECTS);
my $files = $whole->files;

# Some builds of 15 give every column an option that 18 refuses to restore.
sql($old, 'UPDATE pg_attribute SET attoptions = NULL WHERE attoptions IS NOT NULL');
$_->stop for $old, $new;

my $old_programs = dirname(need_program('postgres'));
my $new_programs = $ENV{PG_RECLAIM_UPGRADE_TO} // $old_programs;
my $upgraded = PostgreSQL::Test::Cluster->new('upgraded',
	$ENV{PG_RECLAIM_UPGRADE_TO} ? (install_path => dirname($new_programs)) : ());
$upgraded->init(extra => [
	qw(--no-locale --encoding=UTF8),
	$old->pg_version < 18 && $upgraded->pg_version >= 18 ? '--no-data-checksums' : () ]);
$upgraded->append_conf('postgresql.conf', 'pg_reclaim.enabled = off');
run_or_die(
	'env', '-C', make_folder(), "$new_programs/pg_upgrade", '--no-sync',
	'-b', $old_programs, '-B', $new_programs,
	'-d', $old->data_dir, '-D', $upgraded->data_dir,
	'-s', $upgraded->host, '-p', $old->port, '-P', $upgraded->port);
$upgraded->start;
note sql($upgraded, 'SELECT version()');

is(sql($upgraded, $OBJECTS), $objects, 'pg_upgrade keeps the objects as they were');
is( sql($upgraded, q{SELECT string_agg(store, ' ' ORDER BY store) FROM reclaim.status WHERE suspension IS NULL}),
	'blobs outbox readings', '... and only the stores within the database go on');
run_now($upgraded);
is_deeply($whole->files, $files, '... so the files stay');
sql($upgraded, 'SELECT reclaim_store_adopt(store) FROM reclaim.stores');
$whole->finish_ok($upgraded, 'once adopted, it');

done_testing();
