# Under producers with slow commits and rollbacks, three consumers each see every
# committed row, while the worker makes partitions ahead and drops them behind.
use strict;
use warnings;

use ReclaimTest;
use Test::More;

my $node = start_node('main', preload => 1,
	settings => { 'pg_reclaim.naptime' => '100ms', log_statement => 'none' });

sql($node, <<'SQL');
CREATE TABLE outbox (id bigserial PRIMARY KEY) PARTITION BY RANGE (id);
CREATE TABLE outbox_1 PARTITION OF outbox FOR VALUES FROM (1) TO (101);
SELECT reclaim_store_create('outbox', 'partitions', 'outbox', grace => '0',
                            options => '{"premake": 20}');
SELECT topic_create('t', 'outbox', cursors => '{a,b,c}');
CREATE TABLE sent (id bigint);
CREATE TABLE seen (consumer text, id bigint);
CREATE TABLE finished (producer int);

CREATE PROCEDURE produce(producer int) LANGUAGE plpgsql AS $$
DECLARE
    drawn bigint;
BEGIN
    PERFORM setseed(producer / 10.0);
    FOR n IN 1 .. 400 LOOP
        drawn := nextval('outbox_id_seq');
        PERFORM pg_sleep(random() * 0.02) WHERE random() < 0.2;
        INSERT INTO outbox VALUES (drawn);
        INSERT INTO sent VALUES (drawn);
        PERFORM pg_sleep(random() * 0.05) WHERE random() < 0.1;
        IF random() < 0.15 THEN ROLLBACK; ELSE COMMIT; END IF;
        -- However slow the machine, the drops begin before the rows end.
        WHILE n = 300 AND NOT EXISTS (SELECT FROM reclaim.history) LOOP
            PERFORM pg_sleep(0.01);
            COMMIT;
        END LOOP;
    END LOOP;
    INSERT INTO finished VALUES (producer);
END $$;

CREATE PROCEDURE consume(name text, pause float8) LANGUAGE plpgsql AS $$
DECLARE
    last bigint;
BEGIN
    LOOP
        WITH batch AS (
            INSERT INTO seen SELECT name, id FROM outbox
            WHERE id > cursor_position('t', name) AND id <= topic_horizon('t')
            ORDER BY id LIMIT 50 RETURNING id)
        SELECT max(id) INTO last FROM batch;
        PERFORM cursor_ack('t', name, last) WHERE last IS NOT NULL;
        IF random() < 0.1 THEN ROLLBACK; ELSE COMMIT; END IF;
        EXIT WHEN (SELECT count(*) FROM finished) = 4
              AND cursor_position('t', name) >= (SELECT max(id) FROM sent);
        COMMIT;
        PERFORM pg_sleep(pause);
        COMMIT;
    END LOOP;
END $$;
SQL
wait_for_sql($node, q{SELECT count(*) > 17 FROM pg_inherits WHERE inhparent = 'outbox'::regclass});

my @calls = (
	(map { "CALL produce($_)" } 1 .. 4),
	q{CALL consume('a', 0.002)},
	q{CALL consume('b', 0.02)},
	q{CALL consume('c', 0.005)});
my @sessions = map { session($node) } @calls;

$sessions[-1]->query(q{SET default_transaction_isolation = 'repeatable read'});
$sessions[$_]->start($calls[$_]) for 0 .. $#calls;
is(($sessions[$_]->reply)[1], '', "$calls[$_] meets no error") for 0 .. $#calls;
$_->quit for @sessions;

cmp_ok(sql($node, 'SELECT count(*) FROM sent'), '>', 1000, 'most rows were committed');
for my $consumer (qw(a b c))
{
	is( sql($node, <<"SQL"), 't', "$consumer saw every committed row, once");
SELECT ARRAY(SELECT id FROM seen WHERE consumer = '$consumer' ORDER BY id)
     = ARRAY(SELECT id FROM sent ORDER BY id)
SQL
}

wait_for_sql($node, 'SELECT count(*) FROM reclaim.history', 15);
is(sql($node, 'SELECT count(*) FROM outbox WHERE id <= 1500'), 0, 'the worker dropped what all had read');
is(sql($node, q{SELECT count(*) FROM reclaim_verify('outbox')}), 0, 'nothing is amiss');

# With the library preloaded, a writer remembers that it found no fence.
my $writer = session($node);
my $id = sql($node, q{SELECT last_value + 1 FROM outbox_id_seq});
$writer->query("BEGIN; INSERT INTO outbox VALUES ($id); ROLLBACK");
sql($node, q{SELECT nextval('outbox_id_seq')});
wait_for_sql($node, "SELECT topic_horizon('t') >= $id");
like($writer->messages("INSERT INTO outbox VALUES ($id)"), qr/behind the horizon/,
	'a writer that was admitted once looks again after the horizon has moved');
$writer->quit;

done_testing();
