-- gc_erase() skips the grace, and nothing else.
\i regress/lib/setup.sql
\i regress/lib/brief.sql
SET client_min_messages = warning;
SELECT reclaim_store_create('files', 'directory', test.folder('files'));
SELECT gc_create('c', 'files', parent_key => $$substring(key FROM '^small/(.*)')$$);
SELECT reclaim_alter('c', 'derived_prefix', $$'variants/' || key || '/'$$);
CREATE TABLE t (f text);
CREATE TABLE note (body text);
SELECT gc_track('c', 't', 'f');
CREATE VIEW files AS SELECT string_agg(f, ' ') FROM test.files('files') f;
CALL test.write_files('files', '{a.png,small/a.png,small/small/a.png,variants/a.png/1,variants/a.png/x/2,variants/a.png/used,
    page.png,b.png,small/b.png,variants/b.png/1,lost.png,pinned.png,noted.png,orphan.png,kept.png}');
INSERT INTO t VALUES ('a.png'), ('b.png'), ('variants/a.png/used'), ('lost.png');
INSERT INTO note VALUES ('See https://cdn.example/noted.png');
SELECT gc_link('c', 'a.png', '{page.png}'), reclaim_pin('files', 'pinned.png'), gc_keep('c', '{kept.png}');
DELETE FROM t WHERE f IN ('a.png', 'lost.png');
RESET client_min_messages;

-- One held key refuses them all.
CALL gc_erase('c', '{orphan.png,b.png}');
CALL gc_erase('c', '{orphan.png,small/b.png}');
CALL gc_erase('c', '{orphan.png,pinned.png}');
CALL gc_erase('c', '{orphan.png,kept.png}');
SELECT reclaim_suspend('files');
CALL gc_erase('c', '{orphan.png}');
SELECT reclaim_resume('files');
SELECT count(*) FROM reclaim.objects;
CALL gc_erase('c', '{orphan.png,noted.png}');
SELECT count(*) FROM test.files('files');

-- What a refused call condemned has its whole grace.
CALL reclaim_run();
SELECT count(*) FROM test.files('files');

-- What derives from a key goes too, unless it is held. Other garbage waits.
CALL gc_erase('c', '{a.png,never.png}');
TABLE files;
SELECT key, outcome FROM reclaim.history ORDER BY 1;
CALL gc_erase('c', '{a.png}');
CALL gc_erase('c', '{}');

-- The brake and the store's own refusals count.
SELECT reclaim_alter('files', 'max_deletes_per_day', '1');
\set VERBOSITY terse
CALL gc_erase('c', '{lost.png}');
SELECT reclaim_alter('files', 'max_deletes_per_day', NULL);
CALL gc_erase('c', '{variants}');
CALL gc_erase('c', '{lost.png}');
\set VERBOSITY default

-- An agent deletes in its own time.
SELECT reclaim_store_create('nas', 'external'), gc_create('e', 'nas');
CALL gc_erase('e', '{x.png}');
SELECT key FROM reclaim_claim('nas');

CALL gc_erase('c', '{../a}');
CALL gc_erase('c', NULL);
SELECT gc_create('far');
CALL gc_erase('far', '{a}');
BEGIN;
CALL gc_erase('c', '{orphan.png}');
ROLLBACK;
\i regress/lib/teardown.sql
