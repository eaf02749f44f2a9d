-- With no cursor a topic needs no ids, and puts no trigger on the table.
\i regress/lib/setup.sql
\i regress/lib/brief.sql
\i regress/lib/partitions.sql
CREATE VIEW triggers AS SELECT count(*) FROM pg_trigger WHERE tgname LIKE 'pg_reclaim%';
CREATE PROCEDURE add_days(parent text) LANGUAGE plpgsql AS $$
BEGIN
    FOR age IN REVERSE 9 .. -1 BY 2 LOOP
        EXECUTE format('CREATE TABLE %I PARTITION OF %I FOR VALUES FROM (%L) TO (%L)',
                       parent || '_' || age + 1, parent, current_date - age - 2, current_date - age);
    END LOOP;
    PERFORM reclaim_store_create(parent, 'partitions', parent, grace => '0');
    PERFORM topic_create(parent, parent, retention_time => '7 days');
END $$;

-- Ids that are uuids, ids from a pool, and rows that move in when they are relayed
CREATE TABLE u (id uuid DEFAULT gen_random_uuid(), at timestamptz) PARTITION BY RANGE (at);
CREATE SEQUENCE pool INCREMENT 50 CACHE 5;
CREATE TABLE p (id bigint NOT NULL DEFAULT nextval('pool'), at date) PARTITION BY RANGE (at);
CREATE TABLE box (id bigserial, relayed boolean, at timestamp) PARTITION BY LIST (relayed);
CREATE TABLE waiting PARTITION OF box FOR VALUES IN (false);
CREATE TABLE r PARTITION OF box FOR VALUES IN (true) PARTITION BY RANGE (at);
CALL add_days('u');
CALL add_days('p');
CALL add_days('r');
TABLE triggers;
INSERT INTO u (at) VALUES (current_date - 10), (current_date - 1);
INSERT INTO p (at) VALUES (current_date - 10), (current_date - 1);
INSERT INTO box (relayed, at) VALUES (false, current_date - 1), (true, current_date - 10);
CALL reclaim_run();
INSERT INTO p VALUES (2, current_date);
UPDATE box SET relayed = true;
SELECT test.parts('u'), test.parts('p'), test.parts('r');
SELECT (SELECT count(*) FROM u), (SELECT count(*) FROM p), (SELECT count(*) FROM r);
SELECT hold, holder FROM reclaim_explain('u', 'u_6');
SELECT sum(failures) FROM reclaim.status;
TABLE triggers;

-- Only a cursor that is acknowledged needs ordered ids, and the trigger.
SELECT test.refusal($$cursor_create('u', 'c')$$);
SELECT test.refusal($$cursor_create('p', 'c')$$);
SELECT test.refusal($$topic_horizon('u')$$);
CALL test.days('e', 3);
SELECT reclaim_store_create('e', 'partitions', 'e', grace => '1 day');
SELECT topic_create('e', 'e', retention_time => '1 day'), topic_horizon('e');
BEGIN READ ONLY;
SELECT test.refusal($$topic_horizon('e')$$);
COMMIT;
SELECT key FROM topic_reclaim('e');
-- It saves the partitions that were condemned with their ids unread.
SELECT cursor_create('e', 'c');
SELECT cursor_ack('e', 'c', 1);
SELECT key FROM topic_reclaim('e');
INSERT INTO e VALUES (1, '2020-01-03');
SELECT cursor_drop('e', 'c');
INSERT INTO e VALUES (1, '2020-01-03');
CALL reclaim_run();
SELECT count(*) FROM pg_trigger WHERE tgname = 'pg_reclaim_ids';

-- retention_bytes does not count the empty partitions ahead.
CREATE TABLE n (k int PRIMARY KEY) PARTITION BY RANGE (k);
SELECT format('CREATE TABLE n%s PARTITION OF n FOR VALUES FROM (%s) TO (%s)', k, k, k + 1)
FROM generate_series(1, 9) k \gexec
INSERT INTO n VALUES (1), (2), (3);
SELECT reclaim_store_create('n', 'partitions', 'n', grace => '0');
SELECT topic_create('n', 'n', retention_bytes => 2 * pg_total_relation_size('n1'));
SELECT key FROM topic_reclaim('n');
\i regress/lib/teardown.sql
