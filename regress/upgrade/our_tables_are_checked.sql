-- A superuser changes the extension's tables.
\i regress/lib/setup.sql
\set SHOW_CONTEXT never
SELECT reclaim_store_create('files', 'directory', test.folder('files'), grace => '0');
CALL test.write_files('files', ARRAY['a', 'b']);
SELECT gc_create('c', 'files');
CREATE TABLE doc (file text);
SELECT gc_track('c', 'doc', 'file');
INSERT INTO doc VALUES ('a'), ('b');

-- What would break them is refused.
CREATE INDEX ON reclaim.gc_queue (lower(key));
\set VERBOSITY terse
CREATE INDEX CONCURRENTLY ON reclaim.gc_queue (key) WHERE key > '';
CREATE INDEX ON reclaim.gc_queue USING hash (key);
CREATE UNIQUE INDEX ON reclaim.gc_queue (key);
ALTER TABLE reclaim.gc_queue ADD UNIQUE (key);
ALTER TABLE reclaim.object ADD COLUMN note text;
ALTER TABLE reclaim.store ALTER name TYPE bytea USING NULL;
ALTER TABLE reclaim.object DROP CONSTRAINT object_pkey;
ALTER TABLE reclaim.object RENAME key TO name;
ALTER TABLE reclaim.object RENAME TO thing;
ALTER TABLE reclaim.object SET SCHEMA public;
ALTER INDEX reclaim.object_by_key RENAME TO other;
DROP INDEX reclaim.object_by_key;
ALTER SCHEMA reclaim RENAME TO other;

-- Tuning is not.
CREATE INDEX mine ON reclaim.gc_queue (key DESC);
ALTER TABLE reclaim.gc_queue SET (fillfactor = 90);
REINDEX TABLE CONCURRENTLY reclaim.object;
VACUUM FULL reclaim.deletion;
DELETE FROM doc WHERE file = 'a';
CALL reclaim_run();
DROP INDEX reclaim.mine;

-- Past the guard, each change gives an error when the table is opened.
ALTER EVENT TRIGGER pg_reclaim_guard DISABLE;
CREATE FUNCTION pg_temp.after(change text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    detail text;
BEGIN
    EXECUTE change;
    UPDATE doc SET file = 'c';
    RAISE 'no error';
EXCEPTION WHEN invalid_table_definition THEN
    GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL;
    RETURN detail;
END $$;
SELECT pg_temp.after(change) FROM unnest(ARRAY[
    'CREATE INDEX odd ON reclaim.gc_queue (lower(key))',
    'CREATE INDEX odd ON reclaim.gc_queue (key) WHERE collection_id > 0',
    'CREATE INDEX odd ON reclaim.gc_queue USING brin (key)',
    'ALTER TABLE reclaim.gc_queue ADD COLUMN note text',
    'ALTER TABLE reclaim.deletion DROP COLUMN reused',
    'ALTER TABLE reclaim.object ALTER deleting_at TYPE text',
    'DROP INDEX reclaim.object_by_key',
    'DROP INDEX reclaim.object_by_key; CREATE UNIQUE INDEX object_by_key ON reclaim.object (key, store_id)']) change;

-- A pass shows it, and goes on once it is undone.
DELETE FROM doc;
CREATE INDEX odd ON reclaim.object (lower(key));
CALL reclaim_run();
SELECT failures, last_error FROM reclaim.status;
DROP INDEX reclaim.odd;
CALL reclaim_run();
SELECT count(*) FROM test.files('files');
\i regress/lib/teardown.sql
