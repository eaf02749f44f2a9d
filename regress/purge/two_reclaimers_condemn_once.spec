# Of two reclaimers, one condemns each segment, and neither blocks.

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

session first
setup { BEGIN; }
step first_condemns { SELECT key FROM journal_reclaim(); }
step first_commits { COMMIT; }
step first_aborts { ROLLBACK; }

session second
step snapshot { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT state FROM reclaim.objects; }
step second_condemns { SELECT key FROM journal_reclaim('j'); }
step second_commits { COMMIT; }
step purge { CALL reclaim_purge(); }

permutation first_condemns second_condemns first_aborts second_condemns purge
permutation snapshot first_condemns first_commits second_condemns second_commits purge
