\i regress/lib/setup.sql
\pset tuples_only on
\pset format unaligned

SELECT ledger_create('{a,b,c}', 2, 1, digest => 'mac', password => 'secret', custom => '{"app": "x"}');
SELECT ledger_progress(1, 9, 100);
-- Until it is closed it reports -1 and 0.
SELECT state, last_entry, length, progress_entry, progress_length, version, ensemble_size,
       write_quorum, ack_quorum, digest, has_password, custom, created_at <= now()
FROM reclaim.ledgers;
SELECT convert_from(ledger_password(1), 'UTF8'), ledger_password(ledger_create('{a}', 1, 1)) IS NULL;
SELECT count(*) FROM reclaim.ledgers l WHERE l::text ~ 'secret|736563726574';

-- Ensembles: an equal first entry replaces the last one.
SELECT ledger_change_ensemble(1, 10, '{a,x,c}', version => 0);
SELECT ledger_change_ensemble(1, 10, '{a,d,c}');
SELECT ledger_change_ensemble(1, 5000000000, '{e,d,c}');
SELECT * FROM reclaim.ledger_ensembles WHERE ledger = 1;
SELECT e, ledger_ensemble_at(1, e), ledger_write_set(1, e)
FROM unnest('{0,2,9,10,4999999999,5000000000,9223372036854775807}'::bigint[]) e;
SELECT ledger_change_ensemble(1, 11, '{a,b,c}');
SELECT ledger_change_ensemble(1, 6000000000, '{a,b}');
SELECT ledger_change_ensemble(1, 6000000000, '{a,b,c}', version => 2);
SELECT ledger_write_set(1, -1);

-- Recovery fences the writer off.
SELECT ledger_recover(1, version => 0);
SELECT ledger_recover(1, version => 3), ledger_recover(1);
SELECT state FROM reclaim.ledgers WHERE ledger = 1;
SELECT ledger_progress(1, 10, 110);
SELECT ledger_change_ensemble(1, 6000000000, '{a,b,c}');
SELECT ledger_close(1, 10, 110, version => 3);
SELECT ledger_close(1, 8, 110);
SELECT ledger_close(1, 11, 120, version => 4);
SELECT state, last_entry, length, version FROM reclaim.ledgers WHERE ledger = 1;

-- Closing again succeeds only with the same values.
SELECT ledger_close(1, 11, 120, version => 4);
SELECT ledger_close(1, 11, 121);
\set VERBOSITY terse
SELECT ledger_progress(1, 12, 130);
SELECT ledger_recover(1);
SELECT ledger_change_ensemble(1, 6000000000, '{a,b,c}');

-- Re-replication may change a closed ledger's members.
SELECT ledger_replace_bookie(1, 'a', 'c');
SELECT ledger_replace_bookie(1, 'z', 'y');
SELECT ledger_replace_bookie(2, 'a', 'y');
SELECT ledger_replace_bookie(1, 'a', 'e');
SELECT * FROM reclaim.ledger_ensembles WHERE ledger = 1;

-- Bad input
SELECT ledger_create('{a,b}', 3, 1);
SELECT ledger_create('{a,b}', 1, 2);
SELECT ledger_create('{a,b}', 1, 0);
SELECT ledger_create('{}', 1, 1);
SELECT ledger_create('{a,a}', 1, 1);
SELECT ledger_create('{a,NULL}', 1, 1);
SELECT ledger_create('{""}', 1, 1);
SELECT ledger_create(ARRAY(SELECT generate_series(1, 257)::text), 1, 1);
SELECT ledger_create('{a}', NULL, 1);
SELECT ledger_create('{a}', 1, 1, digest => 'md5');
SELECT ledger_create('{a}', 1, 1, custom => '[]');
SELECT ledger_create('{a}', 1, 1, password => repeat('x', 70000)::bytea);
SELECT ledger_create('{a}', 1, 1, key => 'k');
SELECT ledger_create('{a}', 1, 1, topic => 'nope');
SELECT ledger_progress(2, -2, 0);
SELECT ledger_progress(2, -1, 5);
SELECT ledger_progress(2, 9223372036854775807, 5);
SELECT ledger_close(2, 0, -1);
SELECT ledger_close(2, 0, 1, closed_at => 'infinity');
SELECT ledger_close(NULL, 0, 1);
SELECT ledger, state, version FROM reclaim.ledgers ORDER BY 1;
SELECT ledger_delete(2);
SELECT ledger_delete(2);

-- Only the owner uses a ledger; pg_monitor sees it, but never its password.
SELECT topic_create('t', cursors => '{c}');
SELECT ledger_create('{a}', 1, 1, 't', password => 'secret') AS l \gset
CREATE ROLE regress_ledger_stranger;
SET ROLE regress_ledger_stranger;
SELECT (SELECT count(*) FROM reclaim.ledgers), (SELECT count(*) FROM reclaim.ledger_ensembles),
       (SELECT count(*) FROM reclaim.cursors), (SELECT count(*) FROM reclaim.cursor_backlog(1, 0, -1));
SELECT ledger_delete(1);
SELECT ledger_progress(:l, 0, 1);
SELECT ledger_create('{a}', 1, 1, 't');
SELECT cursor_drop('t', 'c');
SELECT ledger_create('{mine}', 1, 1) > 0;
SELECT owner FROM reclaim.ledgers;
RESET ROLE;
GRANT pg_monitor TO regress_ledger_stranger;
SET ROLE regress_ledger_stranger;
SELECT (SELECT count(*) FROM reclaim.ledgers), (SELECT count(*) FROM reclaim.cursors);
SELECT ledger_password(1);
SELECT ledger_password(:l);
RESET ROLE;
DROP ROLE regress_ledger_stranger;
\i regress/lib/teardown.sql
