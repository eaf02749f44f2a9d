\i regress/lib/setup.sql
\i regress/lib/brief.sql
\set bases '''{https://cdn.example/media/,/media}'''

-- Each text, and the keys that it names
SELECT text, reclaim.url_keys(text, :bases) FROM unnest(ARRAY[
    'https://cdn.example/media/a.png',
    ' HTTP://CDN.example/media/sub/a%20b.png?X-Amz-Signature=1%2F2&x=/y#top ',
    '//cdn.example/media/a+b.png',
    'https://cdn.example/media/my file (1).png',
    'https://cdn.example/media-old/a.png /static/media/b.png',
    'https://www.example:8080/media/a.png ../media/b.png ../../media/c.png',
    '<img src="/media/my file.png"><a href=''/media/r&amp;d.pdf''><img src=/media/bare.png>',
    '<img srcset="/media/a.png 1x, https://cdn.example/media/b.png 2x,/media/c.png">',
    '<div style="background: url(&quot;/media/a.png&quot;)"><i style="x: url(/media/b.png)">',
    '![x](/media/a(1).png "title") [y](</media/b c.png>) **/media/d.png**',
    'See https://cdn.example/media/a.png, (/media/b.png) and /media/c.png''s twin.',
    '见/media/a.png。后面',
    '{"html": "<img src=\"https:\/\/cdn.example\/media\/caf\u00e9 \ud83d\ude00.png\">\n"}',
    '&#x2F;media&#47;a.png \u002Fmedia\u002Fb.png',
    '/_next/image?url=https%3A%2F%2Fcdn.example%2Fmedia%2Fa%2520b.png&w=640',
    E'/media/a.png\r\n/media/b.png,/media/c.png',
    '/media/100%.png /media/%zz /media/nul%00.png /media/%ff.png',
    '/media/../secret /media/%2e%2e/secret /media/a/../b.png /media/./c//d.png',
    '<img src="/media/broken.png <p>/media/ /media',
    '/media/' || repeat('x', 1025)]) text WHERE length(text) < 200 OR reclaim.url_keys(text, :bases) <> '{}';
SELECT reclaim.url_keys('<p>https://host/a.png</p> <img src="/b/c.png"/>', '{/}');
SELECT reclaim.url_keys('<a href="/get?file=a%2Fb.png&amp;w=1">', '{/get?file=}');
SELECT reclaim.url_keys('s3://bucket/a.png uploads/b.png myuploads/c.png', '{s3://bucket,uploads/}');
SELECT reclaim.url_keys('{"/media/name.png": ["/media/value.png", 1]}'::jsonb, :bases);
SELECT reclaim.url_keys(ARRAY['/media/a', NULL, '/media/a'], :bases);

-- No text makes it fail, or name something outside the store.
SELECT setseed(0.5);
SELECT count(*) > 1000, count(*) FILTER (WHERE key ~ '(^|/)\.\.?(/|$)|^/|//' OR key = '')
FROM (SELECT (SELECT string_agg((ARRAY['/media/', '/', '..', '.', '%2e', '%2F', '%', '\', '\u', '\ud83d', '&#', '&', ';',
                  '"', '''', '(', ')', ' ', 'a', 'é', '.png', '?', '<', 'src=', '00', '+'])[1 + floor(random() * 26)], '')
              FROM generate_series(1, 30) WHERE n > 0) FROM generate_series(1, 3000) n) t (text),
     unnest(reclaim.url_keys(text, '{/media/,/}')) key;
SELECT cardinality(reclaim.url_keys(repeat(part, 100000), :bases)) < 3
FROM unnest(ARRAY['/media/', '"/media/a ', 'a/', '\', '&#1']) part;

SELECT reclaim_store_create('files', 'directory', test.folder('files'), grace => '0');
SELECT gc_create('c', 'files');
CALL test.write_files('files', '{a.png,"b c.png",d.png,e.png,f.png,g.png,logo.png}');
CREATE TABLE post (id int PRIMARY KEY, body text, meta json);
INSERT INTO post VALUES (1, 'https://cdn.example/media/a.png');

-- Tracked as a key by mistake, and then as it should be
SELECT gc_track('c', 'post', 'body');
SELECT gc_untrack('c', 'post', 'body');
SELECT gc_track('c', 'post', 'body', urls => :bases);
CREATE INDEX post_keys ON post USING gin (reclaim.url_keys(body, :bases));
SELECT gc_track('c', 'post', 'body', urls => :bases);
SELECT gc_track('c', 'post', 'meta');
SELECT tbl, source, urls, on_deleted FROM reclaim.tracked ORDER BY source;

INSERT INTO post VALUES (2, '<img src="/media/b%20c.png"> ![](/media/d.png) /media/logo.png', '{"files": ["e.png", "f.png"]}');
INSERT INTO post SELECT n, '/media/logo.png' || CASE n WHEN 400 THEN ' /media/d.png' ELSE '' END FROM generate_series(10, 400) n;
SELECT * FROM gc_references('c', 'logo.png');
UPDATE post SET body = '<img src="/media/b c.png?v=2">', meta = '["f.png"]' WHERE id = 2;
DELETE FROM post WHERE id = 1;
CALL reclaim_run();
SELECT test.files('files');

-- A dead link is no reason to lose a post, unless that is asked for.
INSERT INTO post VALUES (3, '/media/a.png');
SELECT key, problem FROM reclaim_verify('files', '0') ORDER BY 1;
SELECT gc_track('c', 'post', 'body', urls => :bases, on_deleted => 'refuse');
INSERT INTO post VALUES (4, '/media/a.png');
INSERT INTO post VALUES (4, NULL, '["e.png"]');
SELECT gc_track('c', 'post', 'meta', on_deleted => 'allow');
INSERT INTO post VALUES (4, NULL, '["e.png"]');

-- A rename is followed, and the index still serves.
ALTER TABLE post RENAME body TO html;
SELECT gc_untrack('c', 'post', 'meta');
BEGIN;
SELECT pg_stat_get_xact_numscans('post'::regclass) AS scans \gset
SELECT * FROM gc_references('c', 'b c.png');
SELECT pg_stat_get_xact_numscans('post'::regclass) - :scans;
COMMIT;

SELECT test.refusal(format('gc_track(''c'', ''post'', %s)', arguments)) FROM unnest(ARRAY[
    $$'html', urls => '{""}'$$, $$'html', urls => '{}'$$, $$'html', urls => '{NULL}'$$,
    $$'html', urls => '{https://}'$$, $$'html', urls => '{https://*.example/}'$$,
    $$'id', urls => '{/media/}'$$, $$'html', on_deleted => 'ignore'$$, $$'html', prefix => NULL$$]) arguments;

-- What is not immutable gets a hint.
CREATE TABLE avatar (id int NOT NULL, name text, at timestamptz);
CREATE FUNCTION path_of(int) RETURNS text LANGUAGE plpgsql AS 'BEGIN RETURN $1; END';
SELECT gc_track('c', 'avatar', $$format('users/%s/%s.png', id, name)$$);
SELECT gc_track('c', 'avatar', $$concat('users/', id)$$);
SELECT gc_track('c', 'avatar', $$to_char(at, 'YYYY/MM/') || name$$);
SELECT gc_track('c', 'avatar', 'path_of(id)');
SET client_min_messages = warning;
SELECT gc_track('c', 'avatar', $$extract(year FROM (at AT TIME ZONE 'UTC'))::text || '/' || lpad(id::text, 9, '0')$$);
\i regress/lib/teardown.sql
