-- A publication of all tables refuses changes to any that has no replica identity.
\i regress/lib/setup.sql
\i regress/lib/brief.sql

SET client_min_messages = error;
CREATE PUBLICATION everything FOR ALL TABLES;
RESET client_min_messages;

SELECT reclaim_store_create('files', 'directory', test.folder('files'), grace => '0');
SELECT journal_create('j', 'files');
CALL test.write_files('files', '{1,2}');
SELECT journal_add('j', '1', 1), journal_delete('j', '2', 1), journal_seal('j');
SELECT reclaim_pin('files', '1'), reclaim_unpin('files', '1'), reclaim_suspend('files'), reclaim_resume('files');
CALL reclaim_run();

-- Old history is pruned.
SELECT count(*) FROM reclaim.history;
UPDATE reclaim.deletion SET deleted_at = deleted_at - interval '100 years';
CALL reclaim_run();
SELECT count(*) FROM reclaim.history;

SELECT reclaim_forget('j'), reclaim_forget('files');
DROP PUBLICATION everything;

\i regress/lib/teardown.sql
