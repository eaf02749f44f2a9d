\i regress/lib/setup.sql
\i regress/lib/brief.sql
\i regress/lib/region.sql
CREATE ROLE regress_region_owner;
CREATE ROLE regress_region_other;
GRANT CREATE ON SCHEMA public TO PUBLIC;
CALL test.keyspace('k', 'abcd');
SELECT reclaim_store_create('log', 'directory', test.folder('log')), wal_create('w', 'log');
SELECT reclaim_alter('k', 'owner', 'regress_region_owner');

-- The hook runs as the owner, whoever drives, and cannot get out of that.
SET ROLE regress_region_owner;
CREATE FUNCTION hook(event text, merge bigint) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF event = 'pre_merge' THEN
        RAISE NOTICE '% %', current_user, current_setting('search_path');
    ELSIF event = 'pre_merge_commit' THEN
        RESET ROLE;
    END IF;
END $$;
SELECT reclaim_alter('k', 'hook', 'public.hook(text, bigint)');
SELECT region_merge('k', 'a', 'b') AS m \gset
RESET ROLE;
CALL region_merge_wait(:m);

-- Nor is it called if another role has put a function in its place.
DROP FUNCTION hook;
SET ROLE regress_region_other;
CREATE FUNCTION hook(event text, merge bigint) RETURNS void LANGUAGE plpgsql AS
$$ BEGIN RAISE NOTICE 'called as %', current_user; END $$;
RESET ROLE;
SELECT region_merge('k', 'a', 'b') AS m \gset
SET client_min_messages = error;
CALL reclaim_run();
RESET client_min_messages;
SELECT outcome, split_part(error, '; ', 1) FROM reclaim.merges WHERE merge = :m;
SELECT test.refusal($$reclaim_alter('k', 'hook', 'public.hook(text, bigint)')$$);

-- A keyspace cannot shut the regions of a wal that its owner may not use.
SELECT test.refusal($$keyspace_create('k2', 'k', 'w')$$);

-- Others can neither see nor move a merge; pg_monitor can see it.
SELECT region_merge('k', 'c', 'd', manual => true) AS m \gset
SELECT id AS k FROM reclaim.dataset WHERE name = 'k' \gset
CREATE VIEW counts WITH (security_invoker) AS
SELECT (SELECT count(*) FROM reclaim.regions) AS regions, (SELECT count(*) FROM reclaim.region_files) AS files,
       (SELECT count(*) FROM reclaim.merges) AS merges, (SELECT count(*) FROM reclaim.merge_steps) AS steps,
       (SELECT count(*) FROM reclaim.keyspace_regions(:k)) AS direct;
GRANT SELECT ON counts TO PUBLIC;
SET ROLE regress_region_other;
TABLE counts;
SELECT test.refusal(call) FROM unnest(ARRAY[
    format('region_merge_step(%s)', :m), format('region_merge_rollback(%s)', :m),
    $$region_merge('k', 'a', 'b')$$, $$region_merge_plan('k')$$, $$region_create('k', 'x', 'x')$$,
    $$region_compacted('k', 'a', 'cf', '{a1}', 'f', 1)$$]) call;
\set VERBOSITY terse
CALL region_merge_wait(:m);
SET ROLE pg_monitor;
TABLE counts;
SELECT test.refusal(format('region_merge_rollback(%s)', :m));
RESET ROLE;
DROP OWNED BY regress_region_owner, regress_region_other;
DROP ROLE regress_region_owner, regress_region_other;
\i regress/lib/teardown.sql
