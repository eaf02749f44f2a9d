-- Rows that make no sense keep their partition, and a changed history is read again.
\i regress/lib/setup.sql
\i regress/lib/brief.sql
SET client_min_messages = warning;

-- Each partition n holds the keys from 10n, and the one of the highest key is current.
CREATE PROCEDURE start(id_type text, grace interval = '0', order_column text = NULL) LANGUAGE plpgsql AS $$
BEGIN
    PERFORM reclaim_forget(dataset) FROM reclaim.datasets;
    PERFORM reclaim_forget(store) FROM reclaim.stores;
    DROP TABLE IF EXISTS log;
    EXECUTE format('CREATE TABLE log (seq int, id %s, op char(6), n int) PARTITION BY RANGE (seq)', id_type);
    FOR n IN 1..5 LOOP
        EXECUTE format('CREATE TABLE log_%s PARTITION OF log FOR VALUES FROM (%s) TO (%s)', n, 10 * n, 10 * n + 10);
    END LOOP;
    INSERT INTO log (seq) VALUES (50);
    PERFORM reclaim_store_create('parts', 'partitions', 'log', grace);
    PERFORM journal_create('j', 'parts', 'id', 'op', order_column);
END $$;
CREATE VIEW holds AS SELECT key, hold, holder, detail FROM reclaim_explain('parts') WHERE hold <> 'open';
CREATE VIEW states AS SELECT string_agg(key || ' ' || state, ', ' ORDER BY key) FROM reclaim.objects;

CALL start('int');
INSERT INTO log VALUES (10, NULL, 'add'), (11, NULL, 'add'), (20, 1, 'upsert'), (30, 1, 'delete'),
    (40, 2, 'add'), (41, 2, 'add'), (42, 2, 'delete'), (43, 3, 'delete');
CALL reclaim_run();
TABLE holds;
SELECT reclaim_alter('j', 'compact_live_share', '1');
CALL journal_compact('j');
SELECT count(*) FROM log;
SELECT * FROM reclaim_verify('parts');

-- A new spelling mends one, and an edit another.  The delete of 3 is not forgiven.
SELECT reclaim_alter('j', 'put_ops', 'put,upsert');
BEGIN;
SELECT journal_unseal('j', 'log_1');
DELETE FROM log WHERE seq < 20;
COMMIT;
CALL reclaim_run();
TABLE holds;
BEGIN;
SELECT journal_unseal('j', 'log_4');
UPDATE log SET op = 'update' WHERE seq = 41;
COMMIT;
CALL reclaim_run();
TABLE states;

-- A row that got past the seal saves what was condemned.
CALL start('bigint', '1 hour');
INSERT INTO log VALUES (10, 1, 'put'), (20, 1, 'delete'), (30, 2, 'put'), (31, 2, 'delete');
CALL reclaim_run();
TABLE states;
ALTER TABLE log_1 DISABLE TRIGGER ALL;
INSERT INTO log VALUES (11, 2, 'put'), (12, 3, 'put');
CALL reclaim_run();
TABLE states;

-- So does a partition that comes before those that were read.
CALL start('bigint', '1 hour');
INSERT INTO log VALUES (10, 1, 'put'), (11, 1, 'delete');
CALL reclaim_run();
CREATE TABLE log_0 PARTITION OF log FOR VALUES FROM (0) TO (10);
INSERT INTO log VALUES (0, 1, 'put'), (1, 2, 'put');
CALL reclaim_run();
TABLE states;

-- A dropped delete makes its record live again.
CALL start('bigint');
INSERT INTO log VALUES (10, 1, 'put'), (11, 2, 'put'), (20, 1, 'delete');
CALL reclaim_run();
DROP TABLE log_2;
INSERT INTO log VALUES (51, 2, 'delete');
CREATE TABLE log_6 PARTITION OF log FOR VALUES FROM (60) TO (70);
DELETE FROM log WHERE seq = 50;
INSERT INTO log (seq) VALUES (60);
CALL reclaim_run();
TABLE holds;

-- Older rows in DEFAULT stop the reading.
CALL start('bigint');
CREATE TABLE log_rest PARTITION OF log DEFAULT;
INSERT INTO log VALUES (1, 1, 'put'), (10, 1, 'put'), (11, 1, 'delete');
SELECT test.refusal($$journal_reclaim('j')$$);

-- Rows with one key are taken in the order of order_column.
CALL start('bigint', order_column => 'n');
INSERT INTO log VALUES (10, 1, 'put', 2), (10, 1, 'delete', 1), (20, 2, 'delete', 2), (20, 2, 'put', 1);
CALL reclaim_run();
TABLE holds;

-- Ids are compared as their type does: the first is deleted, and the second is not.
CREATE TYPE colour AS ENUM ('red', 'green');
CREATE TYPE pair AS (a int, b text);
CREATE DOMAIN small AS smallint;
CREATE FUNCTION try(id_type text, added text, kept text, deleted text = NULL) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    CALL start(id_type);
    EXECUTE format($i$INSERT INTO log VALUES (10, %L, 'add'), (20, %L, 'add'), (30, %L, 'delete')$i$,
                   added, kept, coalesce(deleted, added));
    PERFORM journal_reclaim('j');
    RETURN (SELECT string_agg(key || ' ' || left(holder, 50), ', ') FROM holds WHERE hold NOT IN ('pending', 'order', 'snapshot'));
END $$;
SELECT try('numeric', '1.0', '1.01', '1.000');
SELECT try('float8', '0', '1', '-0');
SELECT try('interval', '1 day', '1 hour', '24 hours');
SELECT try('uuid', md5('a'), md5('b'));
SELECT try('text', repeat('long', 100000), '');
SELECT try('colour', 'red', 'green');
SELECT try('pair', '(1,a)', '(1,b)');
SELECT try('int[]', '{1,2}', '{2,1}');
SELECT try('small', '-32768', '32767');
SELECT try('bigint', '-9223372036854775808', '9223372036854775807');
SELECT try('bit(3)', '101', '010');
-- These two have the same hash.
SELECT try('bigint[]', '{1}', '{4294967296}');
SELECT test.refusal($$try('json', '1', '2')$$);

\i regress/lib/teardown.sql
