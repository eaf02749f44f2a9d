-- Changing settings, and dropping metadata.
\i regress/lib/setup.sql
\i regress/lib/brief.sql

CALL test.garbage('files', '{1,2}', '1 day');
SELECT reclaim_alter('files', 'grace', '2 hours'), reclaim_alter('files', 'wait_for_snapshots', 'off'),
       reclaim_alter('files', 'max_deletes_per_day', '5');
SELECT grace, options FROM reclaim.stores;

-- NULL restores the default.
SELECT reclaim_alter('files', 'grace', NULL), reclaim_alter('files', 'wait_for_snapshots', NULL);
SELECT grace, options FROM reclaim.stores;

SELECT test.refusal($$reclaim_alter('nothing', 'grace', '0')$$);
SELECT test.refusal($$reclaim_alter('files', 'location', 'elsewhere')$$);
SELECT test.refusal($$reclaim_alter('files', 'grace', 'soon')$$);
SELECT test.refusal($$reclaim_alter('files', 'max_deletes_per_day', '1.5')$$);
SELECT test.refusal($$reclaim_alter('files', 'owner', 'regress_nobody')$$);
SELECT test.refusal($$reclaim_alter('files', 'owner', '-')$$);
SELECT test.refusal($$reclaim_alter('files', 'owner', NULL)$$);

-- Of a dataset and a store with one name, the dataset goes first.  What it had
-- condemned stays.
SELECT journal_create('j', 'files'), journal_add('j', '3', 1), reclaim_alter('files', 'grace', '0');
SELECT count(*) FROM journal_reclaim();
SELECT reclaim_forget('files');
CALL reclaim_run();
SELECT key, dataset FROM reclaim.objects;
SELECT test.refusal($$reclaim_forget('files')$$);

-- A new journal inherits nothing from an old one with its name.
SELECT reclaim_forget('j'), journal_create('j', 'files'), journal_add('j', '3', 1);
SELECT reclaim_pin('files', '3'), reclaim_suspend('files');
SELECT reclaim_forget('j'), reclaim_forget('files');
SELECT count(*) FROM reclaim.stores;
SELECT pg_ls_dir(test.path('files')) ORDER BY 1;

-- No row is left in any table.
SELECT relname FROM pg_class
WHERE relnamespace = 'reclaim'::regnamespace AND relkind = 'r' AND relname <> 'installation'
  AND query_to_xml(format('TABLE reclaim.%I', relname), false, true, '')::text <> '';

\i regress/lib/teardown.sql
