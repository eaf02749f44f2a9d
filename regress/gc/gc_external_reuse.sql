\i regress/lib/setup.sql
-- An external store cannot be asked whether a deleted key was written again.
\pset tuples_only on
\pset format unaligned
\set VERBOSITY sqlstate
SET client_min_messages = warning;
CREATE TABLE photos (file text PRIMARY KEY);
SELECT reclaim_store_create('nas', 'external', 'the filer', grace => '0'),
       gc_create('photos', 'nas'), gc_track('photos', 'photos', 'file') \gset
INSERT INTO photos VALUES ('cat');
DELETE FROM photos;
CALL reclaim_run();
SELECT key FROM reclaim_claim('nas'), reclaim_confirm(claim, ARRAY[key]);
-- So the key is refused,
INSERT INTO photos VALUES ('cat');
-- until its reuse is announced.
SELECT gc_expect('photos', '{cat}') \gset
INSERT INTO photos VALUES ('cat') RETURNING file;
DROP EXTENSION pg_reclaim CASCADE;
\i regress/lib/teardown.sql
