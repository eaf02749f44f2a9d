\i regress/lib/setup.sql
\i regress/lib/brief.sql
\i regress/lib/region.sql
SELECT reclaim_store_create('log', 'directory', test.folder('log')), wal_create('w', 'log');
CALL test.keyspace('k', 'abcd', 'w');
SELECT wal_append('w', '1.log', 'a', '{cf}', 5), wal_append('w', '1.log', 'b', '{cf,other}', 70);

-- Closing asks for the flush, refuses appends, and waits.
SELECT region_merge('k', 'a', 'b', merged => 'ab', manual => true) AS m \gset
SELECT region_merge_step(:m) FROM generate_series(1, 4);
SELECT step, waiting_for, test.regions('k') FROM reclaim.merges;
SELECT * FROM wal_flush_needed('w');
SELECT test.refusal($$wal_append('w', '1.log', 'a', '{cf}', 6)$$);
SELECT wal_append('w', '1.log', 'b', '{cf}', 71);

-- A rollback withdraws both.
SELECT region_merge_rollback(:m);
SELECT count(*) FROM reclaim.wal_flush_requests;
SELECT wal_append('w', '1.log', 'a', '{cf}', 6);

-- A flush that has only started is not enough.  Its file is taken in.
SELECT region_merge('k', 'a', 'b', merged => 'ab', manual => true) AS m \gset
SELECT region_merge_step(:m) FROM generate_series(1, 3) OFFSET 2;
SELECT wal_flush_start('w', 'a');
SELECT region_merge_step(:m);
SELECT region_add_file('k', 'a', 'cf', 'a2', 10), wal_flush_complete('w', 'a');
SELECT region_merge_step(:m);
SELECT test.refusal($$region_add_file('k', 'a', 'cf', 'a3', 10)$$);
SELECT region_merge_step(:m) FROM generate_series(1, 2);
SELECT test.refusal($$region_compacted('k', 'a', 'cf', '{a1}', 'a3', 10)$$);
SELECT * FROM wal_flush_needed('w') ORDER BY 1, 2;
SELECT wal_flushed('w', 'b', 71);
SELECT region_merge_step(:m) FROM generate_series(1, 5);
SELECT key, parent FROM reclaim.region_files WHERE region = 'ab' ORDER BY key;

-- Its ids go on above both parents', and they take no more.
SELECT first_seq FROM reclaim.regions WHERE region = 'ab';
SELECT test.refusal($$wal_append('w', '1.log', 'ab', '{cf}', 71)$$);
SELECT wal_append('w', '1.log', 'ab', '{cf}', 72);
SELECT test.refusal($$wal_append('w', '1.log', 'b', '{cf}', 73)$$);

-- Until a new region has the name
SELECT region_create('k', 'b', 'x', 'y'), wal_append('w', '1.log', 'b', '{cf}', 73);

-- A flush that never comes does not keep the region closed for ever.
SELECT wal_append('w', '1.log', 'd', '{cf}', 1), reclaim_alter('k', 'merge_timeout', '50 ms');
SELECT region_merge('k', 'c', 'd') AS m \gset
CALL region_merge_wait(:m);
SELECT wal_append('w', '1.log', 'c', '{cf}', 1), wal_append('w', '1.log', 'd', '{cf}', 2);

-- Keyspaces that share a wal share their names.
SELECT keyspace_create('k2', 'k', 'w');
SELECT region_create('k2', 'c');

-- Forgetting the keyspace reopens what it had closed.
SELECT region_merge('k', 'c', 'd', manual => true) AS m \gset
SELECT region_merge_step(:m) FROM generate_series(1, 3) OFFSET 2;
SELECT reclaim_forget('k');
SELECT wal_append('w', '1.log', 'c', '{cf}', 2);
\i regress/lib/teardown.sql
