# Converting a table, and making and dropping its partitions, beside its users.
use strict;
use warnings;

use IPC::Run;
use ReclaimTest;
use Test::More;

my $node = start_node('main', preload => 1, init => { allows_streaming => 'logical' },
	settings => { 'pg_reclaim.naptime' => '1h' });
my ($user, $admin) = (session($node), session($node));

sub kind_of { return sql($node, "SELECT relkind FROM pg_class WHERE relname = '$_[0]'") }

sub triggers_of
{
	return sql($node, "SELECT count(*) FROM pg_trigger WHERE tgrelid = '$_[0]'::regclass");
}

# Starts a conversion, which has read the keys and then waits for a reader.
sub hold_conversion
{
	my $table = shift;

	sql($node, "CREATE TABLE $table (id int, note text); INSERT INTO $table VALUES (1)");
	$user->query("BEGIN; SELECT FROM $table");
	$admin->start("CALL partition_convert('$table', 'id', '10')");
	wait_for_sql($node, q{SELECT count(*) = 1 FROM reclaim.workers WHERE activity ~ 'swapping'});
	return;
}

hold_conversion('late');
sql_fails($node, q{CALL partition_convert('late', 'id', '10')},
	'55006', qr/another session/, 'one session at a time converts a table');
$user->query('SET LOCAL session_replication_role = replica; INSERT INTO late VALUES (5000); COMMIT');
$admin->reply;
is(sql($node, 'SELECT tableoid::regclass FROM late WHERE id = 5000'),
	'late_first', 'the first partition covers a key that came after the scan');

hold_conversion('nulls');
$user->query('UPDATE nulls SET id = NULL; COMMIT');
like(($admin->reply)[1], qr/has NULLs/, 'a NULL that came after the scan is refused');

hold_conversion('unseen');
$user->query('ALTER TABLE unseen DISABLE TRIGGER ALL; INSERT INTO unseen VALUES (5000);
              ALTER TABLE unseen ENABLE ALWAYS TRIGGER pg_reclaim_convert; COMMIT');
like(($admin->reply)[1], qr/altered, truncated or rewritten meanwhile/, 'and so are keys that it may have missed');

hold_conversion('cancelled');
sql($node, 'SELECT pg_cancel_backend(' . $admin->pid . ')');
like(($admin->reply)[1], qr/canceling statement/, 'a conversion can be cancelled');
$user->query('COMMIT');

hold_conversion('crashed');
sql($node, 'CHECKPOINT');
$node->stop('immediate');
$node->start;
($user, $admin) = (session($node), session($node));
sql($node, 'INSERT INTO crashed VALUES (5000), (NULL); CALL reclaim_run()');
is(join(' ', map { kind_of($_) . triggers_of($_) } qw(nulls unseen cancelled crashed)),
	'r0 r0 r0 r0', 'a refusal, a cancel and a crash leave the old table, which takes any row');

# Four clients whose transactions overlap, and write both ends of a foreign key
sql($node, <<'SQL');
CREATE TABLE orders (id serial PRIMARY KEY);
CREATE TABLE outbox (id serial PRIMARY KEY, order_id int REFERENCES orders);
CREATE TABLE stop ();
CREATE PUBLICATION outbox FOR TABLE outbox;
SELECT pg_create_logical_replication_slot('outbox', 'pgoutput');
CREATE DATABASE subscriber;
SQL
sql($node, <<"SQL", database => 'subscriber');
CREATE TABLE outbox (id int PRIMARY KEY, order_id int);
CREATE SUBSCRIPTION outbox CONNECTION \$\$@{[ $node->connstr('postgres') ]}\$\$
PUBLICATION outbox WITH (create_slot = false, copy_data = false);
SQL
my $script = make_folder() . '/client';
PostgreSQL::Test::Utils::append_to_file($script, <<'SQL');
\set ms random(100, 200)
BEGIN;
INSERT INTO orders DEFAULT VALUES;
INSERT INTO outbox (order_id) VALUES (currval('orders_id_seq'));
SELECT pg_sleep(:ms / 1000.0);
COMMIT;
SELECT 1 / (1 - count(*)) FROM stop;
SQL
my $output = '';
my $clients = IPC::Run::start([ qw(pgbench -n -c 4 -T 600 -M prepared -f), $script, $node->connstr ],
	'&>', \$output);
wait_for_sql($node, 'SELECT count(*) > 4 FROM outbox');
sql($node, <<'SQL');
SET client_min_messages = warning;
CALL partition_convert('outbox', 'id', '40', premake => 2, grace => '0', max_lock_wait => '2 s');
SELECT reclaim_alter('outbox', 'max_lock_wait', NULL);
SQL

# The worker naps for an hour, and still keeps ahead.
my $end = sql($node, 'SELECT covered_until FROM reclaim.partitioned WHERE store = $$outbox$$');
wait_for_sql($node, "SELECT max(id) > $end FROM outbox");

# From here on, no premake makes the clients wait and then start together.
sql($node, <<'SQL');
SELECT reclaim_alter('outbox', 'premake', '0');
CREATE TABLE outbox_last (LIKE outbox);
SELECT format('ALTER TABLE outbox ATTACH PARTITION outbox_last FOR VALUES FROM (%s) TO (MAXVALUE)',
              covered_until) FROM reclaim.partitioned WHERE store = 'outbox' \gexec
SELECT topic_create('outbox', 'outbox', cursors => '{c}');
SQL
wait_until(
	sub {
		sql($node, q{SELECT cursor_ack('outbox', 'c', topic_horizon('outbox')); CALL reclaim_run('outbox')});
		return sql($node, q{SELECT count(*) FROM reclaim.history WHERE outcome = 'deleted'}) >= 2;
	},
	'drops through steady traffic');
sql($node, 'INSERT INTO stop DEFAULT VALUES');
$clients->finish;
is(join(',', $output =~ /ERROR: +(.*)/g), join(',', ('division by zero') x 4),
	'through the conversion, premake and drops, no statement fails until the clients are stopped');
ok(wait_for_sql($node, 'SELECT count(*) FROM outbox', sql($node, 'SELECT count(*) FROM orders'), database => 'subscriber'),
	'a subscriber gets every row');
sql_fails($node, 'INSERT INTO outbox (order_id) VALUES (-1)', '23503', qr/foreign key/,
	'the foreign key still holds');

# The manual's export, behind a lock that keeps it from ending
my $archive = make_folder();
my ($export) = PostgreSQL::Test::Utils::slurp_file('docs/guides/partitions.md') =~ /^(CREATE FUNCTION export_partition.*?^END \$\$;)/ms;
sql($node, ($export =~ s{/var/lib/app/archive}{$archive}r =~ s/^BEGIN/BEGIN PERFORM FROM stop;/mr) . <<'SQL');
CREATE TABLE "old; days" (at date, note text) PARTITION BY RANGE (at);
CREATE TABLE "old; day" PARTITION OF "old; days" FOR VALUES FROM ('2020-01-01') TO ('2020-01-02');
INSERT INTO "old; days" VALUES ('2020-01-01', 'kept');
SELECT reclaim_store_create('days', 'partitions', '"old; days"', '0',
                            '{"before_drop": "export_partition", "wait_for_snapshots": false}');
SQL
$user->query('BEGIN; LOCK stop');
sql($node, q{SELECT topic_create('days', 'days', retention_time => '1 day')});
ok(wait_for_sql($node, q{SELECT kind FROM reclaim.workers WHERE activity ~ 'before_drop'}, 'helper'),
	'a helper runs before_drop, so that the worker goes on');
$user->query('COMMIT');
wait_until(sub { sql($node, q{CALL reclaim_run('days'); SELECT to_regclass('"old; day"') IS NULL}) eq 't' }, 'the drop');
is((PostgreSQL::Test::Utils::run_command([ 'gunzip', '-c', glob "$archive/*" ]))[0],
	"at,note\n2020-01-01,kept", 'the export has its rows');

# A lock that keeps us out is shown, and after a while is a failure.
sql($node, <<'SQL');
CREATE TABLE held (id serial) PARTITION BY RANGE (id);
CREATE TABLE held_1 PARTITION OF held FOR VALUES FROM (0) TO (10);
CREATE TABLE held_2 PARTITION OF held FOR VALUES FROM (10) TO (20);
CREATE TABLE held_rest PARTITION OF held DEFAULT;
SQL
$user->query('BEGIN; SELECT FROM held');
sql($node, q{SELECT reclaim_store_create('held', 'partitions', 'held', options => '{"premake": 3}')});
my $health = q{SELECT lock ~ 'backend %d', failures FROM reclaim.partitioned
               JOIN reclaim.status USING (store) WHERE store = 'held'};
$health = sprintf $health, $user->pid;
ok(wait_for_sql($node, $health, 't|0'), 'with headroom, premake waits for a lull and names the holder');

sql($node, q{UPDATE reclaim.partition_setback SET since = since - interval '1 min'});
$user->query(q{SELECT setval('held_id_seq', 15)});
ok(wait_for_sql($node, $health, 't|1'), 'without, it is a failure');
$user->query('COMMIT');
ok(wait_for_sql($node, $health, '|0'), 'until the lock is free');

# A writer that waits behind an urgent premake is routed to the new partition.
$user->query(q{BEGIN; SELECT FROM ONLY held; SELECT FROM held_rest; SELECT setval('held_id_seq', 75)});
my $waiting = q{SELECT count(*) FROM pg_locks WHERE NOT granted AND locktype = 'relation'};
wait_for_sql($node, "SELECT ($waiting) >= 1");
$admin->start('INSERT INTO held DEFAULT VALUES RETURNING tableoid::regclass');
wait_for_sql($node, "SELECT ($waiting) >= 2");
$user->query('COMMIT');
like($admin->finish, qr/^held_p/, 'a writer that waited for premake gets the new partition');
$_->quit for $user, $admin;

done_testing();
