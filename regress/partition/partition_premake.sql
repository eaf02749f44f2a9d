\i regress/lib/setup.sql
\i regress/lib/brief.sql
\i regress/lib/partitions.sql
\set SHOW_CONTEXT never
CREATE FUNCTION bounds(parent regclass) RETURNS SETOF text LANGUAGE sql AS $$
    SELECT relname || ' ' || pg_get_expr(relpartbound, oid) FROM pg_class JOIN pg_inherits ON inhrelid = oid
    WHERE inhparent = parent ORDER BY length(relname), relname $$;
CREATE VIEW health AS
SELECT store, partitions, headroom, default_rows, failures, last_error
FROM reclaim.partitioned JOIN reclaim.status USING (store);

-- An old table is no model for the next partitions.  No dataset is needed.
CREATE TABLE old (id serial) PARTITION BY RANGE (id);
CREATE TABLE old_all PARTITION OF old FOR VALUES FROM (MINVALUE) TO (100);
INSERT INTO old SELECT FROM generate_series(1, 95);
SELECT reclaim_store_create('old', 'partitions', 'old', options => '{"premake": 2}');
CALL reclaim_run('old');
SELECT failures, last_error FROM health;
SELECT test.refusal(format('reclaim_alter(''old'', %L, %L)', setting, value))
FROM (VALUES ('width', '1 day'), ('width', '1.5'), ('width', ''), ('max_lock_wait', '0'),
             ('max_lock_wait', '1 hour')) v (setting, value);
SELECT reclaim_alter('old', 'width', '10');
CALL reclaim_run('old');
SELECT bounds('old');
TABLE health;

-- Running out is a failure at once.  One partition bridges a long jump, and a
-- partition that somebody made further on is met.
CREATE TABLE old_far PARTITION OF old FOR VALUES FROM (5015) TO (5100);
SELECT setval('old_id_seq', 5000);
TABLE health;
CALL reclaim_run('old');
SELECT bounds('old');
TABLE health;

CREATE TABLE wide (at date) PARTITION BY RANGE (at);
SELECT format('CREATE TABLE wide_all PARTITION OF wide FOR VALUES FROM (%L) TO (%L)',
              current_date - 2190, current_date + 1) AS ddl \gset
:ddl;
SELECT reclaim_store_create('wide', 'partitions', 'wide', options => '{"premake": 2}');
CALL reclaim_run('wide');
SELECT reclaim_alter('wide', 'width', '1 day');
CALL reclaim_run('wide');
SELECT * FROM health WHERE store = 'wide';

-- With a width, a table needs no partition to start with.
CREATE TABLE bare (at timestamptz) PARTITION BY RANGE (at);
SELECT reclaim_store_create('bare', 'partitions', 'bare', options => '{"premake": 2, "width": "1 year"}');
CALL reclaim_run('bare');
SELECT partitions, covered_until::timestamptz = date_trunc('year', now()) + '3 years'
FROM reclaim.partitioned WHERE store = 'bare';

-- A burst overflows into DEFAULT.
CREATE TABLE kinds (kind int PRIMARY KEY);
INSERT INTO kinds VALUES (1);
CREATE TABLE b (id serial, kind int DEFAULT 1 REFERENCES kinds, UNIQUE (id)) PARTITION BY RANGE (id);
CREATE TABLE b_1 PARTITION OF b FOR VALUES FROM (0) TO (10);
CREATE TABLE b_rest PARTITION OF b DEFAULT;
CALL test.read_topic('b');
INSERT INTO b SELECT FROM generate_series(1, 34);
CREATE FUNCTION complain() RETURNS trigger LANGUAGE plpgsql
AS $$ BEGIN RAISE 'a trigger fired'; END $$;
CREATE TRIGGER complain BEFORE INSERT OR DELETE ON b FOR EACH ROW EXECUTE FUNCTION complain();
SELECT * FROM health WHERE store = 'b';
SELECT reclaim_alter('b', 'premake', '1'), reclaim_pin('b', 'b_rest');
CALL reclaim_run('b');
SELECT bounds('b');
SELECT tableoid::regclass, min(id), max(id), count(*) FROM b GROUP BY 1 ORDER BY 2;
SELECT * FROM health WHERE store = 'b';
SELECT key FROM reclaim.pins ORDER BY 1;

-- Retention goes on, and the new DEFAULT refuses what was dropped.
DROP TRIGGER complain ON b;
SELECT reclaim_unpin('b', 'b_p10'), cursor_ack('b', 'c', topic_horizon('b'));
INSERT INTO b SELECT FROM generate_series(35, 61);
CALL reclaim_run('b');
SELECT bounds('b');
SELECT tgname FROM pg_trigger WHERE tgrelid = 'b_rest'::regclass AND tgname = 'pg_reclaim_default';

-- Rows that no partition should take stay in DEFAULT, and the others leave.
CREATE TABLE s (gone int, id int, twice int GENERATED ALWAYS AS (id * 2) STORED) PARTITION BY RANGE (id);
CREATE TABLE s_1 PARTITION OF s FOR VALUES FROM (0) TO (10);
CREATE TABLE s_rest PARTITION OF s DEFAULT;
ALTER TABLE s DROP gone;
INSERT INTO s VALUES (NULL), (-5), (1), (31), (42), (999999999);
CREATE TRIGGER complain BEFORE INSERT OR DELETE ON s FOR EACH ROW EXECUTE FUNCTION complain();
CREATE VIEW lost AS TABLE s_rest;
SELECT reclaim_store_create('s', 'partitions', 's', options => '{"premake": 1, "width": "10"}');
CALL reclaim_run('s');
DROP VIEW lost;
CALL reclaim_run('s');
SELECT bounds('s');
SELECT tableoid::regclass, * FROM s ORDER BY id;
SELECT * FROM health WHERE store = 's';

-- This is how a dump of 0.1.0 fills the table that had the view's name.
SELECT test.path('stores.data') AS file \gset
COPY reclaim.partition_store TO :'file';
DELETE FROM reclaim.partition_store;
COPY reclaim.partitioned (store_id, relation, dropped) FROM :'file';
SELECT store, tbl, dropped FROM reclaim.partitioned ORDER BY 1;
\i regress/lib/teardown.sql
