# A cursor that is created or moved back during a trim holds what it needs, and
# no change is lost on a pass that runs before it commits.

setup
{
    CREATE EXTENSION pg_reclaim;
    SELECT reclaim_store_create('files', 'directory', test.folder('files'), grace => '0');
    CALL test.write_files('files', ARRAY['1', '2']);
    SELECT topic_create('t', 'files', cursors => ARRAY['c']);
    SELECT ledger_close(ledger_create(ARRAY['b'], 1, 1, 't', '1'), 0, 10);
    SELECT ledger_progress(ledger_create(ARRAY['b'], 1, 1, 't', '2'), 0, 10);
    SELECT cursor_ack('t', 'c', 1, 0);

    CREATE TABLE o (id bigserial) PARTITION BY RANGE (id);
    CREATE TABLE o1 PARTITION OF o FOR VALUES FROM (1) TO (3);
    CREATE TABLE o2 PARTITION OF o FOR VALUES FROM (3) TO (9);
    SELECT reclaim_store_create('o', 'partitions', 'o', grace => '0');
    SELECT topic_create('p', 'o', cursors => ARRAY['c']);
    INSERT INTO o SELECT FROM generate_series(1, 3);
    SELECT cursor_ack('p', 'c', 3);
}
teardown
{
    DROP EXTENSION pg_reclaim CASCADE;
    DROP TABLE o;
}

session consumer
step seek    { BEGIN; SELECT cursor_seek('t', 'c', 1, -1), cursor_seek('p', 'c', 0); }
step create  { BEGIN; SELECT cursor_create('t', 'new'), cursor_create('p', 'new'); }
step start   { SELECT cursor_ack('t', 'c', 2, -1); }
step ack     { BEGIN; SELECT cursor_ack('t', 'c', 2, 0); }
step commit  { COMMIT; }

session writer
step roll    { SELECT ledger_close(2, 0, 10), ledger_create(ARRAY['b'], 1, 1, 't', '3'); }

session reclaimer
setup        { SET client_min_messages = warning; }
step begin   { BEGIN; }
step reclaim { SELECT key FROM topic_reclaim(); }
step end     { COMMIT; }
step run     { CALL reclaim_run(); }
step left    { SELECT key, state FROM reclaim.objects ORDER BY key; }

permutation seek reclaim commit run left
permutation begin reclaim seek end commit run left
permutation begin reclaim create end commit run left
permutation run seek commit

# The ledger is closed and judged while its last acknowledgement is in flight.
permutation start ack roll reclaim commit reclaim
