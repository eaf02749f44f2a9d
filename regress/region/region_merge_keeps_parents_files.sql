\i regress/lib/setup.sql
\i regress/lib/brief.sql
\i regress/lib/region.sql
CALL test.keyspace('k', 'abc');

-- The eight steps, and what each does to the regions.  A is the lower one.
SELECT region_merge('k', 'b', 'a', merged => 'ab', manual => true) AS m \gset
CALL reclaim_run();
SELECT step, outcome, regions, merged FROM reclaim.merges;
SELECT region_merge_step(:m), test.regions('k') FROM generate_series(1, 9);
SELECT step, outcome, finished_at >= started_at FROM reclaim.merges;
SELECT place, step, done_at >= lag(done_at) OVER (ORDER BY place), undone_at
FROM reclaim.merge_steps ORDER BY place;
SELECT region_merge_step(:m);

-- The merged region reads through to its parents' files, so they stay.
CALL reclaim_run();
SELECT region, family, key, parent FROM reclaim.region_files ORDER BY key;
SELECT region, files, reference_files, bytes FROM reclaim.regions ORDER BY 1;
SELECT key, hold, holder, detail FROM reclaim_explain('k');
SELECT test.refusal($$region_merge('k', 'ab', 'c')$$);

-- Each goes when a compaction has replaced it, and not before.
CALL test.write_files('k', '{ab1,ab2}');
SELECT region_compacted('k', 'ab', 'cf', '{a1}', 'ab1', 10);
SELECT key, hold FROM reclaim_explain('k', 'a1');
SELECT key FROM region_reclaim('k', dry_run => true);
SELECT key FROM region_reclaim();
SELECT count(*) FROM region_reclaim();
CALL reclaim_run();
SELECT string_agg(key, ' ') FROM test.files('k') key;
SELECT test.refusal($$region_merge('k', 'ab', 'c')$$);

-- So does an ordinary input.
SELECT region_compacted('k', 'ab', 'cf', '{b1,ab1}', 'ab2', 15);
CALL reclaim_run();
SELECT string_agg(key, ' ') FROM test.files('k') key;
SELECT reclaim_map('k');
SELECT test.refusal($$region_add_file('k', 'ab', 'cf', 'a1', 10)$$);

-- With no references left it can merge again, and reclaim_run() sees to that.
SELECT region_merge('k', 'ab', 'c');
CALL reclaim_run();
SELECT test.regions('k');
SELECT * FROM reclaim_verify('k');

-- A range, with a gap and both unbounded ends.
CALL test.keyspace('wide', 'bce');
SELECT region_create('wide', 'low', NULL, 'b'), region_create('wide', 'high', 'f', '');
SELECT test.refusal($$region_merge_range('wide', 'low', 'high')$$);
SELECT region_merge_range('wide', 'high', 'low', 'all', true, manual => true) AS m \gset
SELECT region_merge_step(:m), test.regions('wide') FROM generate_series(1, 9) OFFSET 3;
SELECT regions FROM reclaim.merges WHERE merge = :m;
SELECT key, parent FROM reclaim.region_files WHERE keyspace = 'wide' ORDER BY key;

-- More replaced files than one batch holds
SELECT count(region_add_file('wide', 'all', 'cf', 'f' || n, 1)) FROM generate_series(1, 2500) n;
SELECT region_compacted('wide', 'all', 'cf', array_agg('f' || n), 'big', 1) FROM generate_series(1, 2500) n;
SELECT count(*) FROM region_reclaim('wide', true);
SELECT count(*) FROM region_reclaim('wide');

-- A file whose record is lost stays.
DELETE FROM reclaim.region_file WHERE parent = 'e';
SELECT count(*) FROM region_reclaim('wide');
SELECT hold, detail FROM reclaim_explain('wide', 'e1');
SELECT * FROM reclaim_verify('wide') WHERE key = 'e1';

-- Forgetting leaves no record, and every file.
SELECT reclaim_forget('k'), reclaim_forget('wide');
SELECT (SELECT count(*) FROM reclaim.keyspace) + (SELECT count(*) FROM reclaim.region)
     + (SELECT count(*) FROM reclaim.region_file) + (SELECT count(*) FROM reclaim.merge)
     + (SELECT count(*) FROM reclaim.merge_step) + (SELECT count(*) FROM reclaim.merge_parked);
SELECT string_agg(key, ' ') FROM test.files('k') key;
\i regress/lib/teardown.sql
