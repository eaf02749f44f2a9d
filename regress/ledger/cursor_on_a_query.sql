-- A consumer that keeps its own offset, and a role for each cursor
\i regress/lib/setup.sql
\i regress/lib/brief.sql
\i regress/lib/partitions.sql
CREATE VIEW seen AS
SELECT id, problem, (SELECT count(*) FROM reclaim.objects WHERE state <> 'live') AS condemned,
       (SELECT failures FROM reclaim.status)
FROM reclaim.cursors WHERE cursor = 'relay';
CALL test.days('e', 4);
CREATE SCHEMA app;
CREATE TABLE app.offsets (name text, last_id int);
INSERT INTO app.offsets VALUES ('relay', 1), ('other', 0);
SELECT reclaim_store_create('e', 'partitions', 'e', grace => '1 day');
SELECT topic_create('e', 'e'), topic_create('ledgers');

-- Bad input
CREATE TEMP TABLE mine (id int);
SELECT test.refusal(format($$cursor_create('e', 'c', query => %L)$$, query))
FROM unnest(ARRAY['', 'SELEC 1', 'SELECT 1; SELECT 2', 'DELETE FROM app.offsets RETURNING 1',
                  'WITH d AS (DELETE FROM app.offsets RETURNING 1) TABLE d',
                  'SELECT 1 INTO made', 'SELECT last_id FROM app.offsets FOR UPDATE',
                  'SELECT id FROM mine', 'SELECT id FROM nowhere', 'SELECT $1', 'SELECT 1, 2',
                  'SELECT now()', 'SELECT last_id FROM app.offsets', 'SELECT nextval(''e_id_seq'')',
                  'SELECT 5', 'SELECT 1' || repeat(' ', 9000)]) query;
SELECT test.refusal($$cursor_create('e', 'c', slot => 'nope')$$);
SELECT test.refusal($$cursor_create('e', 'c', slot => 'nope', query => 'SELECT 1')$$);
SELECT test.refusal($$cursor_create('ledgers', 'c', query => 'SELECT 1')$$);
SELECT count(*) FROM reclaim.cursors;

-- It is read as typed, under the caller's search_path, and needs no trigger.
SET search_path = public, app;
SELECT cursor_create('e', 'relay', query => E'select LAST_ID\r\nfrom offsets where name = ''relay''; -- ours');
RESET search_path;
SELECT count(*) FROM pg_trigger WHERE tgname LIKE 'pg_reclaim%';
SELECT test.refusal($$cursor_ack('e', 'relay', 2)$$);
SELECT test.refusal($$cursor_position('e', 'relay')$$);
UPDATE app.offsets SET last_id = 3;
SELECT key FROM topic_reclaim('e', dry_run => true);
CALL reclaim_run();
TABLE seen;
SELECT backlog_entries FROM reclaim.cursors;

-- A consumer that goes back saves its rows, even if only a purge runs.
UPDATE app.offsets SET last_id = 2;
CALL reclaim_run();
TABLE seen;
UPDATE app.offsets SET last_id = 1;
SELECT reclaim_alter('e', 'grace', '0'), reclaim_pin('e', 'e_1');
CALL reclaim_purge();
SELECT test.parts('e');
TABLE seen;

-- NULL, an error and an id that does not exist yet hold everything.
SELECT reclaim_unpin('e', 'e_1');
UPDATE app.offsets SET last_id = NULL;
CALL reclaim_run();
TABLE seen;
SELECT key, hold, holder, detail FROM reclaim_explain('e');
UPDATE app.offsets SET last_id = 1700000000;
CALL reclaim_run();
TABLE seen;
UPDATE app.offsets SET last_id = 2;
ALTER TABLE app.offsets RENAME TO moved;
CALL reclaim_run();
SELECT test.parts('e'), last_error FROM reclaim.status;
ALTER TABLE app.moved RENAME TO offsets;
CALL reclaim_run();
SELECT test.parts('e');
TABLE seen;

-- The ttl overrules it.
SELECT reclaim_alter('e', 'grace', '1 day'), reclaim_alter('e', 'ttl', '1 day');
CALL reclaim_run();
CALL reclaim_run();
TABLE seen;
SELECT reclaim_alter('e', 'ttl', NULL);
TABLE seen;

-- Roles: "a" is a member of the topic's owner, and "b" is not.
CREATE ROLE regress_topic;
CREATE ROLE regress_a IN ROLE regress_topic;
CREATE ROLE regress_b;
SELECT format('ALTER TABLE %s OWNER TO regress_topic', relid) FROM pg_partition_tree('e') \gexec
SELECT reclaim_alter('e', 'owner', 'regress_topic');
SELECT cursor_create('e', 'a', owner => 'regress_a'), cursor_create('e', 'b'), cursor_create('e', 'shared');
SELECT cursor_set_owner('e', 'b', 'regress_b');
SET ROLE regress_a;
SELECT test.refusal(call) FROM unnest(ARRAY[
    $$cursor_drop('e', 'b')$$, $$cursor_ack('e', 'b', 3)$$, $$cursor_seek('e', 'b', 3)$$,
    $$cursor_set_owner('e', 'b', 'regress_a')$$,
    $$cursor_ack('e', 'a', 3)$$, $$cursor_ack('e', 'shared', 3)$$]) call;
SELECT left(test.refusal($$cursor_create('e', 'spy', query => 'SELECT 1', owner => 'regress_b')$$), 5);
SET ROLE regress_b;
SELECT cursor_ack('e', 'b', topic_horizon('e'));
SELECT cursor, owner, id, backlog_entries, cursor_position('e', 'b') FROM reclaim.cursors;
SELECT test.refusal(call) FROM unnest(ARRAY[
    $$cursor_drop('e', 'a')$$, $$cursor_drop('e', 'shared')$$, $$cursor_create('e', 'more')$$,
    $$reclaim_alter('e', 'ttl', '0')$$]) call;
RESET ROLE;
-- A query runs as the cursor's role.
SELECT test.refusal($$cursor_create('e', 'q', query => 'SELECT min(last_id) FROM app.offsets', owner => 'regress_b')$$);
SET ROLE regress_topic;
SELECT cursor_drop('e', 'b');
SET ROLE regress_b;
SELECT test.refusal($$topic_horizon('e')$$);
RESET ROLE;
SELECT reclaim_forget('e');
DROP OWNED BY regress_topic;
DROP ROLE regress_a, regress_b, regress_topic;
\i regress/lib/teardown.sql
