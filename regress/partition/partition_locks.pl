# Dropping partitions beside other people's transactions, detaches and dumps.
use strict;
use warnings;

use ReclaimTest;
use Test::More;

my $node = start_node('main', settings => { 'pg_reclaim.enabled' => 'off', timezone => 'UTC' });

# NAME_1 and NAME_2 are read and finished; NAME_now takes rows.
sub make_topic
{
	my ($name, $more) = @_;

	sql($node, <<"SQL");
CREATE TABLE $name (id bigserial, at timestamptz DEFAULT now(), kind int, PRIMARY KEY (id, at))
    PARTITION BY RANGE (at);
CREATE TABLE ${name}_1 PARTITION OF $name FOR VALUES FROM ('2020-01-01') TO ('2020-01-02');
CREATE TABLE ${name}_2 PARTITION OF $name FOR VALUES FROM ('2020-01-02') TO ('2020-01-03');
CREATE TABLE ${name}_now PARTITION OF $name FOR VALUES FROM ('2020-01-03') TO ('2990-01-01');
INSERT INTO $name (at) VALUES ('2020-01-01'), ('2020-01-02');
@{[ $more // '' ]};
SELECT reclaim_store_create('$name', 'partitions', '$name', '0', '{"wait_for_snapshots": false}');
SELECT topic_create('$name', '$name', cursors => '{c}', id_column => 'id');
SELECT cursor_ack('$name', 'c', topic_horizon('$name'));
SQL
	return;
}

sub old_parts
{
	my ($name, @options) = @_;

	return sql($node, "SELECT count(*) FROM pg_class WHERE relname IN ('${name}_1', '${name}_2')",
		@options);
}

sub lock_holders
{
	my $name = shift;

	return sql($node,
		"SELECT DISTINCT holder FROM reclaim_explain('$name') WHERE hold = 'lock'");
}

# Each CALL waits a few seconds for its reader, so they all run at once.
my %cases = (
	plain => [ undef, 'plain' ],
	rest => [ 'CREATE TABLE rest_default PARTITION OF rest DEFAULT', 'rest_default' ],
	outgoing => [
		'CREATE TABLE kinds (kind int PRIMARY KEY);
		 CREATE TABLE outgoing_default PARTITION OF outgoing DEFAULT;
		 ALTER TABLE outgoing ADD FOREIGN KEY (kind) REFERENCES kinds', 'kinds'
	],
	incoming => [
		'CREATE TABLE notes (id bigint, at timestamptz, FOREIGN KEY (id, at) REFERENCES incoming)',
		'notes'
	]);
my (%reader, %caller);
for my $name (sort keys %cases)
{
	make_topic($name, $cases{$name}[0]);
	($reader{$name}, $caller{$name}) = (session($node), session($node));
	$reader{$name}->query("BEGIN; SELECT FROM $cases{$name}[1]");
}
$caller{$_}->start("CALL reclaim_run('$_')") for keys %cases;

# If the purge ever queued behind a reader, one of these would be refused.
my $user = session($node);
for my $name (sort keys %cases)
{
	ok(wait_until(sub { lock_holders($name) eq 'backend ' . $reader{$name}->pid }),
		"$name: the reader is named");
	is( $user->messages(
			"BEGIN; LOCK $cases{$name}[1] IN ROW EXCLUSIVE MODE NOWAIT; COMMIT;" x 200
			  . "INSERT INTO $name DEFAULT VALUES"),
		'',
		"$name: traffic flows behind a long reader");
}
for my $name (sort keys %cases)
{
	$caller{$name}->finish;
	is(old_parts($name), 2, "$name: the partitions stay");
	$reader{$name}->query('COMMIT');
	sql($node, "CALL reclaim_run('$name')");
	is(old_parts($name), 0, "$name: they go when it ends");
	$_->quit for $reader{$name}, $caller{$name};
}

my $other = session($node);

# A seal waits for a writer, and stops one whose snapshot is older than it.
make_topic('sealing');
$other->query(q{BEGIN; UPDATE sealing_1 SET kind = 1});
$user->query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
is(sql($node, q{SELECT count(*) FROM topic_reclaim('sealing')}), 0, 'a writer puts off the seal');
is(lock_holders('sealing'), 'backend ' . $other->pid, 'and is named');
$other->query('COMMIT');
is(sql($node, q{SELECT count(*) FROM topic_reclaim('sealing')}), 2, 'then it is sealed');
like(
	$user->messages(q{INSERT INTO sealing (at) VALUES ('2020-01-01')}),
	qr/55000: partition "sealing_1" is sealed/,
	'also against an old snapshot');
$user->query('ROLLBACK');

# A transaction's now() stays in the partition in which it began.
make_topic('midnight');
$user->query('BEGIN; SELECT 1');
sql($node, <<'SQL');
DROP TABLE midnight_now;
SELECT format('CREATE TABLE midnight_3 PARTITION OF midnight FOR VALUES FROM (%L) TO (%L)',
              '2020-01-03', now()) \gexec
SELECT topic_reclaim('midnight');
SQL
like(
	sql($node, q{SELECT detail FROM reclaim_explain('midnight', 'midnight_3')}),
	qr/backend @{[ $user->pid ]} began in its time/,
	'explain names an old transaction');
is($user->messages('INSERT INTO midnight DEFAULT VALUES; COMMIT'),
	'', 'a partition stays open for a transaction that began in it');

# An event trigger keeps the drop busy until it is cancelled.
make_topic('slow');
sql($node, <<'SQL');
CREATE FUNCTION dawdle() RETURNS event_trigger LANGUAGE plpgsql
AS 'BEGIN PERFORM pg_sleep(600) FROM public.dawdling; END';
CREATE TABLE dawdling AS SELECT 1;
CREATE EVENT TRIGGER dawdle ON sql_drop EXECUTE FUNCTION dawdle();
SQL
$other->start(q{CALL reclaim_run('slow')});
wait_for_sql($node, q{SELECT count(*) = 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'});
sql($node, 'DELETE FROM dawdling');
is($user->messages('INSERT INTO slow DEFAULT VALUES'), '', 'slow DDL gives way to a waiting user');
$other->finish;
sql($node, q{CALL reclaim_run('slow'); DROP EVENT TRIGGER dawdle});
is(old_parts('slow'), 0, 'and is tried again');

# An autovacuum that would take hours is cancelled.
make_topic('vacuumed', <<'SQL');
ALTER TABLE vacuumed_1 SET (autovacuum_vacuum_cost_delay = 100, autovacuum_vacuum_cost_limit = 1);
INSERT INTO vacuumed (at) SELECT '2020-01-01' FROM generate_series(1, 50000)
SQL
sql($node, q{ALTER SYSTEM SET autovacuum_naptime = 1; SELECT pg_reload_conf()});
wait_for_sql($node,
	q{SELECT count(*) = 1 FROM pg_stat_progress_vacuum WHERE relid = 'vacuumed_1'::regclass});
sql($node, q{CALL reclaim_run('vacuumed'); ALTER SYSTEM RESET ALL; SELECT pg_reload_conf()});
is(old_parts('vacuumed'), 0, 'an autovacuum gives way to a drop');

# A concurrent detach that was cancelled between its phases
for my $name (qw(halfway halfway_referenced halfway_unread))
{
	make_topic($name,
		$name ne 'halfway_referenced'
		? undef
		: "CREATE TABLE marks (id bigint, at timestamptz, FOREIGN KEY (id, at) REFERENCES $name)");
	sql($node, "SELECT cursor_seek('$name', 'c', 0)") if $name eq 'halfway_unread';
	$user->query("BEGIN; SELECT FROM $name");
	$other->start("ALTER TABLE $name DETACH PARTITION ${name}_1 CONCURRENTLY");
	wait_for_sql($node,
		"SELECT wait_event = 'virtualxid' FROM pg_stat_activity WHERE pid = " . $other->pid);
	sql($node, 'SELECT pg_cancel_backend(' . $other->pid . ')');
	$other->reply;
	$user->query('COMMIT');
	is(sql($node, 'SELECT count(*) FROM pg_inherits WHERE inhdetachpending'),
		1, "$name: the detach is pending");
	sql($node, "CALL reclaim_run('$name')");
	is(sql($node, 'SELECT count(*) FROM pg_inherits WHERE inhdetachpending'),
		0, "$name: the next pass finishes it");
	is(old_parts($name), $name eq 'halfway_unread' ? 2 : 0, "$name: and only garbage is dropped");
}
$_->quit for $user, $other;

# A restored copy has other OIDs.
make_topic('dumped');
sql($node, q{SELECT topic_reclaim('dumped'); ALTER TABLE dumped_1 RENAME TO moved;
             CREATE TABLE dumped_1 (); CREATE DATABASE restored});
my $dump = make_folder() . '/dump';
my @restored = (database => 'restored');
$node->command_ok([ qw(pg_dump -Fc -f), $dump, 'postgres' ], 'dump');
$node->command_ok([ qw(pg_restore -e -d restored), $dump ], 'restore');
sql($node, q{CALL reclaim_run('dumped')}, @restored);
sql_fails($node, q{INSERT INTO dumped (at) VALUES ('2020-01-01')},
	'55000', qr/"moved" is sealed/, 'the copy keeps its partitions and seals', @restored);
sql($node, q{SELECT reclaim_store_adopt('dumped'); CALL reclaim_run('dumped')}, @restored);
is( sql($node,
		q{SELECT string_agg(relname, ' ' ORDER BY relname) FROM pg_class
		  WHERE relname ~ '^(moved|dumped_.)$'}, @restored),
	'dumped_1',
	'once adopted, it drops the right tables');

done_testing();
