\i regress/lib/setup.sql
\i regress/lib/brief.sql
SET client_min_messages = warning;
SELECT reclaim_store_create('files', 'directory', test.folder('files')), gc_create('c', 'files');
CREATE FUNCTION scans(tbl regclass) RETURNS bigint LANGUAGE sql RETURN pg_stat_get_xact_numscans(tbl);

-- gc_track() locks out writers, so it reads only a sample, and leaves the rest to the next pass.
CREATE TABLE doc AS SELECT 'n' || n AS file FROM generate_series(1, 1000) n;
SELECT gc_expect('c', '{n1000,lost}', '0');
SELECT key FROM gc_reclaim();
BEGIN;
SELECT pg_stat_get_xact_tuples_returned('doc'::regclass) AS before \gset
SELECT gc_track('c', 'doc', 'file');
SELECT pg_stat_get_xact_tuples_returned('doc'::regclass) - :before;
COMMIT;
CALL reclaim_run();
SELECT key FROM reclaim.objects WHERE state = 'condemned';

-- A GIN index serves a few keys.  For many, its pending list makes the table quicker to read.
CREATE TABLE album (files text[]) WITH (autovacuum_enabled = off);
CREATE INDEX ON album USING gin (files);
SELECT gc_track('c', 'album', 'files');
INSERT INTO album SELECT array_agg('k' || n) FROM generate_series(1, 4000) n;
INSERT INTO album VALUES ('{k1,k3999}');
CALL reclaim_run();
BEGIN;
UPDATE album SET files = files[3:] WHERE cardinality(files) > 2;
SELECT scans('album') AS before \gset
SELECT key FROM gc_reclaim();
SELECT scans('album') - :before;
DELETE FROM album WHERE cardinality(files) > 2;
SELECT scans('album') AS before \gset
SELECT count(*), bool_or(key = 'k3999') FROM gc_reclaim();
SELECT scans('album') > :before;
COMMIT;
\i regress/lib/teardown.sql
