\i regress/lib/setup.sql
\i regress/lib/brief.sql
\i regress/lib/partitions.sql

-- What cannot be a store
CREATE TABLE plain (id int);
CREATE TABLE listed (id int) PARTITION BY LIST (id);
CREATE TABLE paired (a int, b int) PARTITION BY RANGE (a, b);
CREATE TABLE computed (a int) PARTITION BY RANGE ((a + 1));
CREATE TABLE worded (a text) PARTITION BY RANGE (a);
CREATE TABLE nested (a int) PARTITION BY RANGE (a);
CREATE TABLE nested_1 PARTITION OF nested FOR VALUES FROM (0) TO (9) PARTITION BY RANGE (a);
SELECT test.refusal(format('reclaim_store_create(''s'', ''partitions'', %L)', location))
FROM unnest(ARRAY[NULL, '', 'a.b.c.d', '"', 'nested; --', 'plain', 'listed', 'paired',
                  'computed', 'worded']) AS location;
SELECT test.refusal(format('reclaim_store_create(''s'', ''partitions'', ''nested'', options => %L)', o))
FROM unnest(ARRAY['{"premake": 1001}', '{"time_zone": "Mars/Base"}', '{"seal_after": "-1 s"}']) AS o;
SELECT reclaim_store_create('s', 'partitions', 'nested');
SELECT test.refusal($$reclaim_store_create('again', 'partitions', 'public.nested')$$);
SELECT test.refusal($$reclaim_store_create('inside', 'partitions', 'nested_1')$$);

-- Only the bounds count, whatever the names say.
CREATE TABLE e (id bigserial, at date) PARTITION BY RANGE (at);
CREATE TABLE e_p2999 PARTITION OF e FOR VALUES FROM (MINVALUE) TO ('2020-01-01');
CREATE TABLE e_p2020_01_01 PARTITION OF e FOR VALUES FROM ('2020-01-01') TO ('2990-01-01');
CREATE TABLE e_p2020_01_02 PARTITION OF e FOR VALUES FROM ('2990-01-01') TO ('2991-01-01');
CREATE TABLE e_p2020_01_03 PARTITION OF e FOR VALUES FROM ('2991-01-01') TO (MAXVALUE);
CREATE TABLE e_p2020_01_04 PARTITION OF e DEFAULT;
INSERT INTO e (at) VALUES ('2019-01-01'), ('2020-01-01'), (NULL);
CALL test.read_topic('e');
CALL reclaim_run('e');
SELECT test.parts('e');
SELECT key, detail FROM reclaim_explain('e') WHERE hold = 'open' ORDER BY 1;

-- seal_after leaves room for late rows.
CALL test.days('late', 2);
CALL test.read_topic('late', options => '{"seal_after": "500 years"}');
CALL reclaim_run('late');
SELECT test.parts('late');

-- A date ends in the store's time zone, not in the caller's.
CREATE TABLE z (id bigserial, at timestamp) PARTITION BY RANGE (at);
SELECT format('CREATE TABLE z_1 PARTITION OF z FOR VALUES FROM (MINVALUE) TO (%L)',
              localtimestamp - interval '2 hours') AS ddl \gset
:ddl;
CALL test.read_topic('z', options => '{"time_zone": "America/Lima"}');
CALL reclaim_run('z');
SELECT test.parts('z');
SELECT reclaim_alter('z', 'time_zone', 'Asia/Tokyo');
CALL reclaim_run('z');
SELECT test.parts('z');

-- A stray high id does not finish the partition that the sequence is in.
CREATE TABLE n (id smallserial CHECK (id > 0)) PARTITION BY RANGE (id);
CREATE TABLE n_1 PARTITION OF n FOR VALUES FROM (1) TO (10001);
CREATE TABLE n_2 PARTITION OF n FOR VALUES FROM (10001) TO (20001);
INSERT INTO n VALUES (DEFAULT), (15000);
CALL test.read_topic('n');
CALL reclaim_run('n');
SELECT test.parts('n');

-- Partitions are made ahead, up to the end of the type.
SELECT reclaim_alter('n', 'premake', '5');
CALL reclaim_run('n');
SELECT relname, pg_get_expr(relpartbound, oid) FROM pg_class WHERE relname LIKE 'n\_p%' ORDER BY 1;

-- By the calendar, in the store's zone, and with the indexes
CREATE TABLE m (id bigserial, at timestamptz, PRIMARY KEY (id, at)) PARTITION BY RANGE (at);
SET timezone = 'Europe/Berlin';
CREATE TABLE m_1 PARTITION OF m FOR VALUES FROM ('2990-02-01') TO ('2990-03-01');
CREATE TABLE m_rest PARTITION OF m DEFAULT;
CALL test.read_topic('m', options => '{"premake": 3}');
SET timezone = 'UTC';
CALL reclaim_run('m');
SELECT relname, pg_get_expr(relpartbound, oid), relhasindex
FROM pg_class WHERE relname LIKE 'm\_p2%' AND relkind = 'r' ORDER BY 1;

-- The store's owner must own the table, and all DDL runs as that role.
CREATE ROLE regress_keeper;
CALL test.days('k', 2);
SELECT test.refusal($$reclaim_store_create('k', 'partitions', 'k', owner => 'regress_keeper')$$);
ALTER TABLE k OWNER TO regress_keeper;
ALTER TABLE k_1 OWNER TO regress_keeper;
ALTER TABLE k_2 OWNER TO regress_keeper;
CREATE FUNCTION say_who() RETURNS event_trigger LANGUAGE plpgsql
AS $$ BEGIN RAISE WARNING '% as %', tg_tag, current_user; END $$;
SET ROLE regress_keeper;
CALL test.read_topic('k');
SELECT reclaim_pin('k', 'k_2');
RESET ROLE;
CREATE EVENT TRIGGER say_who ON ddl_command_end EXECUTE FUNCTION say_who();
\set SHOW_CONTEXT never
CALL reclaim_run('k');
DROP EVENT TRIGGER say_who;
DROP TABLE k;
DROP ROLE regress_keeper;
\i regress/lib/teardown.sql
