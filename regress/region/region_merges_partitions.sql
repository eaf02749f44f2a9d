\i regress/lib/setup.sql
\i regress/lib/brief.sql
\i regress/lib/region.sql
CREATE TABLE t (id int PRIMARY KEY, note text) PARTITION BY RANGE (id);
SELECT format('CREATE TABLE t%s PARTITION OF t FOR VALUES FROM (%s) TO (%s)', n, n * 10, n * 10 + 10)
FROM unnest('{0,1,2,3,4,6}'::int[]) n \gexec
CREATE TABLE rest PARTITION OF t DEFAULT;
INSERT INTO t SELECT n FROM generate_series(0, 49, 2) n;
SELECT reclaim_store_create('parts', 'partitions', 't', grace => '0');
SELECT keyspace_create('k', 'parts');
SELECT test.regions('k');

-- Refusals
SELECT test.refusal(call) FROM unnest(ARRAY[
    $$region_merge('k', 't0', 'public.t0')$$,
    $$region_merge('k', 't0', 't2', true)$$,
    $$region_merge('k', 't4', 't6')$$,
    $$region_merge('k', 't0', 'rest')$$,
    $$region_merge('k', 't0', 't')$$,
    $$region_merge('k', 't0', 't1', merged => 't2')$$,
    $$region_create('k', 'r')$$,
    $$region_add_file('k', 't0', 'cf', 'f', 1)$$]) call;
SELECT count(*) FROM reclaim.merges;

-- By hand, with a write after each step
SELECT region_merge('k', 't1', 't0', merged => 't01', manual => true) AS m \gset
SELECT test.refusal($$region_merge('k', 't1', 't2')$$);
SELECT test.refusal($$region_merge('k', 't2', 't3', merged => 't01')$$);
SELECT test.refusal(format('region_merge_step(%s), region_merge_step(%1$s)', :m));
SELECT format('SELECT region_merge_step(%s)', :m), format('INSERT INTO t VALUES (%s)', 2 * n + 1)
FROM generate_series(0, 6) n \gexec
SELECT test.regions('k');
SELECT region_merge_step(:m);
SELECT test.regions('k');
SELECT key, state FROM reclaim.objects WHERE state <> 'live' ORDER BY key;
CALL reclaim_run();
SELECT outcome FROM reclaim.merges;
SELECT to_regclass('t0'), to_regclass('t1'), array_agg(id ORDER BY id) FROM t01;

-- A range, and then across a gap
SELECT region_merge_range('k', 't2', 't4', 't234') AS m \gset
CALL region_merge_wait(:m);
SELECT region_merge('k', 't234', 't6', forcible => true, merged => 't2346') AS m \gset
CALL reclaim_run();
SELECT test.regions('k');
SELECT count(*), sum(id) FROM t;
SELECT key, hold, holder FROM reclaim_explain('parts') ORDER BY key;
SELECT * FROM reclaim_verify('parts');
\i regress/lib/teardown.sql
