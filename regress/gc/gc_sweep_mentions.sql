-- A sweep leaves what rows mention, what gc_keep() names, and hidden files.
\i regress/lib/setup.sql
\i regress/lib/brief.sql
SET client_min_messages = warning;
SELECT reclaim_store_create('files', 'directory', test.folder('files'), grace => '0');
SELECT gc_create('c', 'files', parent_key => $$substring(key FROM '^thumb/(.*)')$$);
CREATE VIEW files AS SELECT string_agg(f, ' | ') FROM test.files('files') f;
CREATE TABLE t (f text);
SELECT gc_track('c', 't', 'f');
SELECT state FROM reclaim.searches;

-- It searches although the setting is off, and a dry run writes nothing.
CALL test.write_files('files', '{a.png,b.png,c.png,d e.png,f.png,thumb/a.png,old.png,thumb/old.png,
                                 .htaccess,.git/config,x/.keep}');
INSERT INTO t VALUES ('https://cdn.example/a.png'), ('/b.png'), ('./c.png');
CREATE TABLE forgotten AS SELECT 'd%20e.png' AS url, 'f.png' AS file;
BEGIN READ ONLY;
SELECT key FROM gc_sweep_orphans('c');
COMMIT;
SELECT count(*) FROM reclaim.holds;
SELECT string_agg(key, ' | ') FROM gc_sweep_orphans('c', force => true);
SET client_min_messages = error;
SELECT key FROM gc_sweep_orphans('c', dry_run => false);
CALL reclaim_run();
TABLE files;
SELECT hold, holder, objects, bytes FROM reclaim.holds;

-- So does a scheduled one.
CALL test.write_files('files', '{stray.png}');
UPDATE forgotten SET url = NULL;
SELECT reclaim_alter('c', 'sweep_interval', '1 day');
CALL reclaim_run();
TABLE files;
SELECT hold, holder, objects FROM reclaim.holds;

-- After a mistaken sweep, tracking the forgotten table or keeping a pattern saves the files.
SELECT reclaim_alter('files', 'grace', '1 hour');
SELECT count(*) FROM gc_sweep_orphans('c', dry_run => false, force => true);
SELECT gc_track('c', 'forgotten', 'file'), gc_keep('c', '{**/.*,.git}');
CALL reclaim_run();
SELECT key, state FROM reclaim.objects ORDER BY 1;
SELECT key, hold, holder FROM reclaim_explain('files', 'f.png');
SELECT key, hold, holder, hint FROM reclaim_explain('files', '.git/config');
SELECT gc_unkeep('c', '{**/.*,.git}');
SELECT count(*) FROM reclaim.kept;

-- What each pattern keeps
CREATE FUNCTION kept(pattern text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    keys text;
BEGIN
    PERFORM gc_keep('c', ARRAY[pattern]);
    SELECT string_agg(key, ' ') INTO keys
    FROM unnest('{s/a.css,s/x/b.css,s2/a.css,a.css,a_css,é.css,[1].css,(1)+.css}'::text[]) key
    WHERE EXISTS (SELECT FROM reclaim_explain('files', key) WHERE hold = 'keep');
    PERFORM gc_unkeep('c', ARRAY[pattern]);
    RETURN keys;
END $$;
SELECT pattern, kept(pattern) FROM unnest(ARRAY[
    's/**', 's/*', 's', 's/', 'a.css', '*.css', '**/a.css', '**.css', 's/**/*.css', '?.css', '[a-c].css', '[!a].css',
    '\[1\].css', '(1)+.css']) pattern;
SELECT test.refusal(format('gc_keep(%L, ARRAY[%L])', 'c', pattern)) FROM unnest(ARRAY[
    '', '/s/**', './s', 's/../t', 's//t', '[a', '[z-a]', '*.{css,js}', 's\a', 'a\', ' s', 's ', NULL,
    repeat('*a', 33), repeat('a', 3000)]) pattern;

-- Large objects that untracked text or integers name stay. Ids and amounts name none.
SELECT reclaim_store_create('blobs', 'large_object', grace => '0'), gc_create('lo', 'blobs');
SELECT count(lo_from_bytea(n, 'x')) FROM generate_series(1, 6) n;
CREATE TABLE image (id serial PRIMARY KEY, body text, scan bigint, amount int);
CREATE TABLE tag (image int REFERENCES image);
INSERT INTO image (body, scan, amount) VALUES ('1', 2, 5), ('3', 4, 700), (NULL, 0, 800), ('', 0, 900), (NULL, 0, 6);
INSERT INTO tag VALUES (5);
SELECT key FROM gc_sweep_orphans('lo', dry_run => false);
SELECT key, holder, hint FROM reclaim_explain('blobs') WHERE hold = 'mention' ORDER BY 1;
\i regress/lib/teardown.sql
