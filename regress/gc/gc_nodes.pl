# A collection over three servers, one call at a time.
use strict;
use warnings;

use ReclaimTest;
use ReclaimTest::Nodes qw(share_sql server_sql freeze thaw);
use Test::More;

my %settings = ('pg_reclaim.enabled' => 'off');
my ($hub, $east, $west) = map { start_node($_, settings => \%settings, init => { allows_streaming => 1 }) } qw(hub east west);
my $folder = make_store($hub, 'files');
my ($h, $e, $w) = map { session($_) } $hub, $east, $west;

sub run   { return $h->query('CALL reclaim_run()') }
sub files { return join ' ', list_files($folder) }

sub refused
{
	my ($server, $sqlstate, $pattern, $name) = @_;
	return like($h->messages("SELECT gc_node_add('c', '$server')"), qr/ERROR:  $sqlstate: .*$pattern/, $name);
}

$h->query(share_sql('files') . server_sql('east', $east) . server_sql('west', $west)
	  . server_sql('twin', $east) . server_sql('self', $hub) . server_sql('bare', $east, 'template1'));
$e->query(share_sql());

# Membership
refused('nowhere', '42704', 'does not exist', 'an unknown server');
refused('self', '55000', 'same database', 'this database');
refused('bare', '3F000', 'does not have the extension', 'no extension');
refused('west', '42704', 'collection "c" does not exist', 'no collection');
$w->query(share_sql());
$h->query(q{SELECT gc_node_add('c', 'east'); BEGIN; SELECT gc_node_add('c', 'west'); ROLLBACK; SELECT gc_node_add('c', 'west')});
refused('east', '42710', 'already has', 'a node added twice');
refused('twin', '55000', 'under another name', 'or under another name');
$h->query('DROP USER MAPPING FOR CURRENT_USER SERVER twin');
refused('twin', '42704', 'user mapping not found', 'no mapping');
like($e->messages(q{SELECT reclaim.gc_serve('c', '', '{99,0,0,0}', 'ping', '{}', '{}', '{}')}),
	qr/0A000: .*incompatible/, 'another version');
$h->query(q{BEGIN; SELECT gc_node_remove('c', 'west'); ROLLBACK});
is($h->query('SELECT node, state FROM reclaim.nodes ORDER BY 1'), "east|up\nwest|up", 'none of that changed anything');

$w->query('CREATE DATABASE rival');
my $rival = session($west, database => 'rival');
$rival->query(server_sql('east', $east) . <<'SQL');
CREATE EXTENSION pg_reclaim;
SELECT reclaim_store_create('s', 'external', 'elsewhere'), gc_create('c', 's');
SQL
like($rival->messages(q{SELECT gc_node_add('c', 'east')}), qr/serves another coordinator/, 'a node has one coordinator');
$rival->query(<<'SQL');
CREATE ROLE regress_gc;
SELECT reclaim_alter('s', 'owner', 'regress_gc');
GRANT USAGE ON FOREIGN SERVER east TO regress_gc;
CREATE USER MAPPING FOR regress_gc SERVER east;
SQL
like($rival->messages(q{SELECT gc_node_add('c', 'east')}), qr/2F003: .*password is required/, 'an ordinary owner needs a password');
$rival->query(q{ALTER USER MAPPING FOR regress_gc SERVER east OPTIONS (password 'unused')});
like($rival->messages(q{SELECT gc_node_add('c', 'east')}), qr/2F003: .*did not ask for one/, 'which the node must ask for');

# Rows, aliases and links on any node
write_files($folder, qw(both named ring1 ring2 ring3));
$_->query(q{INSERT INTO doc SELECT 'both' FROM generate_series(1, 10)}) for $e, $w;
$h->query(q{INSERT INTO doc VALUES ('both'), ('named'), ('ring1'); SELECT gc_link('c', 'ring1', '{ring2}')});
$e->query(q{SELECT gc_alias('c', 'logo', 'named'), gc_link('c', 'ring2', '{ring3}')});
$w->query(q{SELECT gc_link('c', 'ring3', '{ring1}'); INSERT INTO doc VALUES ('ring2')});
$h->query('DELETE FROM doc');
run();
is(files(), 'both named ring1 ring2 ring3', 'references on any node hold');
is($h->query(q{SELECT node, count FROM gc_references('c', 'both')}), "east|10\nwest|10", 'and are counted');
is($h->query(q{SELECT detail FROM reclaim_explain('files', 'ring1')}),
	'table public.doc on node west -> ring2 -> ring3 -> ring1', 'and explained');
is($w->query('SELECT node, alias, key FROM reclaim.aliases'), 'east|logo|named', 'every node knows the aliases');

$h->query('SELECT gc_reclaim()') for 1 .. 2;
my $xid = $e->query('SELECT pg_current_xact_id()');
$h->query('SELECT gc_reclaim()');
is($e->query('SELECT pg_current_xact_id()'), $xid + 1, 'an idle pass writes nothing on a node');

# Stopping the universe
write_files($folder, qw(lost1 lost2));
$e->query(q{SELECT gc_link('c', 'lost1', '{lost2}')});
$w->query(q{SELECT gc_link('c', 'lost2', '{lost1}')});
like($h->messages(q{CALL gc_stop_the_universe('c', '10 s')}),
	qr/the pause was [\d.]+ ms; objects condemned: 2\n.*west: stopped in/, 'the universe stops');
is($_->query(q{SELECT key, count FROM reclaim.counts WHERE key IN ('both', 'ring2') ORDER BY 1}),
	"both|20\nring2|2", 'ten and ten make twenty')
  for $h, $e;
is($h->query('SELECT count(*) FROM reclaim.pauses'), 3, 'each node is timed');
run();
is(files(), 'both named ring1 ring2 ring3', 'the unreachable cycle goes');

$e->query(q{BEGIN; INSERT INTO doc VALUES ('both')});
$h->start(q{CALL gc_stop_the_universe('c')});
wait_for_sql($east, q{SELECT count(*) > 0 FROM pg_locks WHERE NOT granted});
$w->query(q{INSERT INTO doc VALUES ('both')});
like(($h->reply)[1], qr/55P03: could not stop the universe within 100 ms/, 'it gives way to a long writer');

# The coordinator freezes while west is stopped and east is not yet.
$h->start(q{CALL gc_stop_the_universe('c', '1500 ms')});
wait_for_sql($west, q{SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND mode = 'ExclusiveLock'}, 1);
kill 'STOP', $h->pid;
$w->query(q{INSERT INTO doc VALUES ('both')});
kill 'CONT', $h->pid;
$e->query('COMMIT');
$h->reply;
$h->query(q{CALL gc_stop_the_universe('c', '10 s')});
is($w->query(q{SELECT count FROM reclaim.counts WHERE key = 'both'}), 23, 'a node goes on without its coordinator');

# A loss on a node, and a cycle across all three
$e->query(q{SELECT gc_unalias('c', 'logo')});
$w->query(q{DELETE FROM doc WHERE file = 'ring2'});
is($h->query('BEGIN; SELECT count(*) FROM gc_reclaim(); SELECT count(*) FROM gc_reclaim(); ROLLBACK'), "4\n0", 'losses come in');
run();
is(files(), 'both', 'and outlast a rollback');
is($w->query('SELECT (SELECT count(*) FROM reclaim.aliases), count(*) FROM reclaim.links'), '0|0', 'nothing of them stays');
like($e->messages(q{INSERT INTO doc VALUES ('named')}), qr/23503.*has been deleted/s, 'a node refuses a deleted key');

# A chain that crosses between nodes at every link
write_files($folder, map { "k$_" } 0 .. 30);
$e->query(q{SELECT gc_link('c', 'k' || n, ARRAY['k' || n + 1]) FROM generate_series(0, 28, 2) n});
$w->query(q{SELECT gc_link('c', 'k' || n, ARRAY['k' || n + 1]) FROM generate_series(1, 29, 2) n});
is($h->query(q{SELECT FROM gc_expect('c', '{k0}', '0'); SELECT count(*) FROM gc_reclaim()}), 31, 'a chain is followed across nodes');
run();

# Sessions
write_files($folder, qw(s1 s2 s3));
my $session = $e->query(q{SELECT gc_session_open('c')});
my $brief = $h->query(q{SELECT gc_session_open('c', '0')});
$w->query(qq{SELECT gc_session_hold($session, '{s1}'), gc_session_hold($brief, '{s3}'), gc_expect('c', '{s1}', '0')});
$h->query(qq{SELECT gc_session_hold($session, '{s2}'), gc_expect('c', '{s2}', '0')});
run();
is(files(), 'both s1 s2', 'a session holds on any node, and expires on all');
$w->query("SELECT gc_session_close($session)");
run();
is(files(), 'both', 'closing it reaches all');
like($e->messages(qq{SELECT gc_session_hold($session, '{both}')}), qr/no such open session/, 'its own node too');

# A writer on a node that missed the fence
write_files($folder, 'race');
$h->query(q{SELECT reclaim_alter('files', 'wait_for_snapshots', 'false'), gc_expect('c', '{race}', '0')});
$e->query(q{BEGIN; INSERT INTO doc VALUES ('race'); PREPARE TRANSACTION 'late'});
run();
$e->query(q{COMMIT PREPARED 'late'});
run();
is(files(), 'both race', 'is waited for');

# East is slow to look.  West has looked, and then a row names the key.
$e->query(<<'SQL');
CREATE FUNCTION gate(text) RETURNS text LANGUAGE sql IMMUTABLE SET lock_timeout = 0
AS 'SELECT $1 FROM pg_advisory_xact_lock_shared(1)';
CREATE TABLE slow AS SELECT 'other' AS file;
SELECT gc_track('c', 'slow', 'gate(file)');
SQL

sub purge_while
{
	my $meanwhile = shift;

	$_->query(q{DELETE FROM doc WHERE file = 'race'}) for $h, $e, $w;
	$h->query('SELECT gc_reclaim()');
	$e->query('SELECT pg_advisory_lock(1)');
	$h->start('CALL reclaim_purge()');
	wait_for_sql($east, 'SELECT count(*) FROM pg_locks WHERE NOT granted', 1);
	wait_for_sql($west, q{SELECT count(*) FROM pg_stat_activity WHERE query LIKE 'SELECT * FROM reclaim.gc_serve%' AND state = 'idle'}, 1);
	$meanwhile->();
	$e->query('SELECT pg_advisory_unlock(1)');
	return $h->reply;
}
my $marked = q{SELECT count(*) FROM reclaim.gc_fence WHERE state = 'deleting'};

purge_while(sub { $w->query(q{INSERT INTO doc VALUES ('race')}) });
is(files(), 'both race', 'a rescue on one node beats the marks of the others');
run();
is($e->query($marked), 0, 'which are taken back');

purge_while(sub { $w->query(q{INSERT INTO doc VALUES ('race')}); sql($west, <<'SQL') });
SELECT FROM reclaim.gc_member, reclaim.gc_serve('c', token::text, ARRAY[1, 0, last_parcel, 0], 'sync', '{}', '{}', '{}')
SQL
is(files(), 'both race', 'also when it is on its way to the coordinator');

purge_while(sub { $west->stop('immediate') });
is(files(), 'both race', 'a node that dies before its mark keeps the object');
is($e->query($marked), 0, 'and no other keeps it deleting');
is($h->query(q{SELECT hold, holder FROM reclaim_explain('files', 'race') WHERE hold = 'node'}), 'node|west', 'explain names it');
$west->start;
$w = session($west);

freeze($east);
$h->query(q{SET pg_reclaim.io_timeout = '500ms'});
run();
like($h->query(q{SELECT state, error FROM reclaim.nodes WHERE node = 'east'}), qr/^down\|no answer/, 'a frozen node shows');
$h->query(q{RESET pg_reclaim.io_timeout; SET statement_timeout = '200ms'});
like($h->messages('CALL reclaim_run()'), qr/57014/, 'and the wait for it can be cancelled');
$h->query('RESET statement_timeout');
is(files(), 'both race', 'and it keeps everything');
thaw($east);
run();
is(files(), 'both', 'its return heals all');

# A failover of the coordinator would forget what its standby has not heard.
my $parcels = 'SELECT count(*) FROM reclaim.gc_parcel';
$e->query(q{INSERT INTO doc VALUES ('both'); DELETE FROM doc WHERE ctid = (SELECT max(ctid) FROM doc)});
$h->query('SELECT gc_reclaim()');
$h->query(q{SET synchronous_commit = local; ALTER SYSTEM SET synchronous_standby_names = 'absent'; SELECT pg_reload_conf()});
wait_until(sub { $h->query('SHOW synchronous_standby_names') eq 'absent' });
$h->query('SELECT gc_reclaim()');
is($e->query($parcels), 1, "a node keeps its lost keys until the coordinator's standby has them");
$h->query(q{ALTER SYSTEM RESET synchronous_standby_names; SELECT pg_reload_conf()});
wait_until(sub { $h->query('SELECT gc_reclaim()'); $e->query($parcels) == 0 });

# Copies of a node, and a failover
sub point_west
{
	my ($node, $database) = @_;

	$h->query(sprintf q{ALTER SERVER west OPTIONS (SET port '%s', SET dbname '%s')}, $node->port, $database);
	return $h->query(q{SELECT coalesce(error, 'up') FROM reclaim.nodes WHERE node = 'west'});
}
my $site_file = make_folder() . '/site';
PostgreSQL::Test::Utils::append_to_file($site_file, "west\n");
$w->quit;
$west->append_conf('postgresql.conf', "pg_reclaim.site_file = '$site_file'");
$west->restart;
run();
sql($west, 'CREATE DATABASE copy TEMPLATE postgres', database => 'rival');
like(point_west($west, 'copy'), qr/restored copy/, 'a copy cannot answer for a node');

$west->backup('backup');
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($west, 'backup', has_streaming => 1);
$standby->append_conf('postgresql.conf', q{pg_reclaim.site_file = ''});
$standby->start;
like(point_west($standby, 'postgres'), qr/standby/, 'nor can its standby');
$west->stop;
$standby->promote;
like(point_west($standby, 'postgres'), qr/promoted/, 'even promoted');
$standby->append_conf('postgresql.conf', "pg_reclaim.site_file = '$site_file'");
$standby->restart;
is(point_west($standby, 'postgres'), 'up', 'unless the site file says that it is the same');

$standby->stop;
$e->query('DELETE FROM doc');
$h->query(q{SELECT gc_node_remove('c', 'west')});
run();
is(files(), '', 'a node that is removed holds nothing');

# A copy of the coordinator takes over, and then the last node leaves it.
write_files($folder, qw(kept lost));
$e->query(q{INSERT INTO doc VALUES ('kept'), ('lost'); DELETE FROM doc WHERE file = 'lost'});
$h->quit;
sql($hub, 'CREATE DATABASE heir TEMPLATE postgres', database => 'template1');
$h = session($hub, database => 'heir');
$h->query(q{SELECT reclaim_store_adopt('files', force => true)});
run();
is(files(), 'kept', 'the nodes follow a copy of the coordinator that adopts the store');
like(sql($hub, 'SELECT state, error FROM reclaim.nodes'), qr/^down\|.*coordinator/, 'and refuse the former one');

$e->query(q{SELECT gc_node_leave('c')});
$h->query(q{SELECT gc_expect('c', '{kept}', '0')});
run();
is(files(), 'kept', 'a coordinator deletes nothing while it lists a node that has left');

done_testing();
