# A pin, a suspension or a longer grace holds from the moment its call returns.

setup
{
    CREATE EXTENSION pg_reclaim;
    DO $$ BEGIN
        PERFORM reclaim_store_create('files', 'directory', test.folder('files'), grace => '0');
        PERFORM journal_create('j', 'files');
        CALL test.write_files('files', ARRAY['1']);
        PERFORM journal_report('j', '1', 0);
        PERFORM journal_reclaim();
    END $$;
}
teardown { DROP EXTENSION pg_reclaim CASCADE; }

session user
setup { BEGIN; }
step pin { SELECT reclaim_pin('files', '1'); }
step suspend { SELECT reclaim_suspend('files'); }
step lengthen { SELECT reclaim_alter('files', 'grace', '1 day'); }
step commit { COMMIT; }
step rollback { ROLLBACK; }

session purger
step purge { CALL reclaim_purge(); }
step explain { SELECT key, hold FROM reclaim_explain('files'); }

permutation pin purge explain commit purge explain
permutation suspend purge rollback purge
permutation lengthen purge commit purge explain
