\i regress/lib/setup.sql
\i regress/lib/brief.sql
\i regress/lib/partitions.sql

CREATE ROLE regress_owner;
CREATE ROLE regress_app;
CREATE ROLE regress_stranger;
GRANT CREATE ON SCHEMA public TO regress_owner;
SET ROLE regress_owner;

CREATE TABLE kind (id int PRIMARY KEY);
CREATE TABLE area (id int PRIMARY KEY) PARTITION BY RANGE (id);
CREATE TABLE area_all PARTITION OF area DEFAULT;
INSERT INTO kind SELECT generate_series(1, 20);
INSERT INTO area SELECT generate_series(1, 20);
CREATE TABLE e (
    junk int,
    id bigint PRIMARY KEY,
    body text CHECK (body <> 'bad'),
    kind int REFERENCES kind ON DELETE CASCADE,
    area int REFERENCES area ON UPDATE CASCADE,
    twice int GENERATED ALWAYS AS (kind * 2) STORED,
    UNIQUE (area, id) DEFERRABLE) PARTITION BY RANGE (id);
CREATE INDEX ON e (lower(left(body, 9))) WHERE kind > 2;
CREATE TABLE e_1 PARTITION OF e FOR VALUES FROM (MINVALUE) TO (100);
ALTER TABLE e DROP junk;
CREATE TABLE e_2 PARTITION OF e FOR VALUES FROM (100) TO (200);
CREATE TABLE e_rest PARTITION OF e DEFAULT;
INSERT INTO e SELECT n, 'row ' || n, n % 20 + 1, n % 20 + 1 FROM generate_series(1, 199) n;

-- This trigger fires before the mirror's, and changes the row again.
CREATE FUNCTION react() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF TG_TABLE_NAME = 'merged' THEN
        RAISE 'fired for a copied or mirrored row';
    END IF;
    UPDATE public.e SET body = 'second' WHERE id = NEW.id AND body = 'first';
    RETURN NULL;
END $$;
CREATE TRIGGER a_react AFTER INSERT OR UPDATE ON e FOR EACH ROW EXECUTE FUNCTION react();
CREATE TRIGGER b_off AFTER DELETE ON e FOR EACH ROW EXECUTE FUNCTION react();
DO $do$ BEGIN FOR n IN 1 .. 2 LOOP EXECUTE format($$
    CREATE TRIGGER %1$s_own AFTER DELETE ON %1$s FOR EACH ROW WHEN (OLD.id < 0) EXECUTE FUNCTION react();
    ALTER TABLE %1$s ENABLE REPLICA TRIGGER %1$s_own, DISABLE TRIGGER b_off,
        ENABLE ROW LEVEL SECURITY, ADD CHECK (kind > 0), ADD CHECK (id < %2$s),
        SET (fillfactor = 70, toast.autovacuum_enabled = false),
        ALTER body SET STORAGE EXTERNAL, ALTER body SET STATISTICS 7,
        REPLICA IDENTITY USING INDEX %1$s_pkey, CLUSTER ON %1$s_pkey;
    CREATE POLICY few ON %1$s FOR SELECT TO regress_app USING (kind < 3);
    GRANT SELECT, UPDATE (body) ON %1$s TO regress_app $$, 'e_' || n, n * 100);
END LOOP; END $do$;
CREATE INDEX ON e_2 USING brin (kind);
ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO regress_stranger;
SELECT reclaim_store_create('e', 'partitions', 'e', '0'), keyspace_create('e', 'e');

-- Every kind of write, between every two steps
CREATE PROCEDURE write(n int) LANGUAGE sql AS $$
    INSERT INTO e VALUES (-n, 'first', 20, 20);
    UPDATE e SET body = 'first' WHERE id = n + 10;
    UPDATE e SET body = repeat(md5(n::text), 300) WHERE id = n + 30;
    UPDATE e SET id = -id WHERE id = n + 150;
    UPDATE e SET id = id + 1000 WHERE id = n + 170;
    INSERT INTO e VALUES (n + 50, 'new', 20, 20) ON CONFLICT (id) DO UPDATE SET body = 'upsert';
    DELETE FROM e WHERE id = n + 70;
    DELETE FROM kind WHERE id = n + 2;
    UPDATE area SET id = id + 100 WHERE id = n + 10;
$$;
SELECT region_merge('e', 'e_1', 'e_2', merged => 'merged', manual => true) AS merge \gset
SELECT format('CALL write(%s)', n), format('SELECT region_merge_step(%s)', :merge)
FROM generate_series(1, 7) n \gexec
CALL write(8);
CREATE TEMP TABLE before AS TABLE e;
DELETE FROM merged;
SELECT region_merge_step(:merge);
SELECT count(*) FROM before;
(TABLE before EXCEPT ALL TABLE e) UNION ALL (TABLE e EXCEPT ALL TABLE before);

-- What carried over
SELECT pg_get_expr(relpartbound, oid), relowner::regrole, relrowsecurity, reloptions, reltuples > 0,
       (SELECT reloptions FROM pg_class WHERE oid = c.reltoastrelid)
FROM pg_class c WHERE relname = 'merged';
SELECT grantee::regrole, privilege_type FROM pg_class, aclexplode(relacl)
WHERE relname = 'merged' AND grantee <> relowner;
SELECT attstorage, attstattarget, attacl FROM pg_attribute
WHERE attrelid = 'merged'::regclass AND attname = 'body';
SELECT pg_get_indexdef(indexrelid), indisreplident, indisclustered,
       EXISTS (SELECT FROM pg_inherits WHERE inhrelid = indexrelid)
FROM pg_index WHERE indrelid = 'merged'::regclass ORDER BY 1;
SELECT pg_get_constraintdef(oid), conislocal FROM pg_constraint
WHERE conrelid IN ('merged'::regclass, 'e_rest'::regclass) AND contype <> 'n'
ORDER BY conrelid DESC, 1;
SELECT tgname, tgenabled FROM pg_trigger
WHERE tgrelid = 'merged'::regclass AND NOT tgisinternal ORDER BY 1;
SELECT policyname, roles, cmd, qual FROM pg_policies WHERE tablename = 'merged';
SET enable_seqscan = off;
SELECT count(*) FROM e WHERE lower(left(body, 9)) = 'second' AND kind > 2;
RESET enable_seqscan;
SELECT count(*) FROM before WHERE body = 'second' AND kind > 2;

-- The old tables hold nothing back, take no rows, and go.
DELETE FROM kind WHERE id = 1;
SELECT count(*) FROM e WHERE kind = 1;
\set VERBOSITY sqlstate
DELETE FROM area WHERE id = 2;
\set VERBOSITY default
DELETE FROM e_1;
CALL region_merge_wait(:merge);
CALL reclaim_run();
SELECT key, outcome FROM reclaim.history ORDER BY 1;

RESET ROLE;
SELECT reclaim_forget('e'), reclaim_forget('e');
DROP OWNED BY regress_owner CASCADE;
DROP ROLE regress_owner, regress_app, regress_stranger;

-- Without a key, equal rows are told apart by their number.
CREATE TABLE bag (at date, n int, doc json) PARTITION BY RANGE (at);
CREATE TABLE bag_1 PARTITION OF bag FOR VALUES FROM ('2020-01-01') TO ('2020-01-02');
CREATE TABLE bag_2 PARTITION OF bag FOR VALUES FROM ('2020-01-02') TO ('infinity');
INSERT INTO bag SELECT date '2020-01-01' + n % 2, nullif(n % 3, 0), '{}' FROM generate_series(1, 60) n;
SELECT reclaim_store_create('bag', 'partitions', 'bag', '0'), keyspace_create('bag', 'bag');
SELECT region_merge('bag', 'bag_1', 'bag_2', merged => 'bag_all', manual => true) AS merge \gset
\set ECHO errors
SELECT 'DELETE FROM bag_1 WHERE ctid = (SELECT min(ctid) FROM bag_1)',
       'UPDATE bag_2 SET n = 9 WHERE ctid = (SELECT min(ctid) FROM bag_2)',
       'BEGIN', 'DELETE FROM bag', 'ROLLBACK',
       format('SELECT FROM region_merge_step(%s)', :merge)
FROM generate_series(1, 8) \gexec
\set ECHO all
SELECT tableoid::regclass, at, n, count(*) FROM bag GROUP BY 1, 2, 3 ORDER BY 1, 2, 3;
SELECT count(*) FROM pg_index WHERE indrelid = 'bag_all'::regclass;

-- What is refused before anything changes
CALL test.days('r', 2);
SELECT reclaim_store_create('r', 'partitions', 'r', '0'), keyspace_create('r', 'r');
CREATE FUNCTION refusal_after(ddl text, merged text = NULL) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    detail text;
BEGIN
    EXECUTE ddl;
    PERFORM region_merge('r', 'r_1', 'r_2', merged => merged);
    RAISE 'NOT REFUSED';
EXCEPTION WHEN OTHERS THEN
    GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL;
    RETURN SQLSTATE || ': ' || coalesce(nullif(detail, ''), SQLERRM);
END $$;
SET client_min_messages = error;
SELECT refusal_after(ddl) FROM unnest(ARRAY[
    'CREATE PUBLICATION p FOR TABLE r', 'CREATE PUBLICATION p FOR TABLE r_2',
    'CREATE PUBLICATION p FOR ALL TABLES', 'CREATE PUBLICATION p FOR TABLES IN SCHEMA public',
    'ALTER TABLE r ADD UNIQUE (at); CREATE TABLE x (at timestamptz CONSTRAINT fk REFERENCES r (at))',
    'CREATE VIEW v AS TABLE r_2', 'ALTER TABLE r_2 SET UNLOGGED',
    'DROP TABLE r_2; CREATE TABLE r_2 PARTITION OF r
     FOR VALUES FROM (''2020-01-02'') TO (''2020-01-03'') PARTITION BY HASH (id)',
    'GRANT SELECT ON r_2 TO PUBLIC', 'ALTER TABLE r_2 ENABLE ROW LEVEL SECURITY',
    'ALTER TABLE r_1 ADD CHECK (id > 0)', 'ALTER TABLE r_1 ADD EXCLUDE (id WITH =)']) AS ddl;
SELECT refusal_after('SELECT', name)
FROM unnest(ARRAY['r_1', 'bag', 'a.b.c', '""', 'nowhere.x', repeat('x', 63)]) AS name;
SET client_min_messages = warning;

-- DDL in mid-merge fails no writer. It ends the merge, which leaves nothing.
CREATE FUNCTION leftovers() RETURNS bigint LANGUAGE sql
RETURN (SELECT count(*) FROM pg_class WHERE relname = 'r_all')
     + (SELECT count(*) FROM pg_trigger WHERE tgrelid::regclass::text LIKE 'r\_%')
     + (SELECT count(*) FROM pg_constraint WHERE conname LIKE 'pg\_reclaim%')
     + (SELECT count(*) FROM reclaim.rewrite) + (SELECT count(*) FROM reclaim.rewrite_change);
CREATE TABLE r_rest PARTITION OF r DEFAULT;
CREATE PROCEDURE disturb(steps int, ddl text) LANGUAGE plpgsql AS $$
DECLARE
    id bigint := region_merge('r', 'r_1', 'r_2', merged => 'r_all', manual => true);
BEGIN
    COMMIT;
    FOR step IN 1 .. 8 LOOP
        IF step = steps + 1 THEN
            EXECUTE ddl;
            INSERT INTO r (at) VALUES ('2020-01-01');
            COMMIT;
        END IF;
        EXIT WHEN (SELECT error IS NOT NULL FROM reclaim.merges WHERE merge = id);
        PERFORM region_merge_step(id);
        COMMIT;
    END LOOP;
END $$;
\set SHOW_CONTEXT never
ALTER SEQUENCE reclaim.merge_id_seq RESTART 100;
CALL disturb(2, 'ALTER TABLE r ADD extra int');
CALL disturb(4, 'TRUNCATE r_2');
CALL disturb(7, 'ALTER TABLE r ALTER extra TYPE text');
CALL disturb(7, 'ALTER TABLE r_1 DISABLE TRIGGER ALL');
CALL disturb(7, 'DROP TABLE r_all');
CALL disturb(7, 'TRUNCATE r_all');
CALL reclaim_run();
SELECT test.parts('r'), count(*), leftovers() FROM r;

-- A swap that fails after some of its detaches leaves the table as it was.
CALL test.days('w', 4);
SELECT reclaim_store_create('w', 'partitions', 'w', '0'), keyspace_create('w', 'w');
CREATE SEQUENCE detaches;
CREATE FUNCTION trip() RETURNS event_trigger LANGUAGE plpgsql
AS $$ BEGIN PERFORM 1 / (3 - nextval('public.detaches')); END $$;
SELECT region_merge_range('w', 'w_1', 'w_3', manual => true) AS merge \gset
SELECT format('SELECT FROM region_merge_step(%s)', :merge) FROM generate_series(1, 7) \gexec
CREATE EVENT TRIGGER trip ON ddl_command_start EXECUTE FUNCTION trip();
SELECT region_merge_step(:merge);
DROP EVENT TRIGGER trip;
SELECT tableoid::regclass FROM w ORDER BY id;

-- Forgetting the keyspace ends its merge.
SELECT region_merge('r', 'r_1', 'r_2', merged => 'r_all', manual => true) AS merge \gset
SELECT format('SELECT FROM region_merge_step(%s)', :merge) FROM generate_series(1, 6) \gexec
SELECT leftovers();
SELECT reclaim_forget('r');
SELECT leftovers();
\i regress/lib/teardown.sql
