\i regress/lib/setup.sql
SELECT reclaim_store_create('files', 'directory', test.folder('files'), grace => '1 day');
SELECT * FROM reclaim_verify('files');

-- Keys that sort differently by bytes and by words, and that need escaping elsewhere.
SELECT journal_create('j', 'files');
CREATE TABLE known AS SELECT unnest(ARRAY['a', 'B', 'a b', 'a%20b', 'a+b', 'a&b', 'é', 'a.b/c', 'a-b/c', 'z/y/x']) AS key;
SELECT array_agg(key) AS keys FROM known \gset
CALL test.write_files('files', :'keys');
SELECT count(journal_report('j', key, 1, bytes => 10)) FROM known;
SELECT * FROM reclaim_verify('files');

-- Orphans before, among and after the known keys, and one that is not text.
CALL test.write_files('files', ARRAY['0', 'a.b/d', 'ü'], 3);
CALL test.shell($$printf 12345 > "files/$(printf 'bad\377name')"; rm files/B files/z/y/x$$);
SELECT * FROM reclaim_verify('files');
SELECT * FROM reclaim_verify('files', min_age => '1 hour');
CALL test.shell($$touch -d '2 hours ago' files/0; touch -d '2 hours' files/a.b/d$$);
SELECT * FROM reclaim_verify('files', min_age => '1 hour');

-- It changes nothing.
BEGIN READ ONLY;
SELECT count(*) FROM reclaim_verify('files', '1 hour');
SELECT pg_current_xact_id_if_assigned();
COMMIT;
CALL test.shell('rm files/0 files/a.b/d files/ü files/bad*; touch files/B files/z/y/x');

-- A condemned object must still be there. A deleting one may be or not.
CALL test.write_files('files', ARRAY['dead1', 'dead2']);
SELECT journal_report('j', key, 0) FROM unnest(ARRAY['dead1', 'dead2']) key;
SELECT key FROM journal_reclaim('j');
CALL test.shell('rm files/dead1');
SELECT * FROM reclaim_verify('files');
BEGIN;
UPDATE reclaim.object SET state = 'deleting' WHERE key LIKE 'dead%';
UPDATE reclaim.store_state SET deleting_through = now();
SELECT * FROM reclaim_verify('files');
ROLLBACK;
CALL test.write_files('files', ARRAY['dead1']);

-- Broken invariants.
BEGIN;
UPDATE reclaim.object SET dataset_id = 99 WHERE key = 'a';
UPDATE reclaim.object SET state = 'gone' WHERE key = 'a b';
UPDATE reclaim.object SET state = 'condemned' WHERE key = 'a+b';
UPDATE reclaim.object SET state = 'deleting' WHERE key = 'dead1';
UPDATE reclaim.object SET outlives = ARRAY[id] WHERE key = 'dead2';
SELECT * FROM reclaim_verify('files');
ROLLBACK;
BEGIN;
DELETE FROM reclaim.store_state;
UPDATE reclaim.store SET owner = 4000000000::oid;
SELECT * FROM reclaim_verify('files');
ROLLBACK;

-- The marker.
CALL test.shell('mv files/.pg_reclaim saved');
SELECT * FROM reclaim_verify('files');
CALL test.shell('echo other > files/.pg_reclaim');
SELECT * FROM reclaim_verify('files');
CALL test.shell('mv saved files/.pg_reclaim');

-- A folder that cannot be read is an error, never a short list.
CALL test.shell('chmod 0 files/z');
\set VERBOSITY sqlstate
SELECT * FROM reclaim_verify('files');
\set VERBOSITY default
CALL test.shell('chmod 755 files/z');

-- A listing made elsewhere stands in for the store's own.
CREATE TEMP TABLE inventory AS
SELECT key::varchar, 1 AS bytes, NULL::date AS modified FROM test.files('files') key WHERE key <> 'a';
INSERT INTO inventory VALUES ('extra', NULL, 'infinity'), ('.pg_reclaim', 1, NULL), (NULL, 1, NULL), ('', 1, NULL);
SELECT * FROM reclaim_verify('files', listing => 'inventory');
SELECT * FROM reclaim_verify('files', listing => 4000000000);
\set VERBOSITY sqlstate
SELECT * FROM reclaim_verify('files', listing => 'known');
\set VERBOSITY default

-- More keys than fit in memory.
SET work_mem = '64kB';
CALL test.shell($$mkdir files/many && cd files/many && seq 1 6000 | xargs touch -d yesterday$$);
SELECT count(journal_report('j', 'many/' || n, 1)) FROM generate_series(2, 9000, 2) n;
SELECT problem, count(*), min(substr(key, 6)::int), max(substr(key, 6)::int)
FROM reclaim_verify('files') GROUP BY 1 ORDER BY 1;
RESET work_mem;

-- Bad arguments, and rights.
SELECT * FROM reclaim_verify(NULL);
SELECT * FROM reclaim_verify('nothing');
SELECT * FROM reclaim_verify('files', NULL);
SELECT * FROM reclaim_verify('files', '-1 s');
CREATE ROLE regress_verifier;
SET ROLE regress_verifier;
SELECT * FROM reclaim_verify('files');
RESET ROLE;
SELECT reclaim_alter('files', 'owner', 'regress_verifier');
SET ROLE regress_verifier;
SELECT count(*) FROM reclaim_verify('files');
\set VERBOSITY terse
SELECT * FROM reclaim_verify('files', listing => 'inventory');
RESET ROLE;
DROP ROLE regress_verifier;
DROP TABLE known;
\i regress/lib/teardown.sql
