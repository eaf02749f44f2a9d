-- gc_discover() finds the sources, and its statements track them.
\i regress/lib/setup.sql
\i regress/lib/brief.sql
SELECT reclaim_store_create('media', 'directory', test.folder('media'));
SELECT count(*) FROM gc_discover('media');
CALL test.write_files('media', '{photos/a.jpg,photos/b c.jpg,photos/old.jpg,avatars/1.png,inline/x.png,inline/y.png,
    docs/1.pdf,docs/2.pdf,docs/3.pdf,hls/1/a.ts,hls/1/b.ts,hls/2/a.ts,hls/9/a.ts,logged.png,.htaccess,
    acme/1.gif,acme/2.gif,acme/3.gif,acme/old.gif,acme/cache/1.bin,bolt/1.gif,bolt/2.gif,bolt/3.gif}');
CALL test.write_files('media', '{exports/1.zip,exports/2024/2.zip}', 5000);
SELECT count(*) FROM gc_discover('media');

CREATE TABLE photo (id serial, file varchar(100), caption text, taken date) PARTITION BY RANGE (id);
CREATE TABLE photo_1 PARTITION OF photo FOR VALUES FROM (1) TO (2);
CREATE TABLE photo_2 PARTITION OF photo FOR VALUES FROM (2) TO (9);
INSERT INTO photo (file, caption) VALUES ('photos/a.jpg', 'photos'), ('photos/b c.jpg', 'My docs');
CREATE TABLE "It's" ("An URL" text, body text, data jsonb, pages text[]);
INSERT INTO "It's" VALUES ('https://cdn.example/m/avatars/1.png?v=2',
    '<img src="/m/inline/x.png"> and ![](https://cdn.example/m/inline/y.png)',
    '{"state": "draft", "files": [{"key": "docs/1.pdf"}], "cover": {"id": "docs/2.pdf"}}', '{docs/3.pdf}');
CREATE TABLE video (folder text);
INSERT INTO video VALUES ('hls/1/'), ('hls/2/');
CREATE TABLE log (line text);
INSERT INTO log VALUES ('Ann removed logged.png today');

-- A tenant's name is a folder's too, but is no prefix.
CREATE TABLE tenant (name text);
INSERT INTO tenant VALUES ('acme'), ('bolt'), ('docs');
CREATE SCHEMA acme CREATE TABLE logo (file text);
CREATE SCHEMA bolt CREATE TABLE logo (file text);
INSERT INTO acme.logo SELECT 'acme/' || n || '.gif' FROM generate_series(1, 3) n;
INSERT INTO bolt.logo SELECT 'bolt/' || n || '.gif' FROM generate_series(1, 3) n;

BEGIN READ ONLY;
SELECT * FROM gc_discover('media');
COMMIT;
SET client_min_messages = error;
SELECT statement FROM gc_discover('media') \gexec
SELECT tbl, form, tracked FROM gc_discover('media');
SELECT key FROM gc_sweep_orphans('media');

-- Of a large table it reads a part, with the newest rows in it.
CREATE TABLE large (file text, filler char(1000)) WITH (fillfactor = 10);
INSERT INTO large SELECT NULL, n FROM generate_series(1, 3000) n;
INSERT INTO large VALUES ('photos/old.jpg');
SELECT gc_ignore('media', 'log');
SELECT format('CREATE TABLE small_%s (t text)', n) FROM generate_series(1, 10) n \gexec
SELECT tbl, source, tracked FROM gc_discover('media') WHERE NOT tracked;

-- What the store's owner cannot read is not taken as empty.
CREATE ROLE regress_discoverer;
SELECT reclaim_store_create('theirs', 'directory', test.folder('theirs'), owner => 'regress_discoverer');
SET client_min_messages = warning;
SELECT count(*) FROM gc_discover('theirs');
SELECT reclaim_forget('theirs');
DROP ROLE regress_discoverer;

-- Large objects
SELECT reclaim_store_create('blobs', 'large_object');
CREATE TABLE scan (id serial, image oid, pages int);
INSERT INTO scan (image, pages) SELECT lo_from_bytea(n, 'x'), n * 100 FROM generate_series(70001, 70003) n;
SELECT tbl, form, statement FROM gc_discover('blobs');

SELECT reclaim_store_create('nas', 'external'), reclaim_store_create('logs', 'directory', test.folder('logs'));
SELECT journal_create('orders', 'logs');
SELECT test.refusal(format('gc_discover(%L)', store)) FROM unnest('{nas,logs,nothing,NULL}'::text[]) store;
\i regress/lib/teardown.sql
