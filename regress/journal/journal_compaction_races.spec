# A compaction's swap against a writer, a reclaimer and another compaction.
#
# 1 has a live record, and 2 deletes the other record of 1.

setup
{
    CREATE EXTENSION pg_reclaim;
    DO $$ BEGIN
        PERFORM reclaim_store_create('files', 'directory', test.folder('files'), grace => '0');
        PERFORM journal_create('j', 'files');
        CALL test.write_files('files', ARRAY['1', '2', '3', 'a', 'b']);
        PERFORM journal_add('j', '1', 1, 1), journal_add('j', '1', 2, 100),
                journal_delete('j', '2', 2, 1), journal_seal('j');
    END $$;
    CREATE TABLE plan AS SELECT array_agg(segment) AS inputs, max(as_of) AS as_of
    FROM journal_compaction_plan('j', true);
}
teardown { DROP TABLE plan; DROP EXTENSION pg_reclaim CASCADE; }

session compactor
step swap { BEGIN; SELECT journal_compacted('j', inputs, 'a', as_of) FROM plan; }
step swap_commits { COMMIT; }
step pin_output { SELECT reclaim_pin('files', 'a'); }
step run { CALL reclaim_run(); }
step left { SELECT segment, state FROM reclaim.journal_segments ORDER BY place, segment; }

session other
step delete { BEGIN; SELECT journal_delete('j', '3', 1), journal_seal('j'); }
step condemn { SELECT key FROM journal_reclaim() ORDER BY key; }
step swap_too { SELECT journal_compacted('j', inputs, 'b', as_of) FROM plan; }
step commit { COMMIT; }

# Whichever comes first, the delete outlives the copy of its record.
permutation delete swap commit pin_output swap_commits run left
permutation swap pin_output delete swap_commits commit run left

# The delete is on its way out, so the copy would bring the record back.
permutation delete condemn swap commit swap_commits left

permutation swap swap_too swap_commits left
