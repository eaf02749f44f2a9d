# No consumer gets past a row that has yet to commit.

setup
{
    CREATE EXTENSION pg_reclaim;
    CREATE TABLE o (id bigserial) PARTITION BY RANGE (id);
    CREATE TABLE o1 PARTITION OF o FOR VALUES FROM (1) TO (1000);
    SELECT reclaim_store_create('o', 'partitions', 'o', grace => '0');
    SELECT topic_create('t', 'o', cursors => ARRAY['c']);
    INSERT INTO o SELECT FROM generate_series(1, 97);
    SELECT setval('o_id_seq', 98);
    CREATE FUNCTION pause() RETURNS boolean LANGUAGE sql
    RETURN pg_advisory_xact_lock_shared(1) IS NOT NULL;
}
teardown
{
    DROP EXTENSION pg_reclaim CASCADE;
    DROP TABLE o;
    DROP FUNCTION pause;
}

session slow
step draw     { BEGIN; SELECT nextval('o_id_seq'); }
step hide     { BEGIN; SAVEPOINT s; SELECT nextval('o_id_seq'); ROLLBACK TO s; }
step insert   { INSERT INTO o VALUES (99); }
step backfill { BEGIN; INSERT INTO o VALUES (98); }
step prepare  { PREPARE TRANSACTION 'slow'; }
step finish   { COMMIT PREPARED 'slow'; }
step commit   { COMMIT; }
step rollback { ROLLBACK; }

session fast
step add      { INSERT INTO o SELECT FROM generate_series(100, 101); }
step overlap  { BEGIN; INSERT INTO o DEFAULT VALUES; }
step done     { COMMIT; }
step block    { SELECT pg_advisory_lock(1); }
step unblock  { SELECT pg_advisory_unlock(1); }

session consumer
step horizon  { SELECT topic_horizon('t'); }
step ack      { SELECT cursor_ack('t', 'c', 101); }
step begin    { BEGIN; }
step snapshot { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM o; }
step read     { SELECT id FROM o WHERE id > 97 AND id <= topic_horizon('t') ORDER BY id; }
step paused   { SELECT id FROM o WHERE id > 97 AND CASE WHEN pause() THEN id <= topic_horizon('t') END; }
step end      { COMMIT; }

# An id that is drawn holds the horizon, with or without a row or an xid.
permutation horizon draw add horizon ack insert read commit read ack
permutation horizon hide add horizon insert commit read
permutation horizon draw insert prepare add horizon ack finish read

# One that is rolled back holds nothing.
permutation draw add ack rollback ack

# The horizon moves although some writer is always open.
permutation draw add horizon overlap insert commit horizon done

# A snapshot that is older than a commit gets an older horizon, every time.
permutation horizon draw insert add snapshot commit read ack read end read
permutation horizon draw insert add block paused commit unblock read

# A backfill either holds the horizon, or is refused, even by an uncommitted one.
permutation backfill add horizon commit read
permutation begin horizon backfill rollback end

# A writer that was admitted once looks again after the horizon has moved.
permutation backfill rollback horizon backfill rollback
