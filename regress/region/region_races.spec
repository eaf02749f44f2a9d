# What two transactions may try to do to the same regions at once.

setup
{
    CREATE EXTENSION pg_reclaim;
    SELECT reclaim_store_create('files', 'directory', test.folder('files'), grace => '0');
    SELECT wal_create('w', 'files'), keyspace_create('k', 'files', 'w');
    SELECT region_create('k', r, r::bytea, chr(ascii(r) + 1)::bytea), region_add_file('k', r, 'cf', r || '1', 1)
    FROM unnest(ARRAY['a', 'b', 'c', 'd', 'f']) r;
    SELECT wal_append('w', '1.log', 'a', ARRAY['cf'], 1), wal_flushed('w', 'a', 1);
    SELECT region_merge('k', 'a', 'b', merged => 'ab', manual => true);
    SELECT region_merge_step(1) FROM generate_series(1, 2);
}
teardown { DROP EXTENSION pg_reclaim CASCADE; }

session one
step begin      { BEGIN; }
step commit     { COMMIT; }
step add        { SELECT region_add_file('k', 'a', 'cf', 'a2', 1); }
step append     { SELECT wal_append('w', '1.log', 'a', ARRAY['cf'], 2); }
step compact    { SELECT region_compacted('k', 'c', 'cf', ARRAY['c1'], 'c2', 1); }
step merge      { SELECT region_merge('k', 'd', 'f', true); }
step roll_back  { SELECT region_merge_rollback(1); }

session two
step begin2     { BEGIN; }
step commit2    { COMMIT; }
step advance    { SELECT region_merge_step(1); }
step five_steps { SELECT (array_agg(s))[5] FROM (SELECT region_merge_step(1) s FROM generate_series(1, 5)) s; }
step compact2   { SELECT region_compacted('k', 'c', 'cf', ARRAY['c1'], 'c3', 1); }
step merge2     { SELECT region_merge('k', 'c', 'd'); }
step fill_gap   { SELECT region_create('k', 'e', 'e', 'f'); }
step files      { SELECT region, key FROM reclaim.region_files WHERE key < 'c' ORDER BY key; }

# Closing waits for a file that is being reported, and a later one is refused.
permutation begin add advance commit five_steps files
permutation begin2 advance add commit2

# Nor does it pass an append that has yet to commit.
permutation begin append advance commit advance

# One of two gets a compaction's input, a region, or a gap.
permutation begin compact compact2 commit
permutation begin merge merge2 commit
permutation begin merge fill_gap commit

# A rollback and the point of no return: whichever is first wins.
permutation five_steps begin2 advance roll_back commit2 files
permutation five_steps begin roll_back advance commit files
