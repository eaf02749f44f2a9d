# What happens after the purge's last look for references, and before its mark.
#
# The look passes through gate(), where a session can hold it.  A step waits
# only briefly for a lock, so the gate turns that limit off.

setup
{
    CREATE EXTENSION pg_reclaim;
    SELECT reclaim_store_create('files', 'directory', test.folder('files'), grace => '0',
        options => jsonb_build_object('wait_for_snapshots', false));
    SELECT gc_create('c', 'files');
    CREATE TABLE doc (day int, file text) PARTITION BY LIST (day);
    CREATE TABLE doc1 PARTITION OF doc FOR VALUES IN (1);
    CREATE INDEX ON doc (file);
    CREATE TABLE doc2 AS SELECT 2 AS day, 'k' AS file;
    CREATE FUNCTION gate(text) RETURNS text LANGUAGE sql IMMUTABLE SET lock_timeout = 0
    AS 'SELECT $1 FROM pg_advisory_xact_lock_shared(1)';
    CREATE TABLE slow AS SELECT 'other' AS file;
    SET client_min_messages = warning;
    SELECT gc_track('c', 'doc', 'file'), gc_track('c', 'slow', 'gate(file)');
    CALL test.write_files('files', ARRAY['k', 'linked']);
    SELECT gc_link('c', 'k', ARRAY['linked']), gc_expect('c', ARRAY['k'], '0');
    SELECT count(*) FROM gc_reclaim();
}
teardown
{
    DROP TABLE IF EXISTS doc, doc2, slow;
    DROP FUNCTION gate;
    DROP EXTENSION pg_reclaim;
}

session writer
step close { SELECT pg_advisory_lock(1); }
step open { SELECT pg_advisory_unlock(1); }
step begin { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step insert { INSERT INTO doc VALUES (1, 'k'); }
step alias { SELECT gc_alias('c', 'name', 'k'); }
step hold { SELECT gc_expect('c', ARRAY['k']); }
step link { SELECT gc_link('c', 'new', ARRAY['k']); }
step attach { ALTER TABLE doc ATTACH PARTITION doc2 FOR VALUES IN (2); }
step rescue { SELECT count(*) FROM gc_reclaim(); }
step pin { SELECT reclaim_pin('files', 'k'); }
step suspend { SELECT reclaim_suspend('files'); }
step commit { COMMIT; }

session collector
step purge { CALL reclaim_purge(); }
step cancelled { SET statement_timeout = '300ms'; }
step patient { RESET statement_timeout; }
step files { SELECT test.files('files'); }

# With nothing in between, both go.
permutation close purge open files

permutation close purge insert open files
permutation close purge alias open files
permutation close purge hold open files
permutation close purge link open files
permutation close purge attach open files
permutation close purge pin open files
permutation close purge suspend open files

# The judge has emptied the queue, so only the object's row tells of the rescue.
permutation close purge insert rescue open files

# Not yet committed, the writer is seen by its lock on the fence.
permutation close purge begin insert open files commit

# A look that is cancelled deletes nothing.
permutation close cancelled purge(*) patient open files
