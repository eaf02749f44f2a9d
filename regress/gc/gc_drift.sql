\i regress/lib/setup.sql
\i regress/lib/brief.sql
SELECT reclaim_store_create('files', 'directory', test.folder('files'), grace => '0');
SELECT gc_create('c', 'files');
CREATE VIEW files AS SELECT string_agg(f, ' ') FROM test.files('files') f;
CREATE VIEW problems AS
SELECT (SELECT string_agg(problem, '; ') FROM reclaim.tracked), suspension IS NOT NULL OR failures > 0 FROM reclaim.status;
CALL test.write_files('files', '{a,b,c,d,e,f,g,h}');
CREATE TABLE t (id int PRIMARY KEY, f text UNIQUE, meta jsonb);
INSERT INTO t VALUES (1, 'a', '{"file": "b"}');
SELECT gc_track('c', 't', 'f'), gc_track('c', 't', 'meta');

-- A change of type that loses the keys shows until it is undone.
ALTER TABLE t ALTER meta TYPE text;
TABLE problems;
SELECT test.refusal($$gc_sweep_orphans('c', false, true)$$);
ALTER TABLE t ALTER meta TYPE json USING meta::json;
ALTER TABLE t ALTER f TYPE char(10);
TABLE problems;
ALTER TABLE t ALTER f TYPE varchar(10);
TABLE problems;
SELECT gc_untrack('c', 't', 'meta');

-- So do a trigger that is off or gone, and a function that is gone.
ALTER TABLE t DISABLE TRIGGER USER;
ALTER TABLE t ENABLE TRIGGER USER;
SELECT gc_track('c', 't', 'f');
DROP TRIGGER pg_reclaim_gc_1_delete ON t;
SELECT gc_track('c', 't', 'f');
CREATE FUNCTION picky(text) RETURNS text LANGUAGE plpgsql IMMUTABLE AS $$ BEGIN RETURN $1::int; END $$;
CREATE TABLE odd (id int PRIMARY KEY, n text);
SELECT gc_track('c', 'odd', 'picky(n)');

-- One row makes an expression fail.
INSERT INTO odd VALUES (1, '1'), (7, 'seven'), (8, 'eight');
INSERT INTO t VALUES (2, 'c');
DELETE FROM t WHERE id = 2;
\set VERBOSITY terse
CALL reclaim_run();
\set VERBOSITY default
TABLE problems;
SELECT last_error FROM reclaim.status;
DELETE FROM odd WHERE id > 1;
CALL reclaim_run();
TABLE problems;
DROP FUNCTION picky;
TABLE problems;
DROP TABLE odd;
SELECT gc_untrack('c', 'odd');

-- Copy, swap the names, and empty the original.
CREATE TABLE t_new (LIKE t INCLUDING ALL);
INSERT INTO t_new TABLE t;
ALTER TABLE t RENAME TO t_old;
ALTER TABLE t_new RENAME TO t;
TRUNCATE t_old;
CALL reclaim_run();
TABLE problems;
SELECT gc_track('c', 'public.t', 'f');
CALL reclaim_run();
TABLE problems;
TABLE files;

-- Rows that arrive unseen are treated as by INSERT.
CREATE TABLE event (day int, f text, note text) PARTITION BY LIST (day);
CREATE INDEX ON event (f);
SELECT gc_track('c', 'event', 'f');
CREATE TABLE event1 AS SELECT 1 AS day, 'c' AS f, 'c' AS note;
ALTER TABLE event ATTACH PARTITION event1 FOR VALUES IN (1);
UPDATE event1 SET f = 'd';
ALTER TABLE event ATTACH PARTITION event1 FOR VALUES IN (1);
ALTER TABLE event ALTER f TYPE text USING note;
SELECT gc_track('c', 'event', 'f', on_deleted => 'allow');
ALTER TABLE event ALTER f TYPE text USING note;
SELECT gc_track('c', 'event', 'f', on_deleted => 'refuse');
ALTER TABLE event ALTER f TYPE varchar(20), ALTER note TYPE text USING 'x';

-- A missing object is reported with the table that names it.
CREATE TABLE broken AS SELECT 'nowhere.png' AS f;
SELECT gc_track('c', 'broken', 'f'), gc_alias('c', 'logo', 'nowhere.png');
SELECT key, problem, holder FROM reclaim_verify('files') WHERE key = 'nowhere.png';
SELECT gc_untrack('c', 'broken'), gc_unalias('c', 'logo');

-- After a mistaken sweep, tracking the forgotten table saves its files.
SELECT reclaim_alter('files', 'grace', '1 hour');
CREATE TABLE forgotten (f text UNIQUE);
INSERT INTO forgotten VALUES ('e');
SELECT key FROM gc_sweep_orphans('c', dry_run => false, force => true) ORDER BY 1;
SELECT gc_track('c', 'forgotten', 'f');
CALL reclaim_run();
SELECT key, hold, holder FROM reclaim_explain('files', 'e');
SELECT key, regexp_replace(detail, '\w+-\w+-\w+ [\d:.+-]+', 'TIME', 'g') FROM reclaim_explain('files', 'f');
SELECT reclaim_forget('c'), reclaim_alter('files', 'grace', '0');

-- Tenants: tables are tracked as they come to match, however they do.
SELECT gc_create('c', 'files');
CREATE SCHEMA tenant_1 CREATE TABLE doc (f text UNIQUE);
SELECT gc_track_matching('c', 'tenant\_%.doc', 'f');
CREATE SCHEMA tenant_2 CREATE TABLE doc (id int);
CREATE SCHEMA tenant_3;
CREATE TABLE tenant_3.doc AS SELECT 'e'::varchar AS f;
CREATE SCHEMA staging CREATE TABLE doc (f text) PARTITION BY LIST (f)
    CREATE TABLE rest PARTITION OF doc DEFAULT;
ALTER SCHEMA staging RENAME TO tenant_4;
TABLE problems;
ALTER TABLE tenant_2.doc ADD f text;
CREATE TABLE tenant_1.copy (f text);
INSERT INTO tenant_1.doc VALUES ('f');
INSERT INTO tenant_1.copy VALUES ('f'), ('g');
ALTER TABLE tenant_1.doc RENAME TO old;
ALTER TABLE tenant_1.copy RENAME TO doc;
TRUNCATE tenant_1.old;
DROP TABLE tenant_1.old;
INSERT INTO tenant_2.doc VALUES (1, 'h');
INSERT INTO tenant_4.doc VALUES ('e');
DELETE FROM tenant_1.doc WHERE f = 'g';
DELETE FROM tenant_2.doc;
DELETE FROM tenant_4.doc;
DROP TABLE tenant_4.doc;
CALL reclaim_run();
TABLE files;
SELECT tbl, source, problem FROM reclaim.tracked ORDER BY tbl::text;

-- A table that cannot be tracked is made all the same, and suspends the collection.
CREATE TABLE tenant_4.doc (f float8);
SELECT suspension FROM reclaim.status;
DROP TABLE tenant_4.doc;
TABLE problems;
SELECT test.refusal(call) FROM unnest(ARRAY[
    $$gc_untrack('c', 'tenant_1.doc')$$,
    $$gc_track_matching('c', 'doc', 'f')$$,
    $$gc_track_matching('c', 'tenant_*.doc', 'f')$$,
    $$gc_track_matching('c', '%.later', 'f; DROP TABLE t')$$,
    $$gc_untrack_matching('c', '%.doc')$$]) call;
SELECT gc_track_matching('c', 'tenant%.doc', 'typo');
SELECT pattern, source FROM reclaim.tracked_patterns ORDER BY source;
SELECT gc_untrack_matching('c', 'tenant\_%.doc'), gc_untrack_matching('c', 'tenant%.doc', 'typo');
CREATE TABLE tenant_4.doc (f text);
SELECT gc_untrack('c', 'tenant_1.doc');
SELECT tbl FROM reclaim.tracked ORDER BY tbl::text;
\i regress/lib/teardown.sql
