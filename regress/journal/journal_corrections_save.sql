-- A corrected setting saves the partitions that the mistake condemned.
\i regress/lib/setup.sql
\i regress/lib/brief.sql
SET client_min_messages = warning;

CREATE TABLE log (seq int, id text, op text) PARTITION BY RANGE (seq);
SELECT format('CREATE TABLE log_%s PARTITION OF log FOR VALUES FROM (%s) TO (%s)', n, 10 * n, 10 * n + 10)
FROM generate_series(1, 5) n \gexec
INSERT INTO log VALUES (10, 'a', 'add'), (11, 'a', 'archive'), (20, 'b', 'add'), (21, 'c', 'add'),
    (22, 'd', 'add'), (23, 'c', 'archive'), (24, 'd', 'delete'), (30, 'e', 'add'),
    (31, 'e', 'delete'), (32, 'f', 'add'), (40, 'g', 'add');
SELECT reclaim_store_create('parts', 'partitions', 'log', grace => '1 hour');
SELECT journal_create('j', 'parts', 'id', 'op',
    options => '{"delete_ops": "delete, archive", "compact_live_share": 0.5}');
CREATE VIEW condemned AS SELECT key FROM reclaim.objects WHERE state <> 'live' ORDER BY 1;

-- "archive" was never meant to delete a record.
SELECT key FROM journal_reclaim('j');
CALL journal_compact('j');
TABLE condemned;

-- One more spelling, or another setting, corrects nothing.
SELECT reclaim_alter('j', 'put_ops', 'put, upsert'), reclaim_alter('j', 'compact_min_segments', '20');
TABLE condemned;

-- The correction counts even if a purge comes before the next pass.
SELECT reclaim_alter('j', 'delete_ops', 'delete'), reclaim_alter('j', 'update_ops', 'update, archive');
TABLE condemned;
SELECT reclaim_alter('parts', 'grace', '0');
CALL reclaim_purge('parts');
CALL reclaim_run();
SELECT * FROM log ORDER BY seq;
DELETE FROM log_2 WHERE id = 'c' RETURNING *;
SELECT * FROM reclaim_verify('parts');
\i regress/lib/teardown.sql
