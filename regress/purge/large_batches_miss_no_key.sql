\i regress/lib/setup.sql
\pset tuples_only on
\pset format unaligned
SET client_min_messages = warning;

-- A batch's keys may be neighbours in an index, far apart, in runs, or absent.
CREATE TABLE pattern (name text, ids bigint[]);
INSERT INTO pattern
SELECT name, array_agg(n) FROM generate_series(1, 6000) n,
LATERAL (VALUES ('far apart', n % 97 = 0), ('runs', n % 1000 < 40), ('widening', sqrt(n) = floor(sqrt(n))),
                ('dense', n % 3 = 0), ('the rest', true)) p (name, is_in)
WHERE is_in GROUP BY name;
CREATE TABLE taken (id bigint PRIMARY KEY);
CREATE FUNCTION take(pattern_name text) RETURNS bigint[] LANGUAGE sql AS $$
    WITH new AS (INSERT INTO taken SELECT unnest(ids) FROM pattern WHERE name = pattern_name
                 ON CONFLICT DO NOTHING RETURNING id)
    SELECT array_agg(id) FROM new
$$;
CREATE VIEW turns (name) AS VALUES ('far apart'), ('runs'), ('widening'), ('dense'), ('the rest');

-- Each record has a row of the journal's index to itself. A put of a record
-- that was missed would leave the old one live, and a delete would fail.
SELECT reclaim_store_create('files', 'directory', test.folder('files'), grace => '0');
SELECT journal_create('j', 'files');
CREATE FUNCTION append(segment text, op text, ids bigint[]) RETURNS int LANGUAGE sql AS $$
    SELECT journal_append('j', segment, array_agg(op), array_agg(id * 100), array_agg(1)) FROM unnest(ids) id;
    SELECT cardinality(ids)
$$;
SELECT name, append('puts', 'put', ids) FROM turns JOIN pattern USING (name) ORDER BY cardinality(ids);
SELECT sum(live_bytes) FROM reclaim.journal_segments;
SELECT name, append('deletes', 'delete', take(name)) FROM turns;
SELECT sum(live_bytes) FROM reclaim.journal_segments;

-- Keys may come in any order: these segments are condemned newest first.
SELECT reclaim_alter('files', 'grace', '1 hour'), journal_create('k', 'files');
SELECT count(journal_add('k', 'k' || n, n)) FROM generate_series(1, 30) n;
DO $$ BEGIN
    FOR n IN REVERSE 30 .. 1 LOOP
        PERFORM journal_delete('k', 'd' || n, n), journal_seal('k');
        PERFORM journal_reclaim('k');
    END LOOP;
END $$;
SELECT reclaim_alter('files', 'grace', '0');
CALL reclaim_run();
SELECT (SELECT count(*) FROM reclaim.history), (SELECT count(*) FROM reclaim.journal_segment),
       (SELECT count(*) FROM reclaim.journal_negative);

-- Exactly the large objects that lost their rows go, with all their pages and
-- their dependencies on their owner. Each has two rows, so it is queued twice.
TRUNCATE taken;
CREATE ROLE regress_batch_owner;
SET ROLE regress_batch_owner;
SELECT count(lo_from_bytea(n, decode(repeat('ab', 1 + n % 2 * 3000), 'hex'))) FROM generate_series(1, 6000) n;
RESET ROLE;
CREATE TABLE image AS SELECT oid AS data FROM pg_largeobject_metadata, generate_series(1, 2);
CREATE INDEX ON image (data);
SELECT reclaim_store_create('blobs', 'large_object', grace => '0'), gc_create('c', 'blobs'), gc_track('c', 'image', 'data');
CREATE VIEW counts AS
SELECT (SELECT count(DISTINCT data) FROM image) AS named,
       (SELECT count(DISTINCT data) FROM image JOIN pg_largeobject_metadata ON oid = data) AS named_and_there,
       (SELECT count(*) FROM pg_largeobject_metadata) AS there,
       (SELECT count(DISTINCT loid) FROM pg_largeobject) AS with_pages,
       (SELECT count(*) FROM pg_shdepend WHERE refobjid = to_regrole('regress_batch_owner')) AS owned,
       (SELECT count(*) FROM reclaim.gc_queue WHERE key > '') AS queued;
SELECT format('DELETE FROM image WHERE data = ANY ((SELECT take(%L))::oid[])', name),
       'CALL reclaim_run(''blobs'')', 'TABLE counts'
FROM turns \gexec
DROP ROLE regress_batch_owner;
\i regress/lib/teardown.sql
