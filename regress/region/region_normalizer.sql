\i regress/lib/setup.sql
\i regress/lib/brief.sql
\i regress/lib/region.sql
-- Each has 10 bytes, but d has 160: the mean is 28.  There is a gap at g.
CALL test.keyspace('k', 'abcdefhi');
SELECT region_add_file('k', 'd', 'cf', 'd2', 150);

-- They are too young.
SELECT * FROM region_merge_plan('k');
UPDATE reclaim.region SET created_at = now() - interval '73 hours' WHERE name <> 'i';
SELECT * FROM region_merge_plan('k');
SELECT reclaim_alter('k', 'min_age', '0');
SELECT * FROM region_merge_plan('k');

-- A sum may reach the target.  No run crosses a gap.
SELECT reclaim_alter('k', 'target_size', '30');
SELECT * FROM region_merge_plan('k');
SELECT reclaim_alter('k', 'target_size', '1 TB');
SELECT * FROM region_merge_plan('k');

-- Nor a region that is merging
SELECT region_merge('k', 'c', 'd', manual => true) AS m \gset
SELECT * FROM region_merge_plan('k');
SELECT region_merge_rollback(:m);

-- Nothing happens unasked, and what was just rolled back is left alone.
SELECT reclaim_alter('k', 'target_size', '30');
CALL reclaim_run();
SELECT count(*) FROM reclaim.regions;
SELECT reclaim_alter('k', 'auto_merge', 'on');
CALL reclaim_run();
SELECT test.regions('k');
UPDATE reclaim.merge SET finished_at = finished_at - interval '2 hours';
CALL reclaim_run();
SELECT test.regions('k');

-- Regions with references are not proposed.
SELECT reclaim_alter('k', 'target_size', '1 TB');
SELECT * FROM region_merge_plan('k');

-- It needs three regions.
CALL test.keyspace('two', 'ab');
SELECT reclaim_alter('two', 'min_age', '0'), reclaim_alter('two', 'target_size', '1 TB');
SELECT * FROM region_merge_plan('two');

-- On partitions it leaves the one that is being written, and those ahead.
CREATE TABLE t (id serial) PARTITION BY RANGE (id);
SELECT format('CREATE TABLE t%s PARTITION OF t FOR VALUES FROM (%s) TO (%s)', n, n * 10, n * 10 + 10)
FROM generate_series(0, 4) n \gexec
INSERT INTO t SELECT FROM generate_series(1, 35);
SELECT reclaim_store_create('parts', 'partitions', 't', grace => '1 hour');
SELECT keyspace_create('p', 'parts', auto_merge => true, target_size => '1 GB', min_age => '0');
SELECT regions FROM region_merge_plan('p');

-- What is refused is shown, once.
CREATE UNIQUE INDEX ON t (id);
CREATE TABLE pointer (id int REFERENCES t (id));
CALL reclaim_run();
CALL reclaim_run();
SELECT outcome, regions, error ~ 'foreign key' FROM reclaim.merges WHERE keyspace = 'p';
DROP TABLE pointer;
UPDATE reclaim.merge SET finished_at = finished_at - interval '2 hours';
CALL reclaim_run();
SELECT lower_bound, upper_bound FROM reclaim.regions WHERE keyspace = 'p';
SELECT count(*) FROM t;
\i regress/lib/teardown.sql
