# Writers of one journal take turns, and each sees what the one before it did,
# whatever its isolation level.

setup
{
    CREATE EXTENSION pg_reclaim;
    DO $$ BEGIN
        PERFORM reclaim_store_create('files', 'directory', test.folder('files'), grace => '0');
        PERFORM journal_create('j', 'files');
        CALL test.write_files('files', ARRAY['1']);
        PERFORM journal_add('j', '1', 1);
    END $$;
}
teardown { DROP EXTENSION pg_reclaim CASCADE; }

session first
setup { BEGIN; }
step first_adds { SELECT journal_add('j', '1', 2); }
step first_deletes { SELECT journal_delete('j', '2', 1); }
step first_commits { COMMIT; }
step first_aborts { ROLLBACK; }

session second
step read_committed { BEGIN ISOLATION LEVEL READ COMMITTED; }
step repeatable_read { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step second_adds { SELECT journal_add('j', '1', 2); }
step second_deletes { SELECT journal_delete('j', '1', 2); }
step second_ends { COMMIT; }
step counts { SELECT segment, records, live_positives FROM reclaim.journal_segments ORDER BY place; }

# The second builds on the first.
permutation read_committed first_adds second_deletes first_commits second_ends counts
permutation repeatable_read first_adds second_deletes first_commits second_ends counts
permutation serializable first_adds second_deletes first_commits second_ends counts

# It cannot add the same record, or append to what the first has sealed.
permutation repeatable_read first_adds second_adds first_commits second_ends counts
permutation serializable first_deletes second_adds first_commits second_ends counts
permutation read_committed first_adds second_adds first_aborts second_ends counts
