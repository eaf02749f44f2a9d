-- Grace starts when an object is condemned, however old its file is.
\i regress/lib/setup.sql
\i regress/lib/brief.sql

CALL test.garbage('files', '{old}', '7 days');
CALL test.shell('touch -t 200101010000 files/old');
UPDATE reclaim.object SET created_at = created_at - interval '1 year';
CALL reclaim_run();
SELECT key, state, extract(epoch FROM delete_after - condemned_at) / 86400 = 7 FROM reclaim.objects;
SELECT key, hold, holder FROM reclaim_explain('files');

-- An hour before the end, and at the end
UPDATE reclaim.object SET condemned_at = condemned_at - interval '167 hours';
CALL reclaim_run();
UPDATE reclaim.object SET condemned_at = condemned_at - interval '1 hour';
CALL reclaim_run();

-- A new grace applies to what is condemned already.
CALL test.garbage('more', '{1}', '1 year');
CALL reclaim_run();
SELECT reclaim_alter('more', 'grace', '0');
CALL reclaim_purge();

SELECT test.refusal($$reclaim_store_create('s', 'directory', test.folder('s'), '-1 second')$$);
SELECT test.refusal($$reclaim_alter('files', 'grace', '1 day -25 hours')$$);
SELECT test.refusal($$reclaim_alter('files', 'grace', '100000 years')$$);
SELECT reclaim_store_create('s', 'directory', test.folder('s'), '7');
SELECT reclaim_alter('files', 'grace', '7');
SELECT reclaim_alter('files', 'grace', '7 seconds');

\i regress/lib/teardown.sql
