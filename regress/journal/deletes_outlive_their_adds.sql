-- A segment is removed only after those whose records it deletes.
\i regress/lib/setup.sql
\i regress/lib/brief.sql

SELECT reclaim_store_create('files', 'directory', test.folder('files'), grace => '0');
SELECT journal_create('j', 'files');
CALL test.write_files('files', '{1,2,3,apart}');
SELECT journal_add('j', '1', 1);
SELECT journal_append('j', '2', '{delete,add}', '{1,2}');
SELECT journal_delete('j', '3', 2);
SELECT journal_append('j', 'apart', '{add,delete}', '{3,3}');
SELECT journal_seal('j');

-- A pin on the first holds the chain, and nothing else.
SELECT reclaim_pin('files', '1');
CALL reclaim_run();
SELECT key, hold, holder FROM reclaim_explain('files');

-- So does a failure, here in the middle.
SELECT reclaim_unpin('files', '1');
CALL test.shell('rm files/2 && mkdir files/2 && touch files/2/x');
CALL reclaim_run();
SELECT key, hold, holder FROM reclaim_explain('files');
SELECT array(SELECT test.files('files'));
SELECT failures, last_error FROM reclaim.status;

-- What is missing counts as done.
CALL test.shell('rm -r files/2');
CALL reclaim_run();
SELECT key, outcome, bytes FROM reclaim.history ORDER BY key;

\i regress/lib/teardown.sql
