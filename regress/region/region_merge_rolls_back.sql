\i regress/lib/setup.sql
\i regress/lib/brief.sql
\i regress/lib/region.sql
SELECT reclaim_store_create('log', 'directory', test.folder('log')), wal_create('w', 'log');
CALL test.keyspace('k', 'abc', 'w');
SELECT wal_append('w', '1.log', r, '{cf}', 1), wal_flushed('w', r, 1) FROM unnest('{a,b}'::text[]) r;
CREATE VIEW state AS
SELECT (SELECT array_agg(r ORDER BY region)::text FROM reclaim.regions r)
    || (SELECT array_agg(f ORDER BY key)::text FROM reclaim.region_files f)
    || (SELECT array_agg(w ORDER BY region)::text FROM reclaim.wal_regions w) AS state;
CREATE TABLE before AS TABLE state;

-- After any step but the last, a rollback restores exactly what there was.
CREATE FUNCTION undo_after(steps int) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    m bigint := region_merge('k', 'a', 'b', manual => true);
BEGIN
    PERFORM region_merge_step(m) FROM generate_series(1, steps);
    PERFORM region_merge_rollback(m);
    RETURN concat_ws(' ', (SELECT outcome FROM reclaim.merges WHERE merge = m),
                     (TABLE state) = (TABLE before),
                     (SELECT array_agg(place ORDER BY undone_at) FROM reclaim.merge_steps
                      WHERE merge = m AND undone_at IS NOT NULL));
END $$;
SELECT undo_after(n) FROM generate_series(0, 7) n;
SELECT region_merge_rollback(1), region_merge_step(1);

-- The hook vetoes the events in "veto", after noting what it sees.
CREATE TABLE veto (event text);
CREATE TABLE seen (n serial, event text, step text, regions text);
CREATE FUNCTION hook(what text, m bigint) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO public.seen (event, step, regions)
    SELECT what, step, test.regions('k') FROM reclaim.merges WHERE merge = m;
    IF what IN (TABLE public.veto) THEN
        RAISE 'not today';
    END IF;
END $$;
CREATE FUNCTION seen() RETURNS TABLE (event text, step text, regions text) LANGUAGE sql AS
$$ WITH s AS (DELETE FROM seen RETURNING *) SELECT event, step, regions FROM s ORDER BY n $$;
SELECT reclaim_alter('k', 'hook', 'public.hook(text, bigint)');

INSERT INTO veto VALUES ('pre_merge');
SELECT region_merge('k', 'a', 'b') AS m \gset
CALL region_merge_wait(:m);
SELECT * FROM seen();

UPDATE veto SET event = 'pre_merge_commit';
SELECT region_merge('k', 'a', 'b') AS m \gset
CALL reclaim_run();
SELECT step, outcome, error FROM reclaim.merges WHERE merge = :m;
SELECT * FROM seen();

-- The caller of a manual merge is told.  No hook can stop a rollback.
INSERT INTO veto VALUES ('pre_rollback'), ('post_rollback');
SELECT region_merge('k', 'a', 'b', manual => true) AS m \gset
SELECT region_merge_step(:m) FROM generate_series(1, 8) OFFSET 6;
SELECT error FROM reclaim.merges WHERE merge = :m;
SELECT (TABLE state) = (TABLE before);
TRUNCATE veto, seen;

-- pre_merge_commit's writes stand or fall with the atomic change.
ALTER TABLE reclaim.region ADD CONSTRAINT sabotage CHECK (name <> 'ab');
SELECT region_merge('k', 'a', 'b', merged => 'ab') AS m \gset
CALL reclaim_run();
SELECT event FROM seen();
ALTER TABLE reclaim.region DROP CONSTRAINT sabotage;

-- A manual merge is left to its caller, until it is abandoned.
SELECT region_merge('k', 'a', 'b', manual => true) AS m \gset
SELECT region_merge_step(:m) FROM generate_series(1, 4) OFFSET 3;
CALL reclaim_run();
SELECT step, outcome FROM reclaim.merges WHERE merge = :m;
CALL region_merge_wait(:m);
SELECT reclaim_alter('k', 'merge_timeout', '0');
CALL reclaim_run();
SELECT step, outcome, error FROM reclaim.merges WHERE merge = :m;
SELECT (TABLE state) = (TABLE before);
TRUNCATE seen;

-- Past the point of no return it goes forward instead.
SELECT region_merge('k', 'a', 'b', merged => 'ab', manual => true) AS m \gset
SELECT region_merge_step(:m) FROM generate_series(1, 8) OFFSET 7;
SELECT region_merge_rollback(:m);
CALL reclaim_run();
SELECT * FROM seen();
SELECT test.refusal(format('region_merge_rollback(%s)', :m));

-- Whatever its hooks say
SELECT region_create('k', 'd', 'd', 'e');
INSERT INTO veto VALUES ('post_merge_commit'), ('post_merge');
SELECT region_merge('k', 'c', 'd', merged => 'cd') AS m \gset
CALL region_merge_wait(:m);
SELECT outcome, error, test.regions('k') FROM reclaim.merges WHERE merge = :m;

-- A hook cannot move the merge itself.
CREATE OR REPLACE FUNCTION hook(what text, m bigint) RETURNS void LANGUAGE sql AS
$$ SELECT public.region_merge_rollback(m) WHERE what = 'pre_merge_commit' $$;
SELECT region_create('k', 'e', 'e', 'f'), region_create('k', 'f', 'f', 'g');
SELECT region_merge('k', 'e', 'f') AS m \gset
CALL region_merge_wait(:m);
SELECT * FROM reclaim_verify('k');

-- Finished merges are history.
UPDATE reclaim.merge SET finished_at = finished_at - interval '10 years' WHERE id < :m;
CALL reclaim_run();
SELECT (SELECT count(*) FROM reclaim.merge), (SELECT count(*) FROM reclaim.merge_step);
\i regress/lib/teardown.sql
