\i regress/lib/setup.sql
\i regress/lib/brief.sql
\i regress/lib/partitions.sql
\set SHOW_CONTEXT never
SET jit = off;
CREATE ROLE regress_app;
CREATE ROLE regress_reader;
CREATE ROLE regress_backup;
CREATE SCHEMA "My App" AUTHORIZATION regress_app;
GRANT USAGE ON SCHEMA "My App" TO PUBLIC;
SET search_path = "My App", public;

-- A table with all that can be declared on one
SET ROLE regress_app;
ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO regress_backup;
CREATE TABLE kinds (kind int PRIMARY KEY);
INSERT INTO kinds VALUES (1), (2);
CREATE TABLE "Log" (
    gone int,
    "Id" bigint GENERATED ALWAYS AS IDENTITY (START 100) CONSTRAINT pk PRIMARY KEY,
    n serial, kind int NOT NULL DEFAULT 1 REFERENCES kinds ON DELETE CASCADE,
    body text COLLATE "C" CHECK (body <> 'bad'), size int GENERATED ALWAYS AS (length(body)) STORED,
    CONSTRAINT later UNIQUE (n, "Id") DEFERRABLE) WITH (fillfactor = 80);
ALTER TABLE "Log" DROP gone, ADD CONSTRAINT unchecked CHECK (n < 1000) NOT VALID,
    REPLICA IDENTITY USING INDEX pk, ENABLE ROW LEVEL SECURITY;
CREATE INDEX by_body ON "Log" (lower(body)) WHERE kind = 1;
CREATE FUNCTION shout() RETURNS trigger LANGUAGE plpgsql
AS $$ BEGIN NEW.body := NEW.body || '!'; RAISE DEBUG '%', TG_TABLE_NAME; RETURN NEW; END $$;
CREATE TRIGGER shout BEFORE INSERT ON "Log" FOR EACH ROW WHEN (NEW.kind = 1) EXECUTE FUNCTION shout();
CREATE TRIGGER quiet BEFORE INSERT ON "Log" FOR EACH ROW EXECUTE FUNCTION shout();
ALTER TABLE "Log" DISABLE TRIGGER quiet;
CREATE POLICY own ON "Log" FOR SELECT TO regress_reader
USING (EXISTS (SELECT FROM kinds k WHERE k.kind = "Log".kind AND k.kind = 2));
GRANT SELECT ON kinds TO regress_reader;
GRANT SELECT, UPDATE (body) ON "Log" TO regress_reader WITH GRANT OPTION;
REVOKE SELECT ON "Log" FROM regress_backup;
REVOKE TRUNCATE ON "Log" FROM regress_app;
COMMENT ON TABLE "Log" IS 'it''s a log';
COMMENT ON COLUMN "Log".body IS 'text';
COMMENT ON INDEX by_body IS 'an index';
COMMENT ON CONSTRAINT pk ON "Log" IS 'a key';
COMMENT ON TRIGGER shout ON "Log" IS 'a trigger';
COMMENT ON POLICY own ON "Log" IS 'a policy';
CREATE VIEW loud WITH (security_barrier) AS SELECT * FROM "Log" WHERE kind = 1 WITH CHECK OPTION;
INSERT INTO "Log" (kind, body) VALUES (1, 'a'), (2, 'b');
RESET ROLE;
SET client_min_messages = error;
CREATE PUBLICATION logs FOR TABLE "Log" ("Id", body) WHERE ("Id" > 5);

CREATE VIEW public.declared (what) AS
WITH t AS (SELECT * FROM pg_class WHERE relname = 'Log')
SELECT concat_ws(' ', relowner::regrole, relacl, relrowsecurity, relreplident, obj_description(oid)) FROM t
UNION ALL SELECT concat_ws(' ', attname, atttypid, attcollation, attnotnull, attidentity, attgenerated, attacl,
    pg_get_expr(adbin, adrelid), col_description(t.oid, attnum),
    pg_get_serial_sequence(t.oid::regclass::text, attname)::regclass::oid)
FROM t JOIN pg_attribute ON attrelid = t.oid AND attnum > 0 AND NOT attisdropped
LEFT JOIN pg_attrdef ON (adrelid, adnum) = (t.oid, attnum)
UNION ALL SELECT concat_ws(' ', conname, pg_get_constraintdef(c.oid), obj_description(c.oid))
FROM t JOIN pg_constraint c ON conrelid = t.oid
UNION ALL SELECT concat_ws(' ', replace(pg_get_indexdef(indexrelid), 'ONLY ', ''), indisvalid, indisreplident,
    obj_description(indexrelid)) FROM t JOIN pg_index ON indrelid = t.oid
UNION ALL SELECT concat_ws(' ', pg_get_triggerdef(g.oid), tgenabled, obj_description(g.oid))
FROM t JOIN pg_trigger g ON tgrelid = t.oid AND NOT tgisinternal
UNION ALL SELECT concat_ws(' ', polname, polroles, pg_get_expr(polqual, t.oid), obj_description(p.oid))
FROM t JOIN pg_policy p ON polrelid = t.oid
UNION ALL SELECT p::text FROM pg_publication_tables p
UNION ALL SELECT concat(pg_get_viewdef(oid), ARRAY(SELECT unnest(reloptions) ORDER BY 1), relacl)
FROM pg_class WHERE relname = 'loud';
CREATE TABLE public.before AS TABLE declared;
SELECT pg_relation_filenode('"Log"') AS heap, pg_relation_filenode('pk') AS index \gset

RESET client_min_messages;
CALL partition_convert('"Log"', 'Id', '100', premake => 2);
(TABLE before EXCEPT TABLE declared) UNION ALL (TABLE declared EXCEPT TABLE before);
SELECT pg_relation_filenode('"Log_first"') = :heap, pg_relation_filenode('pk_first') = :index;
SELECT store, owner, options FROM reclaim.stores;
SELECT store, tbl, partitions, headroom, default_rows, width, covered_until, problem FROM reclaim.partitioned;

-- No partition is open to a role that the table is not.
SELECT relname, pg_get_expr(relpartbound, oid), reloptions, relreplident, relrowsecurity,
       has_any_column_privilege('regress_reader', oid, 'SELECT, UPDATE'),
       has_table_privilege('regress_backup', oid, 'SELECT')
FROM pg_class WHERE relispartition AND relkind = 'r' ORDER BY 1;

ALTER TABLE "Log" ALTER "Id" RESTART 299;
INSERT INTO loud (body) VALUES ('c'), ('d') ON CONFLICT ("Id") DO NOTHING;
INSERT INTO "Log" ("Id") OVERRIDING SYSTEM VALUE VALUES (100) ON CONFLICT ON CONSTRAINT pk DO NOTHING;
UPDATE "Log" SET body = body || '?' WHERE "Id" = 300;
SELECT tableoid::regclass, * FROM "Log" ORDER BY "Id";
SET ROLE regress_reader;
SELECT body FROM "Log";
CALL partition_convert('kinds', 'kind', '10');
RESET ROLE;

-- Nothing depends on the first partition.
DROP TABLE "Log_first";
INSERT INTO "Log" (body) VALUES ('e');
SELECT "Id", n FROM loud ORDER BY 1;
DELETE FROM kinds;
SELECT count(*) FROM "Log";
DROP PUBLICATION logs;
RESET search_path;

-- By time, the bounds are round in the session's time zone.
SET client_min_messages = error;
SET timezone = 'Asia/Kolkata';
CREATE TABLE hourly (at timestamptz);
CREATE TABLE weekly (at timestamp);
CREATE TABLE monthly (at date);
INSERT INTO monthly VALUES ('1990-01-01'), (current_date + 70);
CALL partition_convert('hourly', 'AT', ' 1 Hour ');
CALL partition_convert('weekly', 'at', '1 week');
CALL partition_convert('monthly', 'at', '3 months', premake => 1);
SELECT store, partitions, covered_until::timestamptz = date_trunc(unit, covered_until::timestamptz)
FROM reclaim.partitioned
JOIN (VALUES ('hourly', 'hour'), ('weekly', 'week'), ('monthly', 'quarter')) u (store, unit) USING (store) ORDER BY 1;

-- A domain, a long name, extended statistics, and a name that a store has
CREATE DOMAIN positive AS bigint CHECK (VALUE > 0);
CREATE TABLE "My App".hourly (id positive, a int, b int,
    CONSTRAINT a_name_that_is_as_long_as_a_name_can_be_in_any_postgresql_build UNIQUE (id));
CREATE STATISTICS "My App".pairs ON a, b FROM "My App".hourly;
INSERT INTO "My App".hourly VALUES (7);
CALL partition_convert('"My App".hourly', 'id', '10');
SELECT store, covered_until, (SELECT count(*) FROM pg_statistic_ext WHERE stxrelid = tbl)
FROM reclaim.partitioned WHERE store ~ 'App';

-- What is refused leaves the table as it was.
CREATE TABLE t (id serial PRIMARY KEY, at timestamptz, day date, small smallint, body text);
CALL partition_convert('t', 'nothing', '1');
CALL partition_convert('t', 'body', '1');
CALL partition_convert('t', 'id', '1 day');
CALL partition_convert('t', 'id', '0');
CALL partition_convert('t', 'id', '3000000000');
CALL partition_convert('t', 'id', NULL);
CALL partition_convert('t', 'id', '10', premake => 0);
CALL partition_convert('t', 'at', '7');
CALL partition_convert('t', 'at', '-1 day');
CALL partition_convert('t', 'day', '1 hour');
CALL partition_convert('t', 'at', '1 day');
ALTER TABLE t DROP CONSTRAINT t_pkey;
INSERT INTO t (at, day, small) VALUES (NULL, 'infinity', 32000);
CALL partition_convert('t', 'at', '1 day');
CALL partition_convert('t', 'day', '1 day');
CALL partition_convert('t', 'small', '1000');
BEGIN;
CALL partition_convert('t', 'id', '10');
ROLLBACK;
CALL partition_convert('hourly', 'at', '1 day');
CALL partition_convert('hourly_first', 'at', '1 day');
CALL partition_convert('"My App".kinds', 'kind', '10');
CREATE MATERIALIZED VIEW counted AS SELECT count(*) FROM t;
CALL partition_convert('t', 'id', '10');
DROP MATERIALIZED VIEW counted;
CREATE FUNCTION label(t) RETURNS text LANGUAGE sql AS 'SELECT $1.body';
CALL partition_convert('t', 'id', '10');
DROP FUNCTION label;
CREATE PUBLICATION both_tables FOR TABLE t, hourly;
CALL partition_convert('t', 'id', '10');
DROP PUBLICATION both_tables;
SELECT reclaim_store_create('files', 'external'), gc_create('files', 'files'), gc_track('files', 't', 'body');
CALL partition_convert('t', 'id', '10');
SELECT gc_untrack('files', 't', 'body');
SELECT relkind, (SELECT count(*) FROM pg_trigger WHERE tgrelid = c.oid) FROM pg_class c WHERE relname = 't';

DROP SCHEMA "My App" CASCADE;
DROP OWNED BY regress_app;
DROP ROLE regress_app, regress_reader, regress_backup;
\i regress/lib/teardown.sql
