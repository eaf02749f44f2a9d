-- Only a committed condemnation leads to a deletion.
\i regress/lib/setup.sql
\i regress/lib/brief.sql

CALL test.garbage('files', '{1}');

BEGIN;
SELECT key FROM journal_reclaim();
ROLLBACK;
CALL reclaim_purge();

BEGIN;
SAVEPOINT before;
SELECT key FROM journal_reclaim();
ROLLBACK TO SAVEPOINT before;
COMMIT;
CALL reclaim_purge();

BEGIN;
SELECT key FROM journal_reclaim();
PREPARE TRANSACTION 'regress_reclaim';
CALL reclaim_purge();
ROLLBACK PREPARED 'regress_reclaim';
CALL reclaim_purge();
SELECT state, array(SELECT test.files('files')) FROM reclaim.objects;

-- The purge refuses to run where it cannot commit.
SELECT key FROM journal_reclaim();
\set VERBOSITY sqlstate
BEGIN;
CALL reclaim_purge();
ROLLBACK;
BEGIN;
CALL reclaim_run();
ROLLBACK;
DO $$ BEGIN CALL reclaim_purge(); EXCEPTION WHEN division_by_zero THEN END $$;
\set VERBOSITY default
SELECT state, array(SELECT test.files('files')) FROM reclaim.objects;

-- A store that was nearly forgotten keeps its marker.
SELECT reclaim_store_create('empty', 'directory', test.folder('a/empty'));
SELECT pg_read_file(test.path('a/empty/.pg_reclaim')) AS marker \gset
BEGIN;
SAVEPOINT before;
SELECT reclaim_forget('empty');
ROLLBACK TO SAVEPOINT before;
COMMIT;
BEGIN;
SELECT reclaim_forget('empty');
SELECT test.refusal($$reclaim_store_create('successor', 'directory', test.path('a/empty'))$$);
SELECT test.refusal($$reclaim_store_create('above', 'directory', test.path('a'))$$);
ROLLBACK;
SELECT pg_read_file(test.path('a/empty/.pg_reclaim')) = :'marker';

-- One that was nearly created does not block its folder.
BEGIN;
SELECT reclaim_store_create('new', 'directory', test.folder('new'));
ROLLBACK;
SELECT reclaim_store_create('new', 'directory', test.path('new'));

DO $$ BEGIN CALL reclaim_purge(); END $$;

\i regress/lib/teardown.sql
