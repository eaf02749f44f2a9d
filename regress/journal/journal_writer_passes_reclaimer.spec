# A writer and a reclaimer never wait for each other, and a segment that is spent
# while the one that held it is being condemned is not forgotten.
#
# 1 is spent.  2 deletes the record of 1, and has a live record of its own.

setup
{
    CREATE EXTENSION pg_reclaim;
    DO $$ BEGIN
        PERFORM reclaim_store_create('files', 'directory', test.folder('files'), grace => '0');
        PERFORM journal_create('j', 'files');
        CALL test.write_files('files', ARRAY['1', '2', '3']);
        PERFORM journal_add('j', '1', 1), journal_delete('j', '2', 1),
                journal_add('j', '2', 2), journal_seal('j');
    END $$;
}
teardown { DROP EXTENSION pg_reclaim CASCADE; }

session writer
step write { BEGIN; SELECT journal_delete('j', '3', 2), journal_seal('j'); }
step writer_commits { COMMIT; }
step writer_aborts { ROLLBACK; }

session reclaimer
step condemn { BEGIN; SELECT key FROM journal_reclaim(); }
step reclaimer_commits { COMMIT; }
step reclaimer_aborts { ROLLBACK; }
step run { CALL reclaim_run(); }
step files { SELECT array(SELECT test.files('files')); }

permutation write condemn writer_commits reclaimer_commits run files
permutation condemn write reclaimer_commits writer_commits run files
permutation condemn write writer_commits reclaimer_aborts run files
permutation write condemn reclaimer_commits writer_aborts run files
permutation write run writer_commits run files
