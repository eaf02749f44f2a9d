-- The library meets the tables of a later version.
\i regress/lib/setup.sql
\i regress/lib/brief.sql
SELECT reclaim_store_create('files', 'directory', test.folder('files'), grace => '0');
CALL test.write_files('files', ARRAY['condemned', 'lost', 'unnoticed', 'kept']);
SELECT gc_create('c', 'files');
CREATE TABLE doc (file text);
SELECT gc_track('c', 'doc', 'file');
INSERT INTO doc VALUES ('condemned'), ('lost'), ('unnoticed');
DELETE FROM doc WHERE file = 'condemned';
SELECT key FROM gc_reclaim();

CREATE TABLE event (id serial) PARTITION BY RANGE (id);
CREATE TABLE event_1 PARTITION OF event FOR VALUES FROM (1) TO (100);
SELECT reclaim_store_create('event', 'partitions', 'event');
SELECT topic_create('events', 'event', cursors => '{reader}');

UPDATE pg_extension SET extversion = '9.0' WHERE extname = 'pg_reclaim' RETURNING extversion;
ALTER EVENT TRIGGER pg_reclaim_guard DISABLE;
ALTER TABLE reclaim.gc_queue ADD COLUMN novelty int;
ALTER TABLE reclaim.outbox_fence ADD COLUMN novelty int;

-- Added columns do not matter: writes are followed, and deleting waits.
DELETE FROM doc WHERE file = 'lost';
INSERT INTO event DEFAULT VALUES;
SELECT queued FROM reclaim.collections;
SELECT key FROM gc_reclaim();
CALL reclaim_run();
SELECT test.files('files');
SELECT store, suspension FROM reclaim.status ORDER BY 1;
SELECT key, hold, holder FROM reclaim_explain('files', 'condemned');

-- Tables that make no sense fail no write and no DDL, and there is one warning.
ALTER TABLE reclaim.gc_queue RENAME key TO name;
ALTER TABLE reclaim.outbox_fence RENAME holders TO others;
DELETE FROM doc WHERE file = 'unnoticed';
ALTER TABLE reclaim.gc_source RENAME id TO number;
INSERT INTO doc VALUES ('kept');
INSERT INTO event DEFAULT VALUES;
ALTER TABLE doc ADD COLUMN n int;
CREATE TABLE other ();
DROP TABLE other;
SELECT file FROM doc;

-- With the versions equal again, all the garbage goes.
ALTER TABLE reclaim.gc_source RENAME number TO id;
ALTER TABLE reclaim.gc_queue RENAME name TO key;
ALTER TABLE reclaim.outbox_fence RENAME others TO holders;
ALTER TABLE reclaim.gc_queue DROP COLUMN novelty;
UPDATE pg_extension SET extversion = current_setting('pg_reclaim.version') WHERE extname = 'pg_reclaim';
ALTER TABLE reclaim.outbox_fence DROP COLUMN novelty;
CALL reclaim_run('files');
SELECT key FROM gc_sweep_orphans('c', dry_run => false, force => true);
CALL reclaim_run('files');
SELECT test.files('files');
\i regress/lib/teardown.sql
