# A collection over two databases with the kit, one call at a time.
use strict;
use warnings;

use ReclaimTest;
use ReclaimTest::Managed qw(start_managed app_session install_kit kit_database relayed_server_sql);
use ReclaimTest::Relay;
use Test::More;

my $hub = start_node('hub', settings => { 'pg_reclaim.enabled' => 'off' });
my $managed = start_managed('managed');
my %relay = map { $_ => ReclaimTest::Relay->start($managed) } qw(east west);
my ($e, $w) = map { kit_database($managed, $_) } qw(east west);
my $folder = make_store($hub, 'files');
my $h = session($hub);

sub run      { return $h->query('CALL reclaim_run()') }
sub files    { return join ' ', list_files($folder) }
sub failure  { run(); return $h->query('SELECT last_error FROM reclaim.status') }
sub state_of { my $node = shift; return $h->query("SELECT coalesce(error, 'up') FROM reclaim.nodes WHERE node = '$node'") }

# Leaves these files, and no row.
sub start_with
{
	my @keys = @_;

	$_->query('DELETE FROM doc') for $e, $w;
	run();
	write_files($folder, @keys);
	return;
}

# Membership
$h->query(q{SELECT gc_create('c', 'files');} . join '', map { relayed_server_sql($_, $relay{$_}) } qw(east west));
$h->query(relayed_server_sql('twin', $relay{east}) . q{ALTER SERVER twin OPTIONS (SET dbname 'postgres')});
like($h->messages(q{SELECT gc_node_add('c', 'twin')}), qr/3F000: .*or the kit/, 'a database without the kit is refused');
$h->query(q{SELECT gc_node_add('c', 'east'); BEGIN; SELECT gc_node_add('c', 'west'); ROLLBACK; SELECT gc_node_add('c', 'west')});
like($h->messages(q{ALTER SERVER twin OPTIONS (SET dbname 'east'); SELECT gc_node_add('c', 'twin')}),
	qr/under another name/, 'and so is a node that is one already');
like($e->messages(q{SELECT reclaim.gc_serve('c', '', '{99,0,0,0}', 'ping', '{}', '{}', '{}')}),
	qr/0A000: .*incompatible/, 'another protocol');
like($e->messages(q{SELECT reclaim.gc_serve('c', 'x', '{1,0,0,0}', 'ping', '{}', '{}', '{}')}),
	qr/not a member/, 'and another token');

# Rows on any node
start_with(qw(both east lost));
$e->query(q{INSERT INTO doc VALUES ('both'), ('both'), ('east'), ('lost'), ('pending')});
$w->query(q{INSERT INTO doc VALUES ('both'), ('east'); DELETE FROM doc WHERE file = 'east'});
$e->query(q{DELETE FROM doc WHERE file IN ('lost', 'pending')});
is($h->query('BEGIN; SELECT count(*) FROM gc_reclaim(); ROLLBACK'), 2, 'losses come in');
run();
is(files(), 'both east', 'and outlast a rollback; references on any node hold');
is($h->query(q{SELECT node, source, count FROM gc_references('c', 'both')}),
	"east|public.doc.file|2\nwest|public.doc.file|1", 'and are counted');
like($w->messages(q{INSERT INTO doc VALUES ('lost')}), qr/23503.*has been deleted/s, 'a node refuses a deleted key');
is($w->messages(q{INSERT INTO doc VALUES ('pending')}), '', 'but not one that never was an object');
like($h->messages(q{CALL gc_stop_the_universe('c')}), qr/0A000: .*cannot stop the universe/, 'the universe cannot be stopped');
like($e->messages(q{SELECT reclaim.gc_alias('c', 'a', 'b')}), qr/0A000: the SQL kit has no gc_alias/, 'there are no aliases');

# Uploads, reuse and pruning
$w->query(q{SELECT reclaim.gc_expect('c', '{lost,abandoned}', '0'), reclaim.gc_expect('c', '{awaited}'); INSERT INTO doc VALUES ('lost')});
write_files($folder, qw(lost abandoned awaited));
$h->query(q{SELECT gc_expect('c', '{awaited}', '0')});
run();
is(files(), 'awaited both east lost', 'an announced upload stays until its time is up, and may reuse a key');
is($h->query(q{SELECT hold, holder FROM reclaim_explain('files', 'awaited')}), 'session|upload', 'explain says so');
$w->query(q{UPDATE reclaim.gc_hold SET expires_at = now()});
start_with();
$h->query('SET pg_reclaim.history_retention = 0');
run();
$h->query('RESET pg_reclaim.history_retention');
is(files() . $w->query('SELECT (SELECT count(*) FROM reclaim.gc_fence) + (SELECT count(*) FROM reclaim.gc_hold)'),
	0, 'the kit prunes its tables');

# Writers that may have missed the fence, and readers
start_with('race');
my $other = app_session($managed, 'postgres');
$h->query(q{SELECT reclaim_alter('files', 'wait_for_snapshots', 'false'), gc_expect('c', '{race}', '0')});
$e->query(q{BEGIN; INSERT INTO doc VALUES ('race'); PREPARE TRANSACTION 'late'});
run();
$e->query(q{COMMIT PREPARED 'late'});
run();
is(files(), 'race', 'a prepared writer is waited for');
$other->query('BEGIN; SELECT pg_current_xact_id()');
start_with('read');
is(files(), 'read', 'a writer of another database is not');
$other->query('COMMIT');
$h->query(q{SELECT reclaim_alter('files', 'wait_for_snapshots', NULL)});
$e->query(q{INSERT INTO doc VALUES ('read')});
my $reader = app_session($managed, 'east');
$reader->query('BEGIN ISOLATION LEVEL REPEATABLE READ; TABLE doc');
start_with();
is(files(), 'read', 'an older snapshot holds the object');
$reader->quit;
run();
is(files(), '', 'until it ends');

# East is slow to look.  West has looked, and then something happens.
$e->query(<<'SQL');
CREATE FUNCTION gate(text) RETURNS text LANGUAGE sql IMMUTABLE SET lock_timeout = 0
AS 'SELECT $1 FROM pg_advisory_xact_lock_shared(1)';
CREATE TABLE slow AS SELECT 'other' AS file;
SELECT reclaim.gc_track('c', 'slow', 'gate(file)');
SQL

sub purge_while
{
	my $meanwhile = shift;

	$w->query(q{INSERT INTO doc VALUES ('race2'); DELETE FROM doc});
	$h->query('SELECT gc_reclaim()');
	$e->query('SELECT pg_advisory_lock(1)');
	$h->start('CALL reclaim_purge()');
	wait_until(sub { $other->query(<<'SQL') eq 't' }, 'the look');
SELECT EXISTS (SELECT FROM pg_locks WHERE NOT granted) AND EXISTS (SELECT FROM pg_stat_activity
    WHERE datname = 'west' AND query LIKE 'SELECT * FROM reclaim.gc_serve%' AND state = 'idle')
SQL
	$meanwhile->();
	$e->query('SELECT pg_advisory_unlock(1)');
	return $h->reply;
}
my $marked = q{SELECT count(*) FROM reclaim.gc_fence WHERE state = 'deleting'};

write_files($folder, 'race2');
purge_while(sub { $w->query(q{INSERT INTO doc VALUES ('race2')}) });
is(files(), 'race2', 'a rescue on one node beats the marks of the others');
run();
is($e->query($marked), 0, 'which are taken back');

purge_while(sub { $relay{west}->cut });
is(files(), 'race2', 'a node that is cut off before its mark keeps the object');
is($e->query($marked), 0, 'and no other keeps it deleting');
is($h->query(q{SELECT hold, holder FROM reclaim_explain('files', 'race2') WHERE hold = 'node'}), 'node|west', 'explain names it');
$relay{west}->mend;
$relay{east}->stall;
$h->query(q{SET pg_reclaim.io_timeout = '300ms'});
like(failure(), qr/"east" failed: no answer/, 'a silent node shows');
is($e->messages(q{INSERT INTO doc VALUES ('other')}), '', 'and takes writes');
$h->query('RESET pg_reclaim.io_timeout');
$relay{east}->mend;
is(failure() . files(), '', 'its return heals all');

$e->query(q{SELECT reclaim.gc_untrack('c', 'slow'); ALTER DATABASE east SET default_transaction_isolation = serializable});
like(state_of('east'), qr/must be "read committed"/, 'the coordinator cannot work in an old snapshot');
$e->query('ALTER DATABASE east RESET ALL');

# Copies of a node
$h->query(q{SELECT gc_node_remove('c', 'east')});
$h->query('SELECT gc_reclaim()') for 1 .. 3;
my $xid = $w->query('SELECT pg_snapshot_xmax(pg_current_snapshot())');
$h->query('SELECT gc_reclaim()');
is($w->query('SELECT pg_snapshot_xmax(pg_current_snapshot())'), $xid, 'an idle pass writes nothing on a node');

$w->quit;
$e->query('CREATE DATABASE copy TEMPLATE west');
$h->query(q{ALTER SERVER west OPTIONS (SET dbname 'copy')});
like(state_of('west'), qr/restored copy/, 'a copy of the database cannot answer for it');
$h->query(q{ALTER SERVER west OPTIONS (SET dbname 'west')});

$managed->backup('backup');
my $clone = PostgreSQL::Test::Cluster->new('clone', install_path => $managed->install_path);
$clone->init_from_backup($managed, 'backup', has_restoring => 0);
$clone->set_standby_mode;
$clone->start;
write_files($folder, 'newer');
$w = app_session($managed, 'west');
$w->query(q{INSERT INTO doc VALUES ('newer')});
run();
$relay{west}->mend($clone);
like(state_of('west'), qr/standby/, 'nor can a standby');
$clone->promote;
$h->query(q{SELECT gc_expect('c', '{newer}', '0')});
like(failure(), qr/clone of the node, or was restored/, 'nor a physical copy');
is(files(), 'newer', 'which deletes nothing that it lacks a row for');
$h->query(q{SELECT gc_node_remove('c', 'west'), gc_node_add('c', 'west')});
is(failure() . files(), '', 'until it is added again');

# A copy of the coordinator takes over, and then the node leaves it.
$w = app_session($clone, 'west');
write_files($folder, qw(kept gone));
$w->query(q{INSERT INTO doc VALUES ('kept'), ('gone'); DELETE FROM doc WHERE file = 'gone'});
like(install_kit($w), qr/\A\S* NOTICE: .*is installed/, 'the kit can be run again');
$h->quit;
sql($hub, 'CREATE DATABASE heir TEMPLATE postgres', database => 'template1');
$h = session($hub, database => 'heir');
$h->query(q{SELECT reclaim_store_adopt('files', force => true)});
run();
is(files(), 'kept', 'the node follows a copy of the coordinator that adopts the store');
like(sql($hub, 'SELECT error FROM reclaim.nodes'), qr/coordinator that has taken over/, 'and refuses the former one');
$w->query(q{DELETE FROM doc; SELECT reclaim.gc_node_leave('c')});
like(failure() . files(), qr/not a member.*kept\z/, 'a coordinator deletes nothing while it lists a node that has left');

done_testing();
