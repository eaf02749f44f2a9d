-- One live record in the first segment pins 50 segments of deletes.
\i regress/lib/setup.sql
\i regress/lib/brief.sql

SELECT reclaim_store_create('files', 'directory', test.folder('files'), grace => '0');
SELECT journal_create('j', 'files');
SELECT count(journal_add('j', '01', id, 100)) FROM generate_series(862, 912) AS id;
SELECT count(journal_delete('j', to_char(n + 2, 'FM00'), 862 + n, 1024)) FROM generate_series(0, 49) AS n;
SELECT journal_add('j', '52', 1000, 500);
CALL reclaim_run();

\pset format aligned
\pset tuples_only off
SELECT key, hold, holder, detail, hint FROM reclaim_explain('files') WHERE key IN ('01', '02', '52');
SELECT key, hold, holder, detail, since <= now() AS dated FROM reclaim_explain('files', '01');
SELECT count(*) FROM reclaim_explain('files', 'unknown');
SELECT store, hold, holder, objects, bytes FROM reclaim.holds;
SELECT line FROM reclaim_map('j') AS line WHERE line ~ '^(01|02|52|objects)';

-- Garbage is pending: first for the rule, then for the purge.
CALL test.write_files('files', '{01}', 5100);
SELECT journal_delete('j', '52', 912), journal_seal('j');
SELECT hold, holder, objects FROM reclaim.holds;
SELECT count(*) FROM journal_reclaim();
SELECT hold, holder, objects FROM reclaim.holds;

CREATE VIEW totals AS
SELECT store, live_objects, live_bytes, condemned_objects, condemned_bytes, freed_objects, freed_bytes,
       oldest_overdue IS NOT NULL AS overdue, failures
FROM reclaim.status;
TABLE totals;
SELECT store, key, dataset, state, bytes FROM reclaim.objects WHERE key IN ('01', '52') ORDER BY key;
CALL reclaim_purge('files', NULL, NULL, NULL);
TABLE totals;
SELECT store, dataset, outcome, count(*), sum(bytes) FROM reclaim.history GROUP BY 1, 2, 3 ORDER BY 3;
SELECT store, kind, location = test.path('files') AS located, grace, options FROM reclaim.stores;
SELECT dataset, kind, rule, store, last_error FROM reclaim.datasets;
SELECT count(*) FROM reclaim.workers WHERE kind = 'call';

\i regress/lib/teardown.sql
