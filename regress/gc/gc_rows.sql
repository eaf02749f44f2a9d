\i regress/lib/setup.sql
\pset tuples_only on
\pset format unaligned
SELECT reclaim_store_create('files', 'directory', test.folder('files'), grace => '0');
SELECT gc_create('c', 'files');
CREATE VIEW files AS SELECT string_agg(f, ' ') FROM test.files('files') f;
CREATE TABLE owner (id int PRIMARY KEY);
CREATE TABLE doc (id int PRIMARY KEY, owner int REFERENCES owner ON DELETE CASCADE, file text, note text);
CREATE TABLE album (id int, files varchar[]);
CREATE INDEX ON doc (file) WHERE file IS NOT NULL;
SELECT gc_track('c', 'doc', 'file');
SELECT gc_track('c', 'doc', 'doc.FILE');
SELECT gc_track('c', 'album', 'files');
CREATE INDEX ON album USING gin (files);
SELECT gc_track('c', 'album', 'files');
SELECT * FROM reclaim.tracked ORDER BY source;

CALL test.write_files('files', '{a,b,c,d,e,f,g,h,untracked}');
INSERT INTO owner VALUES (1);
INSERT INTO doc VALUES (1, NULL, 'a'), (2, NULL, 'b'), (3, NULL, 'c'), (4, 1, 'd'), (5, NULL, 'e'),
    (6, NULL, NULL), (7, NULL, '');
INSERT INTO album VALUES (1, '{a,f,f,NULL,g}'), (2, '{{h},{h}}');
SELECT count(*) FROM reclaim.objects;
SELECT * FROM gc_references('c', 'a');
SELECT key, hold, holder, detail FROM reclaim_explain('files', 'f');

-- Two tables name a key and one row goes; one UPDATE swaps two keys.
DELETE FROM doc WHERE id IN (1, 6, 7);
UPDATE doc SET file = translate(file, 'bc', 'cb');
CALL reclaim_run();
TABLE files;

-- An UPDATE that leaves the key alone queues nothing.
UPDATE doc SET note = 'x', file = file;
SELECT queued FROM reclaim.collections;

-- A rollback loses nothing.
BEGIN;
DELETE FROM doc;
SELECT key FROM gc_reclaim() ORDER BY 1;
ROLLBACK;
CALL reclaim_run();

-- Cascade, UPDATE, MERGE, an array's element, the replica role, TRUNCATE
DELETE FROM owner;
UPDATE doc SET file = NULL WHERE file = 'b';
MERGE INTO doc USING (VALUES ('c')) v (file) ON doc.file = v.file WHEN MATCHED THEN DELETE;
UPDATE album SET files = '{a,f}' WHERE id = 1;
SELECT key, hold FROM reclaim_explain('files');
SELECT * FROM gc_reclaim(dry_run => true);
SELECT * FROM gc_reclaim() ORDER BY key;
CALL reclaim_purge();
TABLE files;
SET session_replication_role = replica;
DELETE FROM doc;
RESET session_replication_role;
TRUNCATE album;
CALL reclaim_run();
TABLE files;

-- A deleted key is refused, one row at a time or among many, until it exists again.
VACUUM reclaim.object;
INSERT INTO doc (id, file) VALUES (1, 'a');
INSERT INTO doc (id, file) SELECT n, CASE n WHEN 900 THEN 'b' ELSE 'new' || n END FROM generate_series(100, 999) n;
SELECT gc_expect('c', '{a}', '0');
CALL test.write_files('files', '{a}');
INSERT INTO doc (id, file) VALUES (1, 'a');
CALL reclaim_run();
TABLE files;

-- Undo: putting the row back within the grace saves the object.
SELECT reclaim_alter('files', 'grace', '1 hour');
DELETE FROM doc;
CALL reclaim_run();
SELECT key, hold FROM reclaim_explain('files');
SELECT condemned_at AS first FROM reclaim.objects \gset
INSERT INTO doc (id, file) VALUES (1, 'a');
DELETE FROM doc;
CALL reclaim_run();
SELECT condemned_at > :'first' AS grace_restarted FROM reclaim.objects;
INSERT INTO doc (id, file) VALUES (1, 'a');
SELECT reclaim_alter('files', 'grace', '0');
SELECT key, hold, holder FROM reclaim_explain('files');
CALL reclaim_purge();
CALL reclaim_run();
SELECT count(*) FROM reclaim.objects;
TABLE files;

-- What cannot be a key fails no write and deletes nothing, and is reported.
INSERT INTO doc (id, file) VALUES (2, 'https://cdn/untracked'), (3, '../files/untracked'), (4, repeat('x', 2000)), (5, 'absent');
SELECT left(key, 30), problem FROM reclaim_verify('files', '0') ORDER BY 1;
DELETE FROM doc WHERE id IN (2, 3, 4);
CALL reclaim_run();
TABLE files;

-- Each type and kind of expression, with an index and without
CREATE DOMAIN filename AS text;
CREATE FUNCTION picky(text) RETURNS text LANGUAGE plpgsql IMMUTABLE
AS $$ BEGIN RETURN 'p' || $1::int; END $$;
CREATE TABLE typed (u uuid, s int2, b int8[], d filename, ds filename[], j jsonb, "Odd name" text);
SET client_min_messages = warning;
SELECT count(gc_track('c', 'typed', source))
FROM unnest(ARRAY['u', 's', 'b', 'd', 'ds', $$j ->> 'cover'$$, $$jsonb_path_query_array(j, '$.pages[*].file')$$,
                  'Odd name', $$'thumb/' || s$$, $$picky(j ->> 'n')$$]) source;
RESET client_min_messages;
SELECT source FROM reclaim.tracked WHERE tbl = 'typed'::regclass ORDER BY 1;
\set keys '{a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11,-7,5000000000,dom,doms,cover,page,12,odd,thumb/-7,p3}'
CALL test.write_files('files', :'keys');
INSERT INTO typed SELECT 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', -7, '{5000000000}', 'dom', '{doms}',
    '{"cover": "cover", "n": 3, "pages": [{"file": "page"}, {"file": 12}]}', 'odd' FROM generate_series(1, 2);
SELECT gc_expect('c', :'keys', '0');
CALL reclaim_run();
CREATE INDEX ON typed (u);
CREATE INDEX ON typed USING hash (s);
CREATE INDEX ON typed USING gin (b);
CREATE INDEX ON typed (d);
CREATE INDEX ON typed ((j ->> 'cover'));
SELECT gc_track('c', 'typed', source) FROM unnest(ARRAY['u', 's', 'b', 'd', $$j ->> 'cover'$$]) source;
SELECT gc_expect('c', :'keys', '0');
CALL reclaim_run();
SELECT sum(count) FROM unnest(:'keys'::text[]) key, gc_references('c', key);

-- An expression that fails on a row lets the write through, and stops deletion.
INSERT INTO typed (j) VALUES ('{"n": "three"}');
DELETE FROM typed WHERE u IS NOT NULL;
\set VERBOSITY terse
CALL reclaim_run();
DELETE FROM typed;
CALL reclaim_run();
TABLE files;

-- Bad input
CREATE TEMP TABLE scratch (file text);
CREATE TABLE odd (f float8, t timestamptz, file text);
SELECT gc_track('nothing', 'odd', 'file');
SELECT gc_track('c', NULL, 'file');
SELECT gc_track('c', 0, 'file');
SELECT gc_track('c', 'files', 'string_agg');
SELECT gc_track('c', 'pg_class', 'oid');
SELECT gc_track('c', 'reclaim.gc_queue', 'key');
\set VERBOSITY sqlstate
SELECT gc_track('c', 'scratch', 'file');
\set VERBOSITY terse
SELECT gc_track('c', 'odd', 'nothing');
SELECT gc_track('c', 'odd', 'f');
SELECT gc_track('c', 'odd', 't::text');
SELECT gc_track('c', 'odd', 'file || random()');
SELECT gc_track('c', 'odd', '(SELECT file)');
SELECT gc_track('c', 'odd', 'unnest(ARRAY[file])');
SELECT gc_track('c', 'odd', 'file FROM doc');
SELECT gc_track('c', 'odd', 'file); DROP TABLE doc; --');
SELECT gc_track('c', 'odd', 'tableoid');
SELECT gc_track('c', 'odd', '');
SELECT gc_untrack('c', 'odd', 'file');
SELECT gc_create('second', 'files');
SELECT gc_create('bad', parent_key => 'other');

-- Forgetting takes the triggers along, and no file.
SELECT reclaim_forget('c');
SELECT count(*) FROM pg_trigger WHERE tgname LIKE 'pg\_reclaim%';
TABLE files;
\i regress/lib/teardown.sql
