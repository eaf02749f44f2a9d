\i regress/lib/setup.sql
\i regress/lib/brief.sql
SELECT reclaim_store_create('files', 'directory', test.folder('files'), grace => '0');
SELECT wal_create('w', 'files');
CALL test.write_files('files', ARRAY['1', '2', '3', '4', '5', '6', '7', '8', '9']);
CREATE VIEW families AS
SELECT region, family, lowest, flushing, highest FROM reclaim.wal_families ORDER BY 1, 2;
CREATE VIEW why AS
SELECT key, hold, holder, since IS NOT NULL, detail FROM reclaim_explain('files');
CREATE VIEW condemned AS SELECT array_agg(key ORDER BY key) FROM wal_reclaim('w');

-- Ids may arrive in any order, and naming a new segment seals the last.
SELECT wal_append('w', '1', 'a', '{x,y}', 2), wal_append('w', '1', 'a', '{x}', 1);
SELECT wal_append_many('w', '2', '{a,b,b}', '{x,x,x}', '{3,8,7}');
SELECT * FROM wal_roll('w', '3', bytes => 10);
SELECT * FROM wal_roll('w', '3');
SELECT segment, sealed, lowest, highest, bytes FROM reclaim.wal_segments ORDER BY place;
TABLE families;
TABLE why;
SELECT * FROM wal_flush_needed('w');

-- A flush holds until it completes, and an abort moves its ids back.
SELECT wal_flush_start('w', 'a', '{x}');
SELECT wal_append('w', '3', 'a', '{x}', 4);
TABLE families;
SELECT * FROM why WHERE key = '1';
SELECT * FROM wal_flush_needed('w');
SELECT wal_lowest('w', 'a'), wal_lowest('w', 'a', 'y'), wal_lowest('w', 'a', 'none');
SELECT wal_all_lower('w', '{"a": 0, "b": 6}'), wal_all_lower('w', '{"a": 1}'),
       wal_all_lower('w', '{"a": null}');
SELECT * FROM wal_find_lower('w', '{"a": 2, "b": 7}');
TABLE condemned;
SELECT wal_flush_abort('w', 'a');
TABLE families;

-- Segments go out of order: "y" holds only the one that it has an edit in.
SELECT wal_flush_start('w', 'a', '{x}'), wal_flush_complete('w', 'a', 1), wal_flushed('w', 'b', 7);
TABLE condemned;
SELECT wal_flushed('w', 'b', 8);
SELECT key, bytes FROM wal_reclaim('w', dry_run => true);
TABLE condemned;

-- An entry that is not in memory stays while any family is at or below it.
SELECT wal_append('w', '4', 'a', '{x}', 5, in_memory => false);
SELECT wal_append('w', '5', 'b', '{x}', 9, in_memory => false);
SELECT count(*) FROM wal_roll('w', '6');
TABLE condemned;
SELECT * FROM why WHERE key = '4';
SELECT wal_flushed('w', 'a', 2);
TABLE condemned;

-- Completing raises the families that were named, even one that was empty.
SELECT wal_flush_start('w', 'c', '{x}');
SELECT wal_append('w', '6', 'c', '{x,y}', 1), wal_flush_complete('w', 'c', 1);
SELECT * FROM families WHERE region = 'c';

-- The family-to-id form leaves the rest unflushed, and so does a compaction.
SELECT wal_append('w', '7', 'c', '{y}', 5), wal_append('w', '8', 'c', '{y}', 6);
SELECT wal_flush_start_at('w', 'c', '{"x": null, "y": 5}');
TABLE condemned;
SELECT wal_flush_complete('w', 'c');
TABLE condemned;
SELECT wal_update_store('w', 'c', 'y', 6), wal_update_store('w', 'c', 'y', 2), wal_lowest('w', 'c');
TABLE condemned;
SELECT wal_update_store('w', 'c', 'y', 2, only_if_greater => false), wal_lowest('w', 'c');

-- That correction has saved what the higher id had condemned.
TABLE condemned;

-- A flush of the whole region that ends below an edit has not flushed it.
SELECT wal_append('w', '8', 'c', '{y}', 7), (SELECT count(*) FROM wal_roll('w', '9'));
SELECT wal_flush_start('w', 'c'), wal_flush_complete('w', 'c', 6), wal_lowest('w', 'c');
TABLE condemned;

-- Closing gives edits up only by force, and an append opens the region again.
SELECT wal_region_close('w', 'b'), wal_region_close('w', 'c', force => true);
TABLE condemned;
SELECT wal_append('w', '9', 'b', '{z}', 10);
SELECT region, state, lowest, highest, next_seq FROM reclaim.wal_regions ORDER BY 1;

-- What a savepoint undoes is undone, the new region and segment too.
BEGIN;
SAVEPOINT s;
SELECT wal_append('w', '10', 'd', '{x}', 1);
ROLLBACK TO s;
SELECT wal_append('w', '10', 'd', '{x}', 2);
COMMIT;
SELECT * FROM why WHERE key = '10';
SELECT * FROM families WHERE region = 'd';

CALL test.write_files('files', ARRAY['10']);
CALL reclaim_run();
SELECT test.files('files');
SELECT * FROM reclaim_verify('files');

-- A late report does not pass for a new segment.
SELECT wal_append('w', '1', 'a', '{x}', 11);

-- Verify notices broken metadata, and nothing is condemned on the strength of it.
BEGIN;
DELETE FROM reclaim.wal_family;
SELECT key, problem FROM reclaim_verify('files') ORDER BY 1;
SELECT * FROM wal_reclaim('w', dry_run => true);
ROLLBACK;

-- Forgetting leaves no row behind.
SELECT wal_flush_start('w', 'd'), wal_retain('w', 'h', 100), reclaim_forget('w');
SELECT string_agg(format('SELECT FROM %s', oid::regclass), ' UNION ALL ') AS all_rows
FROM pg_class WHERE relname LIKE 'wal%' AND relkind = 'r' \gset
SELECT count(*) FROM (:all_rows) r;
\i regress/lib/teardown.sql
