\i regress/lib/setup.sql
\i regress/lib/brief.sql
SET client_min_messages = warning;
CREATE TABLE doc (file text);
SELECT test.folder('files') \gset
CALL test.write_files('files', '{a,locked/b,locked/c,static/app.css,target}');
CALL test.shell('cd files && ln -s target link && mkfifo pipe && chmod 555 locked');

-- A folder that the server may not write is announced at once.
SELECT reclaim_store_create('files', 'directory', test.path('files'), grace => '0'),
       gc_create('c', 'files'), gc_track('c', 'doc', 'file') \gset
INSERT INTO doc SELECT unnest('{a,pending,locked/b,locked/c,static,link,pipe}'::text[]);
DELETE FROM doc;
SET client_min_messages = error;
CALL reclaim_run();
SET client_min_messages = warning;

-- A value that never named a file is no reason to refuse a write.
SELECT key, outcome, bytes FROM reclaim.history ORDER BY key;
INSERT INTO doc VALUES ('pending');
INSERT INTO doc VALUES ('a');

-- What cannot be deleted is not marked, and says why.
SELECT key, state, last_error FROM reclaim.objects ORDER BY key;
SELECT failures FROM reclaim.status;
INSERT INTO doc VALUES ('static'), ('link'), ('pipe'), ('locked/b');
SELECT reclaim_pin('files', 'locked/c', 'mine');
CALL reclaim_run();
SELECT key, state FROM reclaim.objects ORDER BY key;
SELECT failures FROM reclaim.status;

-- It goes once it can.
SELECT reclaim_unpin('files', 'locked/c', 'mine');
CALL test.shell('chmod 755 files/locked');
CALL reclaim_run();
SELECT test.files('files');

-- A pin holds one object.
SELECT reclaim_pin('files', 'static', 'mine');
SELECT reclaim_pin('files', 'stat*', 'mine');

-- New bytes get a new grace, even with an old date.  A chmod brings no new bytes.
SELECT reclaim_alter('files', 'grace', '1 ms');
CALL test.write_files('files', '{old,rewritten,copied,touched}');
CALL test.shell('touch -d 2001-01-01 files/touched dated');
INSERT INTO doc SELECT unnest('{old,rewritten,copied,touched}'::text[]);
DELETE FROM doc WHERE file IN ('old', 'rewritten', 'copied', 'touched');
SELECT count(*) FROM gc_reclaim();
SELECT clock_timestamp() AS first_condemned, pg_sleep(0.03) \gset
CALL test.shell('echo new >files/rewritten; rm files/copied; cp -p dated files/copied; chmod 600 files/touched');
CALL reclaim_run();
SELECT pg_sleep(0.01);
CALL reclaim_run();
SELECT key, condemned_at > :'first_condemned' AS started_again FROM reclaim.history
WHERE key IN ('old', 'rewritten', 'copied', 'touched') ORDER BY key;

-- A folder that our deletion emptied goes too, if that is asked for.
SELECT reclaim_alter('files', 'grace', '0');
CALL test.write_files('files', '{x/1/a,y/1/2/a,y/1/2/b,z/1/a,z/b}');
CALL test.shell('mkdir files/empty');
INSERT INTO doc SELECT unnest('{x/1/a,y/1/2/a,y/1/2/b,z/1/a,z/b,empty/none}'::text[]);
DELETE FROM doc WHERE file = 'x/1/a';
CALL reclaim_run();
SELECT reclaim_alter('files', 'prune_folders', 'true');
DELETE FROM doc WHERE file ~ '^(y|z/1|empty)/';
CALL reclaim_run();
SELECT folder, (pg_stat_file(test.path('files/' || folder), true)).isdir IS NOT NULL
FROM unnest('{.,x/1,y,z,z/1,empty}'::text[]) folder;

-- Large objects are looked for, too.
CREATE TABLE blob (lo oid);
SELECT reclaim_store_create('los', 'large_object', grace => '0'),
       gc_create('l', 'los'), gc_track('l', 'blob', 'lo') \gset
INSERT INTO blob VALUES (41), (lo_from_bytea(42, 'bytes'));
DELETE FROM blob;
CALL reclaim_run();
INSERT INTO blob VALUES (41);
INSERT INTO blob VALUES (42);

-- An agent that finds nothing at the first try has deleted nothing.
CREATE TABLE far (file text);
SELECT reclaim_store_create('nas', 'external', 'the filer', grace => '0'),
       gc_create('n', 'nas'), gc_track('n', 'far', 'file') \gset
INSERT INTO far VALUES ('doubtful'), ('never');
DELETE FROM far;
CALL reclaim_run();
SELECT key FROM reclaim_claim('nas', 1), reclaim_revoke(claim);
SELECT key FROM reclaim_claim('nas'), reclaim_confirm(claim, ARRAY[key], NULL, '{NULL}') ORDER BY key;
INSERT INTO far VALUES ('never');
INSERT INTO far VALUES ('doubtful');

DROP EXTENSION pg_reclaim CASCADE;
\i regress/lib/teardown.sql
