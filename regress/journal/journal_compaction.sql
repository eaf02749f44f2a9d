-- A compaction frees what a few live records pin, and loses no later delete.
\i regress/lib/setup.sql
\i regress/lib/brief.sql

SELECT reclaim_store_create('files', 'directory', test.folder('files'), grace => '0');
SELECT journal_create('j', 'files');
CREATE VIEW segments AS
SELECT segment, live_positives, bytes, live_bytes FROM reclaim.journal_segments
WHERE state = 'live' ORDER BY place;
CREATE VIEW plan AS SELECT segment, live_bytes, record_ids, txs FROM journal_compaction_plan('j');

-- Segment n adds the ids 10n to 10n + 9, and deletes those of the one before, all but 13.
CREATE FUNCTION roll(n int) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    CALL test.write_files('files', ARRAY[n::text]);
    PERFORM journal_add('j', n::text, id, 100) FROM generate_series(10 * n, 10 * n + 9) id;
    PERFORM journal_delete('j', n::text, id, 10) FROM generate_series(10 * n - 10, 10 * n - 1) id
    WHERE id >= 10 AND id <> 13;
    PERFORM journal_seal('j');
END $$;

-- It is due above ten sealed segments, and below 30% live.
SELECT count(roll(n)) FROM generate_series(1, 10) n;
SELECT count(*) FROM plan;
SELECT count(*) FROM journal_compaction_plan('j', force => true);
SELECT roll(11);
SELECT reclaim_alter('j', 'compact_live_share', '0.05');
SELECT count(*) FROM plan;
SELECT reclaim_alter('j', 'compact_live_share', NULL);

-- The newest segment is all live, so it is not worth copying.
TABLE plan;
SELECT array_agg(segment) AS inputs, max(as_of) AS as_of FROM journal_compaction_plan('j') \gset

-- Refusals change nothing.
CALL test.write_files('files', '{12,a,b}');
SELECT journal_update('j', '12', 13, 50);
SELECT test.refusal(format('journal_compacted(''j'', %s)', arguments)) FROM unnest(ARRAY[
    $$'{1}', 'unwritten'$$, $$'{1}', '../a'$$, $$'{1}', '11'$$, $$'{1}', '1'$$, $$'{1}', NULL$$,
    $$'{}', 'a'$$, $$'{1,NULL}', 'a'$$, $$'{1,1}', 'a'$$, $$'{1,99}', 'a'$$, $$'{11,12}', 'a'$$,
    $$'{1,3}', 'a'$$, $$'{2,3}', 'a'$$, $$'{1}', 'a', 1000000$$, $$'{1}', 'a', -1$$,
    $$'{1}', 'a', bytes => -1$$]) AS arguments;
SELECT count(*) FROM segments;

-- The output takes its inputs' place.  The update that came after the plan stays where it is.
SELECT journal_compacted('j', :'inputs', 'a', :as_of);
TABLE segments;
SELECT test.refusal(format('journal_compacted(''j'', %L, ''b'', %s)', :'inputs', :as_of));

-- The inputs go in their order.
SELECT key, holder FROM reclaim_explain('files') WHERE hold = 'order' AND key IN ('2', '10');
CALL reclaim_run();

-- The output pins nothing that was deleted before the plan.
SELECT count(journal_delete('j', '12', id)) FROM generate_series(110, 119) id;
SELECT journal_seal('j');
CALL reclaim_run();
TABLE segments;

-- A record that is deleted after the plan is in the output, so its delete must stay.
SELECT reclaim_forget('j'), journal_create('j', 'files', options => '{"compact_min_segments": 0}');
CALL test.write_files('files', '{k1,k2,k3,k4,k5,c,d}');
SELECT journal_append('j', 'k1', '{add,add,add}', '{1,2,3}', '{1,1,100}');
SELECT journal_append('j', 'k2', '{delete,add}', '{3,4}', '{1,5}'), journal_seal('j');
TABLE plan;
SELECT max(as_of) AS as_of FROM journal_compaction_plan('j') \gset
SELECT journal_delete('j', 'k3', 1);
SELECT journal_compacted('j', '{k1}', 'c', :as_of);
CALL reclaim_run();
SELECT journal_seal('j');
CALL reclaim_run();
SELECT key, hold, holder FROM reclaim_explain('files');

-- An unfinished transaction is copied, and can then be committed.
SELECT journal_append('j', 'k4', '{add,delete,add,delete}', '{5,2,6,6}', '{1,1,900,1}', '{7,7,NULL,NULL}');
SELECT journal_seal('j');
TABLE plan;
SELECT max(as_of) AS as_of FROM journal_compaction_plan('j') \gset
SELECT journal_compacted('j', '{k4}', 'd', :as_of);
SELECT key, holder FROM reclaim_explain('files', 'd');
SELECT count(*) FROM plan;
SELECT journal_append('j', 'k5', '{commit}', '{NULL}', txs => '{7}'), journal_seal('j');
CALL reclaim_run();
SELECT key, hold, holder FROM reclaim_explain('files');
SELECT * FROM reclaim_verify('files') WHERE problem <> 'orphan';

-- A commit that came before the plan, in a segment that is no input, outlives the copy too.
CALL test.write_files('files', '{k6,k7,k8,e}');
SELECT journal_append('j', 'k6', '{add,add,delete}', '{7,8,8}', '{1,900,1}', '{9,NULL,NULL}');
SELECT journal_append('j', 'k7', '{commit,add}', '{NULL,9}', '{1,900}', '{9,NULL}'), journal_seal('j');
SELECT journal_compacted('j', '{k6}', 'e', max(as_of)) FROM journal_compaction_plan('j', true);
SELECT journal_delete('j', 'k8', 9), journal_seal('j');
CALL reclaim_run();
SELECT hold, holder, detail FROM reclaim_explain('files', 'k7');

-- Counts say nothing of records.
SELECT journal_create('counted', 'files'), journal_report('counted', 'x', 1);
SELECT test.refusal($$journal_compaction_plan('counted')$$);

\i regress/lib/teardown.sql
