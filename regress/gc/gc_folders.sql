\i regress/lib/setup.sql
\i regress/lib/brief.sql
SELECT reclaim_store_create('files', 'directory', test.folder('files'), grace => '0');
SELECT gc_create('c', 'files');
CREATE VIEW files AS SELECT string_agg(f, ' ') FROM test.files('files') f;
CREATE TABLE video (id int PRIMARY KEY, folder text UNIQUE);
CREATE TABLE photo (file text UNIQUE);
SELECT gc_track('c', 'video', 'folder', prefix => true), gc_track('c', 'photo', 'file');

-- A row holds all under its prefix, also what is written later.
INSERT INTO video VALUES (1, 'hls/1/'), (10, 'hls/10/'), (2, 'hls/2/');
CALL test.write_files('files', '{hls/1/a,hls/1/low/b,hls/1/poster,hls/10/a,hls/2/a,hls/3/a}');
INSERT INTO photo VALUES ('hls/1/poster'), ('hls/2/a');
SELECT key, hold, holder, detail FROM reclaim_explain('files', 'hls/1/low/b');
SELECT key FROM gc_sweep_orphans('c');
SELECT key, problem FROM reclaim_verify('files', '0');
DELETE FROM video WHERE id = 1;
DELETE FROM photo WHERE file = 'hls/2/a';
SELECT key FROM gc_reclaim('c', dry_run => true) ORDER BY 1;
CALL reclaim_run();
TABLE files;

-- What is not a prefix holds nothing, deletes nothing and is reported.
INSERT INTO video VALUES (4, 'hls/1'), (5, ''), (6, '/'), (7, '../files/');
SELECT key, problem FROM reclaim_verify('files', '0') ORDER BY 1;
DELETE FROM video WHERE id BETWEEN 4 AND 7;
CALL reclaim_run();
TABLE files;

-- Naming it again saves all under it, whether or not a pass comes between.
SELECT reclaim_alter('files', 'grace', '1 hour');
DELETE FROM video WHERE id IN (2, 10);
SELECT key FROM gc_reclaim('c') ORDER BY 1;
SELECT key, regexp_replace(detail, '\w+-\w+-\w+ [\d:.+-]+', 'TIME', 'g') FROM reclaim_explain('files', 'hls/2/a');
INSERT INTO video VALUES (2, 'hls/2/');
CALL reclaim_run();
SELECT key, state FROM reclaim.objects;
INSERT INTO video VALUES (10, 'hls/10/');
SELECT reclaim_alter('files', 'grace', '0');
CALL reclaim_purge();
CALL reclaim_run();
TABLE files;

-- A folder that was emptied may be named again, and a link is never followed.
CALL test.shell('ln -s ../hls/3 files/hls/4');
INSERT INTO video VALUES (1, 'hls/1/'), (4, 'hls/4/');
DELETE FROM video WHERE id = 4;
CALL reclaim_run();
CALL test.shell('rm files/hls/4');

-- More files than one step takes
CALL test.shell('mkdir files/big && cd files/big && seq 4100 | xargs touch');
INSERT INTO video VALUES (8, 'big/');
TRUNCATE video;
CALL reclaim_run();
TABLE files;

-- What derives from a key stays while it does, and goes with it.
SELECT reclaim_alter('c', 'derived_prefix', $$ARRAY['variants/' || key || '/', 'small/' || key || '/']$$);
CALL test.write_files('files', '{a.png,variants/a.png/1,small/a.png/1,b.png,variants/b.png/1,variants/b.png/2,variants/x.png/1}');
INSERT INTO photo VALUES ('a.png'), ('b.png'), ('variants/b.png/2'), ('small/a.png/1');
SELECT key FROM gc_sweep_orphans('c') ORDER BY 1;
DELETE FROM photo WHERE file IN ('b.png', 'small/a.png/1');
SELECT key, hold, holder, detail FROM reclaim_explain('files', 'small/a.png/1');
SELECT key FROM gc_reclaim('c', dry_run => true) ORDER BY 1;
CALL reclaim_run();
TABLE files;

-- It is saved with its original, and waits for one that is pinned.
SELECT reclaim_alter('files', 'grace', '1 hour');
DELETE FROM photo WHERE file = 'a.png';
SELECT key FROM gc_reclaim('c') ORDER BY 1;
INSERT INTO photo VALUES ('a.png');
CALL reclaim_run();
SELECT count(*) FROM reclaim.objects WHERE state <> 'live';
DELETE FROM photo WHERE file = 'a.png';
CALL reclaim_run();
SELECT reclaim_pin('files', 'a.png'), reclaim_alter('files', 'grace', '0');
CALL reclaim_run();
SELECT key, hold, holder FROM reclaim_explain('files') ORDER BY 1;
CALL test.write_files('files', '{variants/a.png/late}');
SELECT reclaim_unpin('files', 'a.png');
CALL reclaim_run();
TABLE files;

-- A folder that two keys share, by an expression that cannot be run backwards
SELECT reclaim_alter('c', 'derived_prefix', $$'cache/' || regexp_replace(key, '\.\w+$', '') || '/'$$);
CALL test.write_files('files', '{c.png,c.jpg,cache/c/1,own/d.png,cache/own/d/1}');
INSERT INTO photo VALUES ('c.png'), ('c.jpg');
INSERT INTO video VALUES (9, 'own/');
SELECT key FROM gc_sweep_orphans('c') ORDER BY 1;
DELETE FROM photo WHERE file = 'c.png';
CALL reclaim_run();
SELECT key, hold, holder FROM reclaim_explain('files', 'cache/c/1');
DELETE FROM photo WHERE file = 'c.jpg';
DELETE FROM video;
CALL reclaim_run();
TABLE files;

-- An original may lie in its own folder.
SELECT reclaim_alter('c', 'derived_prefix', $$substring(key FROM '^stream/\d+/')$$);
CALL test.write_files('files', '{stream/1/index,stream/1/a,stream/1/b}');
INSERT INTO photo VALUES ('stream/1/index');
SELECT key FROM gc_sweep_orphans('c', force => true) WHERE key LIKE 'stream%';
DELETE FROM photo WHERE file = 'stream/1/index';
CALL reclaim_run();
TABLE files;

-- Bad input
SELECT reclaim_alter('c', 'derived_prefix', $$'variants/' || key$$);
SELECT reclaim_store_create('far', 'external'), gc_create('far', 'far');
SELECT test.refusal(call) FROM unnest(ARRAY[
    $$reclaim_alter('c', 'derived_prefix', 'length(key)')$$,
    $$reclaim_alter('c', 'derived_prefix', '''variants/''')$$,
    $$reclaim_alter('far', 'derived_prefix', 'key || ''/''')$$,
    $$gc_track('far', 'video', 'folder', prefix => true)$$,
    $$gc_track('c', 'video', 'id', prefix => true)$$]) call;
\i regress/lib/teardown.sql
