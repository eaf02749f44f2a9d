# A busy plain outbox, read by pg_recvlogical and by a relay with its own offset,
# is converted and then kept small, through slow transactions, a burst and a crash.
use strict;
use warnings;

use IPC::Run;
use PostgreSQL::Test::Utils qw(slurp_file);
use ReclaimTest;
use Test::More;

my ($WIDTH, $PREMAKE) = (200, 12);
my $node = start_node('main', preload => 1, init => { allows_streaming => 'logical' },
	settings => { 'pg_reclaim.naptime' => '100ms', log_statement => 'none' });
my $decoded = make_folder() . '/decoded';
my ($receiver, @clients);

END { local $? = $?; $receiver->kill_kill if $receiver }

sql($node, <<'SQL');
CREATE TABLE outbox (id bigserial PRIMARY KEY, payload text);
CREATE TABLE sent (id bigint PRIMARY KEY);
CREATE TABLE relayed (id bigint PRIMARY KEY);
CREATE TABLE offsets AS SELECT 'relay' AS name, 0::bigint AS last_id;
CREATE TABLE stopped (name text);
SELECT pg_create_logical_replication_slot('cdc', 'test_decoding');

CREATE PROCEDURE send(count int) LANGUAGE sql AS $$
    SELECT pg_current_xact_id();
    WITH added AS (INSERT INTO outbox (payload) SELECT 'x' FROM generate_series(1, count) RETURNING id)
    INSERT INTO sent TABLE added;
$$;

CREATE PROCEDURE produce(seed float8) LANGUAGE plpgsql AS $$
BEGIN
    PERFORM setseed(seed);
    WHILE NOT EXISTS (SELECT FROM stopped WHERE name = 'producers') LOOP
        CALL send(4);
        PERFORM pg_sleep(CASE WHEN random() < 0.1 THEN 0.1 + random() / 10 ELSE 0.01 END);
        IF random() < 0.1 THEN ROLLBACK; ELSE COMMIT; END IF;
    END LOOP;
END $$;

-- It knows nothing of pg_reclaim, and waits out the transactions that may have lower ids.
CREATE PROCEDURE relay() LANGUAGE plpgsql AS $$
DECLARE
    drawn bigint;
    own xid8;
BEGIN
    WHILE NOT EXISTS (SELECT FROM stopped WHERE name = 'relay') LOOP
        drawn := coalesce(pg_sequence_last_value('outbox_id_seq'), 0);
        own := pg_current_xact_id();
        COMMIT;
        WHILE pg_snapshot_xmin(pg_current_snapshot()) <= own LOOP
            PERFORM pg_sleep(0.01);
            COMMIT;
        END LOOP;
        INSERT INTO relayed SELECT id FROM outbox WHERE id > (SELECT last_id FROM offsets) AND id <= drawn;
        UPDATE offsets SET last_id = drawn;
        COMMIT;
        PERFORM pg_sleep(0.02);
        COMMIT;
    END LOOP;
END $$;
CALL send(500);
SQL

sub start_receiver
{
	$receiver = IPC::Run::start(
		[ qw(pg_recvlogical --start --no-loop -S cdc -F 1 -s 1 -f), $decoded, '-d', $node->connstr('postgres') ],
		'>&', '/dev/null');
	return;
}

sub start_client
{
	my $call = shift;

	push @clients, session($node);
	return $clients[-1]->start($call);
}

sub count { my $rows = shift; return sql($node, "SELECT count(*) FROM $rows") }

sub wait_for_more
{
	my ($rows, $more) = @_;
	my $target = count($rows) + $more;

	return wait_for_sql($node, "SELECT count(*) >= $target FROM $rows");
}

start_receiver();
start_client($_) for 'CALL relay()', map { "CALL produce(0.$_)" } 1 .. 3;
wait_for_more('relayed', 600);

sql($node, <<"SQL");
SET client_min_messages = error;
CALL partition_convert('outbox', 'id', '$WIDTH', premake => $PREMAKE, grace => '0', max_lock_wait => '2 s');
BEGIN;
SELECT topic_create('events', 'outbox');
SELECT cursor_create('events', 'cdc', slot => 'cdc');
SELECT cursor_create('events', 'relay', query => 'SELECT last_id FROM offsets WHERE name = ''relay''');
COMMIT;
SQL
wait_for_more('reclaim.history', 2);
wait_for_sql($node, 'SELECT headroom >= 10 FROM reclaim.partitioned');
sql($node, 'CALL send(' . 6 * $WIDTH . ')');
wait_for_more('reclaim.history', 6);

$node->stop('immediate');
unlike(($_->reply)[1], qr/ERROR/, 'before the crash, a client meets no error') for splice @clients;
$receiver->finish;
$node->start;

# While one consumer is away, the other's progress drops nothing that it lacks.
start_receiver();
start_client("CALL produce(0.$_)") for 4 .. 6;
wait_for_more('sent', 2 * $WIDTH);
wait_for_sql($node, q{SELECT count(*) > 0 FROM reclaim.holds WHERE holder = 'relay'});
start_client('CALL relay()');
wait_for_more('reclaim.history', 2);

sql($node, q{INSERT INTO stopped VALUES ('producers')});
is(($_->reply)[1], '', 'after it, a producer meets none') for @clients[ 0 .. 2 ];
wait_for_sql($node, 'SELECT (SELECT last_id FROM offsets) >= max(id) FROM sent');
sql($node, q{INSERT INTO stopped VALUES ('relay')});
is(($clients[-1]->reply)[1], '', 'nor does the relay');
$_->quit for @clients;

wait_for_sql($node, "SELECT count(*) <= $WIDTH FROM outbox");
cmp_ok(count('reclaim.history'), '>=', 12, 'the table has gone through many partitions');
wait_for_sql($node, "SELECT partitions <= $PREMAKE + 2 FROM reclaim.partitioned");
is(sql($node, 'SELECT failures, last_error FROM reclaim.status'), '0|', 'the status is clean');
is(count('(TABLE sent EXCEPT TABLE relayed) missed'), 0, 'the relay got every row');

my $end = sql($node, 'SELECT pg_current_wal_lsn()');
wait_for_sql($node, "SELECT lsn >= '$end' FROM reclaim.cursors WHERE cursor = 'cdc'");
my %received = map { $_ => 1 } slurp_file($decoded) =~ /^table public\.outbox\w*: INSERT: id\[bigint\]:(\d+)/mg;
is_deeply([ grep { !$received{$_} } split /\n/, sql($node, 'TABLE sent') ], [], 'so did pg_recvlogical');

done_testing();
