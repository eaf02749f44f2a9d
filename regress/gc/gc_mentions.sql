-- A row that seems to name an object keeps it, in any column and spelling.
\i regress/lib/setup.sql
\i regress/lib/brief.sql
SET client_min_messages = warning;
SELECT reclaim_store_create('files', 'directory', test.folder('files'), grace => '1 hour');
SELECT gc_create('c', 'files');
SELECT reclaim_alter('files', 'grace', '0');
CREATE VIEW files AS SELECT string_agg(f, ' | ') FROM test.files('files') f;
CREATE VIEW held AS
SELECT key, hold, holder, replace(hint, test.path(), '') FROM reclaim_explain('files') ORDER BY 1, 2, 3;
CREATE TABLE t (f text);
SELECT gc_track('c', 't', 'f');

-- Makes files that have just lost their last reference.
CREATE PROCEDURE lose(keys text[]) LANGUAGE plpgsql AS $$
BEGIN
    CALL test.write_files('files', keys);
    INSERT INTO t SELECT unnest(keys);
    DELETE FROM t WHERE f = ANY (keys);
END $$;

-- Which values keep a key? Each case has keys of its own, all for one search.
CREATE TABLE spelling (key text, value text, keeps boolean);
SELECT gc_ignore('c', 'spelling', 'key');
INSERT INTO spelling VALUES
    ('a1.png', 'https://cdn.example/a1.png?sig=x#top', true),
    ('a2.png', '/a2.png', true),
    ('a3.png', './a3.png', true),
    ('a4.png', '/var/lib/app/uploads/a4.png', true),
    ('a5.png', E'  a5.png\r\n', true),
    ('a6.png', 'See a6.png.', true),
    ('a7.png', '<img srcset="/m/x.png 1x,/m/a7.png 2x">', true),
    ('a8.png', '![x](a8.png)', true),
    ('a9.png', '_a9.png_', true),
    ('b 1.png', 'b%201.png', true),
    ('b 2.png', 'b+2.png', true),
    ('b 3.png', '/resize?url=https%3A%2F%2Fcdn.example%2Fb%25203.png&w=1', true),
    ('b&4.png', '<a href="b&amp;4.png">', true),
    ('b''5.png', '<a href="b&#x27;5.png">', true),
    ('b%206.png', 'b%25206.png', true),
    ('b_7.png', 'b\_7.png', true),
    ('c/1.png', '{"u": "https:\/\/cdn.example\/c\/1.png"}', true),
    ('c/2.png', 'C:\uploads\c\2.png', true),
    ('c/3.png', 'c//3.png', true),
    ('c/4.png', 'c/./4.png', true),
    ('c/5.png', 'c/old/../5.png', true),
    ('c/table.png', 'c\table.png', true),
    ('table.png', '"C:\\new\\table.png"', true),
    ('ab1.png', '50%ab1.png', true),
    ('d1.png', 'first\nd1.png', true),
    ('D2.png', 'd2.PNG', true),
    ('é1.png', '\u00e91.png', true),
    ('é2.png', '%C3%A92.png', true),
    ('é3.png', '%E93.png', true),
    ('é4.png', '&eacute;4.png', true),
    ('é5.png', U&'e\03015.png', true),
    (U&'e\03016.png', 'é6.png', true),
    ('😀7.png', '\ud83d\ude007.png', true),
    ('e1.png', '请看e1.png文件', true),
    ('e2.png', '%%%zz&#99999999999;&;\u12\x e2.png \', true),
    ('e3.png', repeat('x y ', 300000) || 'e3.png', true),
    ('e4.png', repeat('e4.png ', 10000), true),
    ('n1.png', 'xn1.png', false),
    ('n2.png', 'n2.pngx', false),
    ('n3.png', 'thumb_n3.png', false),
    ('n4.png', 'n4.png.bak', false),
    ('n5.png', 'old/n5.png', false),
    ('n6.png', 'https://cdn.example/my%20dir/n6.png', false),
    ('n7.png', 'N7.png', false),
    ('n8.png', '{"u": "old\/n8.png"}', false),
    ('n/9.png', '9.png', false),
    ('logo', 'logo', false),
    ('1234', '1234', false);
CALL test.write_files('files', '{old/n5.png,my dir/n6.png,N7.png,old/n8.png}');
SELECT array_agg(key) AS keys FROM spelling \gset
CALL lose(:'keys');
CALL reclaim_run();
SELECT key, keeps FROM spelling WHERE keeps <> (key IN (SELECT test.files('files')));
SELECT count(*) FILTER (WHERE keeps), count(*) FROM spelling;
SELECT hold, holder, objects FROM reclaim.holds;
SELECT state, mentioned, error FROM reclaim.searches;

-- They go once a later search finds nothing.
DROP TABLE spelling;
CALL reclaim_run();
TABLE files;
CALL test.shell('rm -r files/*');

-- Every type that can carry a key, and the call that tracks it
CREATE EXTENSION citext;
CREATE EXTENSION hstore;
CREATE DOMAIN file_name AS varchar(99);
CREATE TYPE image AS (width int, file file_name);
CREATE TYPE icon AS ENUM ('enum.png');
CREATE SCHEMA tenant;
CREATE TABLE tenant."All" (
    "Text" text, bpchar char(20), citext citext, domain file_name, list file_name[], plain json, jsonb jsonb,
    members jsonb, xml xml, hstore hstore, "row" image, rows image[], enum icon, id uuid, log text,
    fallback text DEFAULT 'default.png');
INSERT INTO tenant."All" VALUES (
    'text.png', 'bpchar.png', 'citext.png', 'domain.png', '{x,"in list.png"}', '{"a": {"b": "js\u006fn.png"}}',
    '{"pages": [{"file": "jsonb.png"}]}', '{"files": {"member.png": {}}}', '<a href="/m/xml.png"/>', 'a => hstore.png',
    (1, 'row.png'), ARRAY[(1, 'rows.png')::image], 'enum.png', 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11',
    'Ann removed log.png today', NULL);
CALL lose('{text.png,bpchar.png,citext.png,domain.png,in list.png,json.png,jsonb.png,member.png,xml.png,hstore.png,
            row.png,rows.png,enum.png,a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11,log.png,default.png,garbage.png}');
CALL reclaim_run();
TABLE held;
SELECT key, detail FROM reclaim_explain('files') WHERE key IN ('text.png', 'log.png', 'enum.png', 'default.png') ORDER BY 1;
CREATE PROCEDURE follow_hints() LANGUAGE plpgsql AS $$
DECLARE
    statement text;
BEGIN
    FOR statement IN SELECT DISTINCT hint FROM reclaim_explain('files') WHERE hold = 'mention' LOOP
        EXECUTE statement;
    END LOOP;
END $$;
CALL follow_hints();
CALL reclaim_run();
SELECT count(*) FROM reclaim.objects;
TABLE files;
SELECT key, hold, holder FROM reclaim_explain('files', 'default.png');
SELECT count(gc_untrack('c', tbl)) FROM (SELECT DISTINCT tbl FROM reclaim.tracked WHERE tbl <> 't'::regclass) s;
DROP SCHEMA tenant CASCADE;
CALL test.shell('rm -r files/*');

-- A tracked column turns into URLs; a table is copied and the names swapped.
CALL test.write_files('files', '{one.png,two.png}');
INSERT INTO t VALUES ('one.png');
UPDATE t SET f = 'https://cdn.example/' || f;
CALL reclaim_run();
TABLE held;
INSERT INTO t VALUES ('two.png');
CREATE TABLE t_new AS TABLE t;
TRUNCATE t;
CALL reclaim_run();
TABLE held;

-- An ignored table holds nothing, with its partitions. Taking that back counts at once.
CREATE TABLE audit (day int, what text) PARTITION BY LIST (day);
CREATE TABLE audit_1 PARTITION OF audit FOR VALUES IN (1);
INSERT INTO audit SELECT 1, f FROM t_new;
DROP TABLE t_new;
CALL reclaim_run();
SELECT key, holder FROM held;
BEGIN;
SELECT gc_ignore('c', 'audit');
SELECT tbl, col, reason FROM reclaim.ignored;
SELECT key, hold FROM held;
SELECT gc_unignore('c', 'audit');
SELECT key, hold FROM held;
COMMIT;
CALL reclaim_purge();
TABLE files;
SELECT gc_ignore('c', 'audit', 'what');
CALL reclaim_run();
TABLE files;

-- A soft delete works: a column that a tracked CASE reads is not searched.
CREATE TABLE soft (file text, is_deleted boolean, note text);
SELECT gc_track('c', 'soft', 'CASE WHEN NOT is_deleted THEN file END');
CALL test.write_files('files', '{soft.png,noted.png}');
INSERT INTO soft VALUES ('soft.png', false, NULL), ('noted.png', false, 'noted.png');
UPDATE soft SET is_deleted = true;
CALL reclaim_run();
TABLE files;

-- A mention that comes during the grace counts, and holds what its object links to.
SELECT reclaim_alter('files', 'grace', '1 hour');
CALL lose('{album.json,page.png}');
SELECT gc_link('c', 'album.json', '{page.png}');
CALL reclaim_run();
UPDATE soft SET note = 'album.json' WHERE note IS NOT NULL;
SELECT reclaim_alter('files', 'grace', '0');
CALL reclaim_run();
SELECT key, hold, holder FROM held;

-- With the search off, only what is tracked counts.
SELECT reclaim_alter('c', 'search', 'false');
CALL reclaim_run();
TABLE files;
SELECT state, mentioned FROM reclaim.searches;
SELECT reclaim_alter('c', 'search', NULL);

-- Symbolic links, to a file, through another link, and to a folder
CALL lose('{target,deep/end.png,v2/app.js,unnamed.png}');
CALL test.shell('cd files && ln -s target latest && ln -s deep/end.png hop && ln -s "$PWD/hop" start.png
                 ln -s v2 current && ln -s unnamed.png unused.png && ln -s nowhere dangling && ln -s loop loop');
INSERT INTO t VALUES ('latest'), ('start.png'), ('/static/current/app.js');
CALL reclaim_run();
SELECT key, holder, detail, hint FROM reclaim_explain('files') ORDER BY 1;
TRUNCATE t;
CALL test.shell('rm -r files/*');
CALL reclaim_run();

-- A short key or a number counts only where the values mostly name objects.
CREATE TABLE numbered (file text, url text, amount text, prose text);
CALL test.write_files('files', '{11,12,13,14}');
INSERT INTO numbered VALUES
    ('11', '/get/12?x', '21', 'Order 22 shipped'), ('12', '/get/13', '500', 'Order 11 shipped'),
    ('23', '/get/24', '600', NULL);
CALL lose('{21,22,23,24}');
CALL reclaim_run();
TABLE held;
DROP TABLE numbered;
CALL reclaim_run();
CALL test.shell('rm -r files/*');

-- A value that is a folder's path and no more keeps all that is in it.
CREATE TABLE video (folder text, doc jsonb, page text, word text);
INSERT INTO video VALUES ('hls/1/', '{"parts": ["hls/2"]}', '<a href="hls/3/">', 'hls'), ('2024/05', NULL, NULL, NULL);
CALL lose('{hls/1/a.ts,hls/1/low/b.ts,hls/2/a.ts,hls/3/a.ts,hls/10/a.ts,2024/05/a.png}');
CALL reclaim_run();
TABLE held;
DROP TABLE video;
CALL reclaim_run();

-- Values that are huge, deep or not valid text stop nothing.
CREATE TABLE odd (doc jsonb, deep json, bytes text);
CREATE CAST (bytea AS text) WITHOUT FUNCTION;
INSERT INTO odd VALUES (
    (SELECT jsonb_agg(1e100000) || '["in huge.png"]' FROM generate_series(1, 300))
        || (SELECT jsonb_agg(md5(n::text)) FROM generate_series(1, 3000) n),
    (repeat('[', 5000) || '"deep.png"' || repeat(']', 5000))::json,
    ('\xffc32f'::bytea || 'invalid.png'::bytea || '\xe2'::bytea)::text);
DROP CAST (bytea AS text);
CALL lose('{in huge.png,deep.png,invalid.png,other.png}');
CALL reclaim_run();
SELECT key, holder FROM held;
DROP TABLE odd;

-- More keys than fit in memory take several readings.
SET maintenance_work_mem = '1MB';
CREATE TABLE many AS SELECT n || '.png' AS file FROM generate_series(1, 30000, 7000) n;
SELECT reclaim_alter('files', 'grace', '1 hour');
INSERT INTO t SELECT n || '.png' FROM generate_series(1, 30000) n;
TRUNCATE t;
CALL reclaim_run();
SELECT key FROM reclaim.gc_mention ORDER BY 1;
SELECT after_object > 0 FROM reclaim.gc_search;
RESET maintenance_work_mem;

-- What the store's owner may not read is listed, and a grant on a root covers its partitions.
CREATE ROLE regress_gc_searcher;
SELECT reclaim_store_create('theirs', 'external', grace => '1 hour'), gc_create('e', 'theirs');
GRANT SELECT ON audit TO regress_gc_searcher;
GRANT SELECT (note) ON soft TO regress_gc_searcher;
GRANT SELECT ON many TO regress_gc_searcher;
ALTER TABLE many ENABLE ROW LEVEL SECURITY;
SELECT reclaim_alter('theirs', 'owner', 'regress_gc_searcher');
SELECT * FROM reclaim.unsearched ORDER BY 1, 2, 3, 4;
SELECT gc_expect('e', '{two.png,album.json,1.png}', '0');
CALL reclaim_run('theirs');
SELECT key, holder FROM reclaim_explain('theirs') WHERE hold = 'mention' ORDER BY 1;

-- Bad input
SELECT test.refusal(call) FROM unnest(ARRAY[
    $$gc_ignore('c', 'soft', 'Note')$$, $$gc_ignore('c', 'files')$$, $$gc_ignore('c', NULL)$$,
    $$gc_unignore('c', 'soft')$$, $$reclaim_alter('c', 'search', 'maybe')$$,
    $$reclaim_alter('c', 'search_interval', '-1 day')$$, $$reclaim_alter('c', 'search_rate', '20')$$]) call;
SELECT reclaim_forget('e');
SELECT reclaim_forget('theirs');
DROP OWNED BY regress_gc_searcher;
DROP ROLE regress_gc_searcher;
\i regress/lib/teardown.sql
