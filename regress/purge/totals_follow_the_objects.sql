-- reclaim.status keeps its totals, and does not count the objects.
\i regress/lib/setup.sql
\i regress/lib/brief.sql
SET client_min_messages = warning;
SELECT reclaim_store_create('files', 'directory', test.folder('files'), grace => '1 hour');
SELECT journal_create('j', 'files');
CREATE VIEW totals AS SELECT live_objects, live_bytes, condemned_objects, condemned_bytes FROM reclaim.status;

-- A transaction sees its own changes, less those of a savepoint that it rolled back.
BEGIN;
SELECT journal_report('j', 'a', 1, bytes => 1);
SAVEPOINT one;
SELECT journal_report('j', 'b', 1, bytes => 10);
SAVEPOINT two;
SELECT journal_report('j', 'c', 1, bytes => 100);
RELEASE two;
TABLE totals;
ROLLBACK TO one;
SELECT journal_report('j', 'd', 0, bytes => 1000);
RELEASE one;
TABLE totals;
COMMIT;
BEGIN;
SELECT journal_report('j', 'e', 1, bytes => 10000);
PREPARE TRANSACTION 'totals';
TABLE totals;
COMMIT PREPARED 'totals';
BEGIN;
SELECT journal_report('j', 'f', 1, bytes => 5);
ROLLBACK;
CALL reclaim_run();
TABLE totals;

-- Sizes may add up to more than a bigint.
SELECT count(journal_report('j', 'huge' || n, 1, bytes => 1::bigint << 60)) FROM generate_series(1, 9) n;
TABLE totals;

-- A pass sums what many transactions have left.
DO $$ BEGIN FOR n IN 1 .. 300 LOOP PERFORM journal_report('j', n::text, 1); COMMIT; END LOOP; END $$;
SELECT reclaim_alter('files', 'grace', '0');
CALL reclaim_run();
SELECT count(*) < 10 FROM reclaim.total_change;
TABLE totals;

-- Verify notices wrong totals. Adopting makes them unknown: then they are counted, and kept again after a pass.
UPDATE reclaim.store_state SET live_objects = 0;
SELECT problem FROM reclaim_verify('files') WHERE key IS NULL;
SELECT reclaim_store_adopt('files');
TABLE totals;
CALL reclaim_run();
SELECT live_objects FROM reclaim.kept_totals;

-- The metrics look at the oldest objects only.
SELECT count(journal_report('j', 'more' || n, 1)) FROM generate_series(1, 10000) n;
SELECT hold, sum(objects) FROM reclaim.holds GROUP BY 1;
SELECT hold, sum(objects) FROM reclaim.oldest_holds GROUP BY 1;

-- However many objects there are, the status is too cheap for the server to compile.
ANALYZE reclaim.object;
UPDATE pg_class SET reltuples = 1e9 WHERE oid = 'reclaim.object'::regclass;
DO $$
DECLARE plan json;
BEGIN
    EXECUTE 'EXPLAIN (FORMAT json) TABLE reclaim.status' INTO plan;
    ASSERT (plan #>> '{0,Plan,Total Cost}')::float8 < current_setting('jit_above_cost')::float8;
END $$;
SELECT reclaim_forget('j');
TABLE totals;
\i regress/lib/teardown.sql
