# Appends, flushes, rolls and holders of one wal, from several connections.

setup
{
    CREATE EXTENSION pg_reclaim;
    SELECT reclaim_store_create('files', 'directory', test.folder('files'), grace => '0');
    SELECT wal_create('w', 'files');
    SELECT wal_append('w', '1', 'a', ARRAY['x'], 1), wal_append('w', '1', 'b', ARRAY['x'], 1);
    SELECT wal_flushed('w', 'b', 1);
}
teardown { DROP EXTENSION pg_reclaim CASCADE; }

session writer
step begin      { BEGIN; }
step begin_old  { BEGIN ISOLATION LEVEL REPEATABLE READ; DO 'BEGIN PERFORM 1; END'; }
step append     { DO $$ BEGIN PERFORM wal_append('w', '1', 'a', ARRAY['x'], 2); END $$; }
step append_marker { DO $$ BEGIN PERFORM wal_append('w', '1', 'a', ARRAY['x'], 0, false); END $$; }
step append_to_many
{
    DO $$ BEGIN
        PERFORM wal_append('w', n::text, 'b', ARRAY['x'], n) FROM generate_series(2, 40) n;
    END $$;
}
step locks      { SELECT count(*) < 25 AS few FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid(); }
step start_too  { SELECT wal_flush_start('w', 'a'); }
step retain     { DO $$ BEGIN PERFORM wal_retain('w', 'standby', 1); END $$; }
step prepare    { PREPARE TRANSACTION 'wal'; }
step finish     { COMMIT PREPARED 'wal'; }
step commit     { COMMIT; }
step rollback   { ROLLBACK; }

session flusher
step f_begin    { BEGIN; }
step append_a   { DO $$ BEGIN PERFORM wal_append('w', '1', 'a', ARRAY['x'], 3); END $$; }
step append_b   { DO $$ BEGIN PERFORM wal_append('w', '1', 'b', ARRAY['x'], 2); END $$; }
step start      { DO $$ BEGIN PERFORM wal_flush_start('w', 'a'); END $$; }
step complete   { DO $$ BEGIN PERFORM wal_flush_complete('w', 'a'); END $$; }
step flushed    { DO $$ BEGIN PERFORM wal_flushed('w', 'a', 1); END $$; }
step close      { DO $$ BEGIN PERFORM wal_region_close('w', 'a'); END $$; }
step roll       { DO $$ BEGIN PERFORM wal_roll('w', '2'); END $$; }
step f_commit   { COMMIT; }

session reclaimer
step r_begin    { BEGIN; }
step reclaim    { SELECT array_agg(key) AS condemned FROM wal_reclaim('w'); }
step explain    { SELECT hold, holder FROM reclaim_explain('files', '1'); }
step r_commit   { COMMIT; }

# Appends wait neither for each other nor for a flush or a roll.
permutation begin append append_b append_a commit
permutation f_begin start roll append f_commit complete reclaim explain

# An append in flight keeps its segment through a whole flush and a roll.
permutation begin append start complete roll reclaim explain commit reclaim explain
permutation begin append start complete roll reclaim rollback reclaim
permutation begin append prepare start complete roll reclaim finish reclaim explain

# However many segments a transaction appends to, it takes few locks.
permutation begin append_to_many locks commit

# A region that closes under it is open again once it commits.
permutation flushed begin append close roll commit reclaim explain

# An old snapshot does not hide the seal.
permutation begin_old roll append rollback

# Of two starts, the second is refused.
permutation f_begin start start_too f_commit

# A reclaimer does not wait for a region to fold an entry, nor leave it behind.
permutation flushed append_marker roll f_begin start reclaim f_commit reclaim

# A holder and a reclaimer, in either order
permutation flushed roll begin retain reclaim commit reclaim explain
permutation flushed roll r_begin reclaim retain r_commit explain

# A flush that commits while a reclaimer is open is seen by the next.
permutation roll r_begin reclaim flushed r_commit reclaim
