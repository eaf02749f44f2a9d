# An object stays while a snapshot older than its condemnation is open.

setup
{
    CREATE EXTENSION pg_reclaim;
    DO $$ BEGIN
        PERFORM reclaim_store_create('files', 'directory', test.folder('files'), grace => '0');
        PERFORM journal_create('j', 'files');
        CALL test.write_files('files', ARRAY['1']);
        PERFORM journal_report('j', '1', 0);
    END $$;
}
teardown { DROP EXTENSION pg_reclaim CASCADE; }

session reader
step snapshot { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT state FROM reclaim.objects; }
step finish { COMMIT; }

session reclaimer
step condemn { SELECT key FROM journal_reclaim(); }
step purge { CALL reclaim_purge(); }
step explain { SELECT key, hold, holder LIKE 'backend %' AS named FROM reclaim_explain('files'); }
step do_not_wait { SELECT reclaim_alter('files', 'wait_for_snapshots', 'false'); }

permutation snapshot condemn purge explain finish purge
permutation condemn snapshot purge finish
permutation do_not_wait snapshot condemn purge finish
