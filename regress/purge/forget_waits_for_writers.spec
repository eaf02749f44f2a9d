# Forgetting a journal waits for its writers, and leaves none of their rows.

setup
{
    CREATE EXTENSION pg_reclaim;
    DO $$ BEGIN
        PERFORM reclaim_store_create('files', 'directory', test.folder('files'), grace => '0');
        PERFORM journal_create('j', 'files');
        PERFORM journal_create('k', 'files');
        CALL test.write_files('files', ARRAY['1']);
        PERFORM journal_add('j', '1', 1);
    END $$;
}
teardown { DROP EXTENSION pg_reclaim CASCADE; }

session writer
setup { BEGIN; }
step write { SELECT journal_add('j', '2', 2); }
step forget_too { SELECT reclaim_forget('j'); }
step forget_other { SELECT reclaim_forget('k'); }
step writer_ends { COMMIT; }

session admin
setup { BEGIN; }
step forget { SELECT reclaim_forget('j'); }
step admin_ends { COMMIT; }
step rows_left
{
    SELECT (SELECT count(*) FROM reclaim.object) + (SELECT count(*) FROM reclaim.journal_segment)
           + (SELECT count(*) FROM reclaim.journal_bucket) AS rows_left;
}

session rival
step forget_as_well { SELECT reclaim_forget('j'); }

permutation write forget writer_ends admin_ends rows_left
permutation forget write admin_ends writer_ends rows_left
permutation forget forget_too admin_ends writer_ends rows_left

# Two that were held up together do not deadlock.
permutation forget_other forget forget_as_well writer_ends admin_ends rows_left
