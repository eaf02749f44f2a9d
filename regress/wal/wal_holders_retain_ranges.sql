\i regress/lib/setup.sql
\i regress/lib/brief.sql
SELECT reclaim_store_create('files', 'directory', test.folder('files'), grace => '0');
SELECT wal_create('w', 'files');
CALL test.write_files('files', ARRAY['1', '2', '3', '4', '5', '6']);
CREATE VIEW condemned AS SELECT array_agg(key ORDER BY key) FROM wal_reclaim('w');

-- Segment n has the ids from 10n to 10n + 9, and all are flushed.
SELECT count(wal_append_many('w', n::text, '{a,b}', '{x,x}', ARRAY[10 * n, 10 * n + 9]))
FROM generate_series(1, 6) n;
SELECT wal_flushed('w', 'a', 69), wal_flushed('w', 'b', 69);
SELECT wal_retain('w', 'backup', 19, 20), wal_retain('w', 'standby', 49);
SELECT holder, from_seq, to_seq, from_lsn FROM reclaim.wal_holders ORDER BY 1;
TABLE condemned;
SELECT key, hold, holder, detail FROM reclaim_explain('files');
SELECT count(*) FROM wal_flush_needed('w');

-- Moving back saves what is only condemned.
SELECT wal_retain('w', 'standby', 35);
CALL reclaim_run();
SELECT test.files('files');

-- Moving either end in, or letting go, frees it.
SELECT wal_retain('w', 'standby', 50), wal_retain('w', 'backup', 19, 19);
CALL reclaim_run();
SELECT test.files('files');

-- What is gone cannot be retained, and the holder keeps what it had.
SELECT wal_retain('w', 'standby', 49);
SELECT wal_retain('w', 'late', 0);
SELECT wal_retain('w', 'second', 10, 19), wal_release('w', 'backup');
TABLE condemned;
SELECT wal_release('w', 'second'), wal_release('w', 'standby');
TABLE condemned;
SELECT wal_release('w', 'standby');

-- Nor can what is being deleted.
SELECT reclaim_store_create('far', 'external', grace => '0'), wal_create('v', 'far');
SELECT wal_append('v', '1', 'a', '{x}', 1), wal_append('v', '2', 'a', '{x}', 2), wal_flushed('v', 'a', 1);
CALL reclaim_run('far');
SELECT wal_retain('v', 'late', 1);

-- The record of what is gone stays small, and spares what is retained.
SELECT reclaim_store_create('many', 'directory', test.folder('many'), grace => '0'), wal_create('m', 'many');
SELECT count(wal_append('m', n::text, 'a', '{x}', 2 * n)) FROM generate_series(1, 1100) n;
SELECT wal_flushed('m', 'a', 2200), wal_retain('m', 'backup', 100, 100);
CALL reclaim_run('many');
SELECT ids FROM reclaim.wal_gone WHERE wal_id = (SELECT id FROM reclaim.dataset WHERE name = 'm');
SELECT wal_retain('m', 'second', 100, 100);
\i regress/lib/teardown.sql
