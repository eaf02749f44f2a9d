\i regress/lib/setup.sql
\i regress/lib/brief.sql
\i regress/lib/region.sql
CALL test.keyspace('k', 'abcegh');
CALL test.keyspace('other', 'd');
SELECT region_merge('k', 'e', 'g', true, 'eg', manual => true);
CREATE FUNCTION not_a_hook(text) RETURNS void LANGUAGE sql AS '';
CREATE FUNCTION pg_temp.hook(text, bigint) RETURNS void LANGUAGE sql AS '';
CREATE TABLE before AS TABLE reclaim.regions;

SELECT region_merge('k', 'c', 'd');
SELECT region_merge('k', 'a', 'c', forcible => true);
SELECT call, test.refusal(call) FROM unnest(ARRAY[
    $$region_merge('k', 'a', 'a')$$,
    $$region_merge('k', 'c', 'e')$$,
    $$region_merge('k', 'g', 'h')$$,
    $$region_merge('k', 'x', 'y')$$,
    $$region_merge('k', 'a', 'b', merged => 'a')$$,
    $$region_merge('k', 'a', 'b', merged => 'eg')$$,
    $$region_merge('k', 'a', 'b', merged => '')$$,
    $$region_merge('k', 'a', NULL)$$,
    $$region_merge('k', 'a', 'b', NULL)$$,
    $$region_merge('none', 'a', 'b')$$,
    $$region_merge_range('k', 'b', 'b')$$,
    $$region_merge_range('k', 'a', 'h', forcible => true)$$,
    $$region_merge_step(NULL)$$,
    $$region_merge_step(-9223372036854775808)$$,
    $$region_merge_rollback(99)$$,
    $$region_merge_plan(NULL)$$,
    $$region_create('k', 'a', 'x', 'y')$$,
    $$region_create('k', 'eg', 'x', 'y')$$,
    $$region_create('k', 'x', 'y', 'y')$$,
    $$region_create('k', 'x', 'aa', 'ab')$$,
    $$region_create('k', 'x', 'd', 'ea')$$,
    $$region_create('k', 'x', NULL, 'aa')$$,
    $$region_create('k', 'x', 'd')$$,
    $$region_create('k', 'x', 'f', 'g')$$,
    $$region_create('k', 'x', repeat('x', 1025)::bytea)$$,
    $$region_add_file('k', 'x', 'cf', 'f', 1)$$,
    $$region_add_file('k', 'a', '', 'f', 1)$$,
    $$region_add_file('k', 'a', 'cf', 'b1', 1)$$,
    $$region_add_file('k', 'a', 'cf', '../f', 1)$$,
    $$region_add_file('k', 'a', 'cf', 'f', -1)$$,
    $$region_compacted('k', 'a', 'cf', '{}', 'f', 1)$$,
    $$region_compacted('k', 'a', 'cf', '{a1,NULL}', 'f', 1)$$,
    $$region_compacted('k', 'a', 'cf', '{a1,a1}', 'f', 1)$$,
    $$region_compacted('k', 'a', 'cf', '{a1,b1}', 'f', 1)$$,
    $$region_compacted('k', 'a', 'other', '{a1}', 'f', 1)$$,
    $$region_compacted('k', 'a', 'cf', '{a1}', 'a1', 1)$$,
    $$region_compacted('k', 'a', 'cf', '{a1}', NULL, 1)$$,
    $$keyspace_create('x', NULL)$$,
    $$keyspace_create('x', 'k', wal => 'other')$$,
    $$keyspace_create('x', 'k', hook => 'not_a_hook(text)')$$,
    $$keyspace_create('x', 'k', merge_timeout => '-1 min')$$,
    $$keyspace_create('x', 'k', target_size => 'large')$$,
    $$reclaim_alter('k', 'hook', 'not_a_hook(text)')$$,
    $$reclaim_alter('k', 'wal', 'w')$$]) call;
SELECT left(test.refusal($$keyspace_create('x', 'k', hook => 'pg_temp.hook(text, bigint)')$$), 5);
BEGIN;
CALL region_merge_wait(NULL);
ROLLBACK;
(TABLE reclaim.regions EXCEPT TABLE before) UNION ALL (TABLE before EXCEPT TABLE reclaim.regions);
SELECT count(*) FROM region_reclaim();

-- Nothing lies beyond an unbounded end, and one merge has its limit.
SELECT region_create('other', 'last', 'z');
SELECT test.refusal($$region_create('other', 'x', 'zz', 'zzz')$$);
SELECT keyspace_create('many', 'k');
SELECT count(region_create('many', n::text, int4send(n), int4send(n + 1))) FROM generate_series(1, 1001) n;
SELECT test.refusal($$region_merge_range('many', '1', '1001')$$);
SELECT region_merge_range('many', '1', '1000', $$'; --"$$) AS m \gset
CALL region_merge_wait(:m);
SELECT region FROM reclaim.regions WHERE keyspace = 'many' ORDER BY start_key;
\i regress/lib/teardown.sql
