\i regress/lib/setup.sql
\i regress/lib/brief.sql
\i regress/lib/partitions.sql

CALL test.days('e', 8);
CALL test.read_topic('e', grace => '1 day');
SELECT count(*) FROM topic_reclaim('e');

-- Every condemned partition is sealed, however a row comes.
INSERT INTO e (at) VALUES ('2020-01-01');
INSERT INTO e_1 (at) VALUES ('2020-01-01');
UPDATE e SET body = 'late';
COPY e (at) FROM stdin;
2020-01-01
\.
SET session_replication_role = replica;
INSERT INTO e (at) VALUES ('2020-01-01');
RESET session_replication_role;

-- Renamed, and its name given to another table
ALTER TABLE e_1 RENAME TO "Old one";
CREATE TABLE e_1 (precious text);
-- Renamed, and its name given to a new partition, which is pinned at once
ALTER TABLE e_2 RENAME TO e_2_old;
CREATE TABLE e_2 PARTITION OF e FOR VALUES FROM ('2990-01-01') TO ('2990-01-02');
SELECT reclaim_pin('e', 'e_2');
-- Two that trade names, one of them pinned
SELECT reclaim_pin('e', 'e_3');
ALTER TABLE e_3 RENAME TO e_x;
ALTER TABLE e_4 RENAME TO e_3;
ALTER TABLE e_x RENAME TO e_4;
-- Dropped by hand, and its name and bounds used again for a new row
DROP TABLE e_5;
CREATE TABLE e_5 PARTITION OF e FOR VALUES FROM ('2020-01-05') TO ('2020-01-06');
INSERT INTO e (at) VALUES ('2020-01-05');
-- Detached, to be kept
ALTER TABLE e DETACH PARTITION e_6;
-- Unsealed for a late row
ALTER TABLE e_7 DISABLE TRIGGER USER;
INSERT INTO e (at) VALUES ('2020-01-07');
ALTER TABLE e_7 ENABLE TRIGGER USER;
-- Attached again, for the future
ALTER TABLE e DETACH PARTITION e_8;
DELETE FROM e_8;
ALTER TABLE e ATTACH PARTITION e_8 FOR VALUES FROM ('2991-01-01') TO ('2991-01-02');

SELECT reclaim_alter('e', 'grace', '0');
CALL reclaim_purge('e');
SELECT key, outcome FROM reclaim.history ORDER BY 1;
SELECT key, state FROM reclaim.objects ORDER BY 1;
SELECT key FROM reclaim.pins ORDER BY 1;
SELECT tableoid::regclass, at::date FROM e ORDER BY id;
SELECT count(*) FROM e_1;
INSERT INTO e_6 VALUES (0, now());
INSERT INTO e (at) VALUES ('2991-01-01');
SELECT * FROM reclaim_verify('e');

-- Forgetting takes every trigger away.
SELECT reclaim_forget('e');
SELECT count(*) FROM pg_trigger WHERE tgname LIKE 'pg\_reclaim%';

-- DEFAULT takes no row for a dropped range, even if it is added later.
CALL test.days('d', 2);
CREATE TABLE d_rest PARTITION OF d DEFAULT;
CALL test.read_topic('d');
CALL reclaim_run('d');
INSERT INTO d (at) VALUES ('2020-01-02 23:59:59.999999');
INSERT INTO d (at) VALUES ('2020-01-03'), ('2019-12-31');
UPDATE d SET at = '2020-01-01';
DROP TABLE d_rest;
CREATE TABLE d_rest (body text, at timestamptz NOT NULL, id bigint NOT NULL);
ALTER TABLE d ATTACH PARTITION d_rest DEFAULT;
CALL reclaim_run('d');
INSERT INTO d (at) VALUES ('2020-01-01');

-- One that cannot be dropped delays no other, and is tried again.
CALL test.days('f', 4);
CREATE FUNCTION refuse() RETURNS event_trigger LANGUAGE plpgsql AS $$
BEGIN
    IF EXISTS (SELECT FROM pg_event_trigger_dropped_objects() WHERE object_name IN ('f_2', 'f_3')) THEN
        RAISE 'not this one';
    END IF;
END $$;
CREATE EVENT TRIGGER refuse ON sql_drop EXECUTE FUNCTION refuse();
CALL test.read_topic('f');
CALL reclaim_run('f');
SELECT test.parts('f');
SELECT key, hold, left(detail, 52) FROM reclaim_explain('f') ORDER BY 1;
-- Past recall, a lifted seal still stops the drop, and a detach keeps the table.
DROP EVENT TRIGGER refuse;
ALTER TABLE f_2 DISABLE TRIGGER pg_reclaim_rows;
ALTER TABLE f DETACH PARTITION f_3;
CALL reclaim_run('f');
SELECT key, hold, left(detail, 52) FROM reclaim_explain('f');
ALTER TABLE f_2 ENABLE ALWAYS TRIGGER pg_reclaim_rows;
CALL reclaim_run('f');
SELECT key, outcome FROM reclaim.history WHERE store = 'f' ORDER BY 1;
SELECT count(*) FROM f_3;

-- A partition that is partitioned itself is sealed and dropped whole.
CALL test.days('s', 0);
CREATE TABLE s_1 PARTITION OF s FOR VALUES FROM ('2020-01-01') TO ('2020-01-02') PARTITION BY HASH (id);
CREATE TABLE s_1a PARTITION OF s_1 FOR VALUES WITH (MODULUS 1, REMAINDER 0);
INSERT INTO s (at) VALUES ('2020-01-01');
CALL test.read_topic('s');
SELECT key, bytes > 0 FROM topic_reclaim('s');
INSERT INTO s_1a (at) VALUES ('2020-01-01');
CALL reclaim_run('s');
SELECT to_regclass('s_1a') IS NULL;

-- The store follows its table, and outlives it.
CALL test.days('t', 2);
CALL test.read_topic('t', grace => '1 day');
ALTER TABLE t RENAME TO renamed;
CALL test.days('t_other', 1);
ALTER TABLE t_other RENAME TO t;
SELECT key FROM topic_reclaim('t');
DROP TABLE renamed;
SELECT reclaim_alter('t', 'grace', '0');
CALL reclaim_purge('t');
SELECT key, outcome FROM reclaim.history WHERE store = 't' ORDER BY 1;
SELECT reclaim_forget('t'), reclaim_forget('t');
SELECT count(*) FROM t;
\i regress/lib/teardown.sql
