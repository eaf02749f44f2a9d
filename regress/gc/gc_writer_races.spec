# A row comes to name a key between the decision and the delete.  Either the
# write fails clearly, or the object survives.
#
# The store does not wait for snapshots, so that only the fences protect it.
# The purge is a session's own CALL, and gives up on a writer after a while.

setup
{
    CREATE EXTENSION pg_reclaim;
    SELECT reclaim_store_create('files', 'directory', test.folder('files'), grace => '0',
        options => jsonb_build_object('wait_for_snapshots', false));
    SELECT gc_create('c', 'files');
    CREATE TABLE doc (file text);
    CREATE INDEX ON doc (file);
    SELECT gc_track('c', 'doc', 'file');
    CALL test.write_files('files', ARRAY['k']);
    INSERT INTO doc VALUES ('k');
    DELETE FROM doc;
}
teardown
{
    SET client_min_messages = warning;
    DROP TABLE doc;
    DROP EXTENSION pg_reclaim;
}

session writer
step committed { BEGIN ISOLATION LEVEL READ COMMITTED; SELECT FROM doc; }
step repeatable { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT FROM doc; }
step serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT FROM doc; }
step insert { INSERT INTO doc VALUES ('k'); }
step commit { COMMIT; }
step rollback { ROLLBACK; }
step prepare { PREPARE TRANSACTION 'regress_gc'; }
step finish { COMMIT PREPARED 'regress_gc'; }

session other
step begin2 { BEGIN; }
step insert2 { INSERT INTO doc VALUES ('k'); }
step delete2 { DELETE FROM doc; }
step commit2 { COMMIT; }

session collector
step begin3 { BEGIN; }
step condemn { SELECT key FROM gc_reclaim(); }
step commit3 { COMMIT; }
step purge { CALL reclaim_purge(); }
step run { CALL reclaim_run(); }
step why { SELECT key, hold, holder FROM reclaim_explain('files'); }
step files { SELECT test.files('files'); }

# The writer missed the fence, and is prepared: the purge waits it out.
permutation committed insert prepare condemn purge why finish run files

# A snapshot from before the fence does not hide it.
permutation repeatable condemn insert commit purge files
permutation serializable condemn insert commit purge files

# Nor does it hide the deletion.
permutation committed condemn purge insert rollback files
permutation repeatable condemn purge insert rollback files
permutation serializable condemn purge insert rollback files

# A rescue that rolls back saves nothing.
permutation committed condemn insert rollback purge files

# Writers of one fenced key wait neither for each other nor for gc_reclaim().
permutation condemn committed begin2 insert insert2 commit2 begin3 condemn commit commit3 run files
permutation insert insert2 committed begin2 delete2 insert commit commit2 run files
