\i regress/lib/setup.sql
\pset tuples_only on
\pset format unaligned
SELECT reclaim_store_create('files', 'directory', test.folder('files'), grace => '1 hour');
SELECT gc_create('c', 'files', parent_key => $$substring(key FROM '^thumb/(.*)')$$);
CREATE VIEW files AS SELECT string_agg(f, ' ') FROM test.files('files') f;
CREATE TABLE doc (file text PRIMARY KEY);
SELECT gc_track('c', 'doc', 'file');
CALL test.write_files('files', '{a,b,thumb/a,thumb/thumb/a,linked,coming,old,thumb/old,loop1,loop2}');
SELECT gc_link('c', 'b', '{linked}'), gc_link('c', 'loop1', '{loop2}'), gc_link('c', 'loop2', '{loop1}');
SELECT gc_expect('c', '{coming}');

-- The rows name something else, so that nearly everything looks orphaned.
INSERT INTO doc VALUES ('https://app/7'), ('https://app/8');
SELECT count(*) FROM gc_sweep_orphans('c');
SELECT count(*) FROM gc_sweep_orphans('c', dry_run => false);
UPDATE doc SET file = translate(right(file, 1), '78', 'ab');
SELECT * FROM gc_sweep_orphans('c');
SELECT key, problem FROM reclaim_verify('files', '0');
SELECT count(*) FROM reclaim.objects;
SELECT key, hold, holder, detail FROM reclaim_explain('files', 'thumb/thumb/a');

-- Orphans get their grace, which another sweep does not restart.
SELECT count(*) FROM gc_sweep_orphans('c', dry_run => false);
SELECT count(*) FROM gc_sweep_orphans('c', dry_run => false);
CALL reclaim_run();

-- Rescuing the parent saves the thumbnail.
INSERT INTO doc VALUES ('old');
SELECT reclaim_alter('files', 'grace', '0');
CALL reclaim_run();
TABLE files;

-- On a schedule; a refusal is shown, and does not hold up the queue.
DELETE FROM doc WHERE file = 'old';
CALL reclaim_run();
SELECT reclaim_alter('c', 'sweep_interval', '1 day');
CALL reclaim_run();
TABLE files;
CALL test.write_files('files', '{1,2,3,4,5,6,7}');
CALL reclaim_run();
UPDATE reclaim.gc_collection SET swept_at = swept_at - interval '1 day';
DELETE FROM doc WHERE file = 'b';
CALL reclaim_run();
SELECT sweep_error FROM reclaim.collections;
SELECT count(*) FROM gc_sweep_orphans('c', false, force => true);
CALL reclaim_run();
TABLE files;
SELECT reclaim_alter('c', 'parent_key', 'key || random()');

-- Large objects, named by an oid, text, a domain and an array
SELECT reclaim_store_create('blobs', 'large_object', 'somewhere');
SELECT reclaim_store_create('blobs', 'large_object', grace => '0');
SELECT reclaim_store_create('more', 'large_object');
SELECT gc_create('lo', 'blobs');
CREATE VIEW blobs AS SELECT array_agg(oid ORDER BY oid)::text FROM pg_largeobject_metadata;
SELECT count(lo_from_bytea(n, decode(repeat('ab', n * 10), 'hex'))) FROM generate_series(501, 506) n;
COMMENT ON LARGE OBJECT 501 IS 'first';
GRANT SELECT ON LARGE OBJECT 501 TO PUBLIC;
CREATE DOMAIN blob AS oid;
CREATE TABLE image (o oid, t text, d blob, a oid[]);
INSERT INTO image VALUES (501, '502', 503, '{504,0}'), (505, 'none', NULL, '{501}');
SET client_min_messages = warning;
SELECT count(gc_track('lo', 'image', source)) FROM unnest('{o,t,a}'::text[]) source;
SELECT key FROM gc_sweep_orphans('lo', false);
SELECT gc_track('lo', 'image', 'd');
RESET client_min_messages;
SELECT * FROM gc_sweep_orphans('lo');
DELETE FROM image WHERE o = 501;
CALL reclaim_run();
TABLE blobs;
DELETE FROM image;
SELECT lo_unlink(505);
CALL reclaim_run();
SELECT key, outcome, bytes FROM reclaim.history WHERE store = 'blobs' ORDER BY 1;
SELECT DISTINCT loid FROM pg_largeobject;
SELECT count(*) FROM pg_description WHERE classoid = 'pg_largeobject'::regclass;
INSERT INTO image VALUES (501);
SELECT gc_expect('lo', '{0501}');

-- The store deletes only what its owner could.
CREATE ROLE regress_gc_blobs;
GRANT SELECT ON image TO regress_gc_blobs;
SELECT reclaim_alter('blobs', 'owner', 'regress_gc_blobs');
SELECT count(*) FROM gc_sweep_orphans('lo');
SELECT gc_expect('lo', '{506}', '0');
CALL reclaim_run('blobs');
SELECT key, hold, detail FROM reclaim_explain('blobs');
ALTER LARGE OBJECT 506 OWNER TO regress_gc_blobs;
CALL reclaim_run('blobs');
REVOKE SELECT ON image FROM regress_gc_blobs;
DROP ROLE regress_gc_blobs;
\i regress/lib/teardown.sql
