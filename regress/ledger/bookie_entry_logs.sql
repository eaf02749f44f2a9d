\i regress/lib/setup.sql
\pset tuples_only on
\pset format unaligned
SET client_min_messages = warning;
SELECT reclaim_store_create('disk', 'directory', test.folder('disk'), grace => '0');
SELECT bookie_create('b1', 'disk'), bookie_create('b2', 'disk');
CREATE FUNCTION log(bookie text, key text, ledgers jsonb) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    CALL test.write_files('disk', ARRAY[key]);
    PERFORM bookie_report(bookie, key, ledgers);
END $$;

-- Trimming a topic leads to its bookies' files going.
SELECT topic_create('t', cursors => '{c}');
SELECT ledger_close(ledger_create('{b1,b2}', 2, 2, 't'), 0, 100) FROM generate_series(1, 3);
SELECT log('b1', '1a', '{"1": 90}'), log('b1', '1b', '{"1": 10, "2": 50, "3": 40}'),
       log('b2', '2a', '{"1": 100, "2": 100}'), log('b2', 'empty', '{}');
CALL reclaim_run();
SELECT key, hold, holder, detail FROM reclaim_explain('disk');
SELECT cursor_ack('t', 'c', 1, 0);
BEGIN;
SELECT count(*) FROM topic_reclaim();
SELECT key FROM reclaim.objects WHERE state = 'condemned';
ROLLBACK;
SELECT count(*) FROM reclaim.ledgers;
CALL reclaim_run();
SELECT test.files('disk');
SELECT cursor_seek('t', 'c', 1, -1);
SELECT cursor_ack('t', 'c', 3, 0);
SELECT count(*) FROM topic_reclaim();
CALL reclaim_purge();
SELECT bookie, entry_log, bytes, live_bytes, live_ledgers FROM reclaim.entry_logs;

-- Forgetting a topic deletes no bytes: its ledgers stand alone.
SELECT reclaim_forget('t');
CALL reclaim_run();
SELECT test.files('disk'), ledger, topic FROM reclaim.ledgers;
SELECT ledger_delete(3);
SELECT key FROM bookie_reclaim(dry_run => true);
SELECT key FROM bookie_reclaim();
CALL reclaim_purge();

-- A copy that no ensemble names is dead once its ledger is closed.
SELECT ledger_create('{b1}', 1, 1), ledger_change_ensemble(4, 0, '{b2}');
SELECT log('b1', 'stale', '{"4": 5}'), log('b2', 'good', '{"4": 5}');
SELECT count(*) FROM bookie_reclaim();
SELECT ledger_close(4, 0, 5);
SELECT key FROM bookie_reclaim();
-- Unless it is being re-replicated, which saves what is only condemned.
SELECT ledger_replicating(4);
CALL reclaim_run();
SELECT test.files('disk');
SELECT ledger_replace_bookie(4, 'b2', 'b1');
CALL reclaim_run();
SELECT test.files('disk');
SELECT ledger_replicating(4, false);
CALL reclaim_run();
SELECT test.files('disk');

-- Compaction takes logs below the threshold, emptiest first. Ledger 1 is dead.
SELECT log('b1', 'p' || live, jsonb_build_object('4', live, '1', 100 - live))
FROM unnest('{80,79,20,19,5}'::int[]) live;
SELECT log('b1', 'dead', '{"1": 100}');
SELECT * FROM bookie_compaction_plan('b1');
SELECT entry_log FROM bookie_compaction_plan('b1', major => true);

-- The old logs go only after a whole copy is recorded.
CALL test.write_files('disk', '{new}');
SELECT bookie_compacted('b1', '{p5,p19}', 'new', '{"4": 23}');
SELECT bookie_compacted('b1', '{p5,p19}', 'new', '{}');
SELECT bookie_compacted('b1', '{p5}', 'stale', '{"4": 5}');
SELECT bookie_compacted('b1', '{stale}', 'stale', '{"4": 5}');
SELECT bookie_compacted('b2', '{p5}', 'new', '{"4": 5}');
SELECT bookie_compacted('b1', '{p5,p19}', 'new', '{"4": 24}');
SELECT bookie_compacted('b1', '{p5,p19}', 'new', '{"4": 24}');
CALL reclaim_run();
SELECT test.files('disk');
SELECT * FROM reclaim_verify('disk');

-- A retry is harmless, and anything else is refused.
\set VERBOSITY terse
SELECT bookie_report('b1', 'new', '{"4": 24}');
SELECT bookie_report('b1', 'new', '{}');
SELECT bookie_report('b1', 'x', '{"5": 1}');
SELECT bookie_report('b1', 'x', '[]');
SELECT bookie_report('b1', 'x', '{"four": 1}');
SELECT bookie_report('b1', 'x', '{"4": -1}');
SELECT bookie_report('b1', 'x', '{"4": 1.5}');
SELECT bookie_report('b1', 'x', '{"4": null}');
SELECT bookie_report('b1', 'x', '{"4": 999999999999999999, "1": 999999999999999999}');
SELECT bookie_report('b1', '../x', '{}');
SELECT bookie_report('b1', NULL, '{}');
SELECT topic_create('keyed', 'disk'), ledger_create('{b1}', 1, 1, 'keyed', 'k');
SELECT bookie_report('b1', 'x', '{"5": 1}');
SELECT bookie_create('b3', NULL);
SELECT reclaim_alter('b1', 'minor_threshold', '2');

SELECT reclaim_forget('b1'), ledger_delete(4);
CALL reclaim_run();
SELECT test.files('disk');
SELECT count(*) FROM reclaim.bookie_share;
\i regress/lib/teardown.sql
