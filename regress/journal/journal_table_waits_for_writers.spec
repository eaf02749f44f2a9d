# A partition is read only once its writers have ended, and nobody waits for that.
#
# Without the late row, log_1 would be garbage.

setup
{
    CREATE EXTENSION pg_reclaim;
    CREATE TABLE log (seq int, id int, op text) PARTITION BY RANGE (seq);
    CREATE TABLE log_1 PARTITION OF log FOR VALUES FROM (10) TO (20);
    CREATE TABLE log_2 PARTITION OF log FOR VALUES FROM (20) TO (30);
    INSERT INTO log VALUES (10, 1, 'add'), (11, 1, 'delete'), (20, 2, 'add');
    DO $$ BEGIN
        PERFORM reclaim_store_create('parts', 'partitions', 'log', grace => '0');
        PERFORM journal_create('j', 'parts', 'id', 'op');
    END $$;
}
teardown { SET client_min_messages = warning; DROP TABLE log; DROP EXTENSION pg_reclaim CASCADE; }

session writer
step write { BEGIN; INSERT INTO log VALUES (12, 3, 'add'); }
step commit { COMMIT; }
step abort { ROLLBACK; }

session reclaimer
step condemn { SELECT key FROM journal_reclaim(); }
step explain { SELECT hold FROM reclaim_explain('parts', 'log_1'); }

permutation write condemn explain commit condemn explain
permutation write condemn abort condemn
