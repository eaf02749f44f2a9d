-- A transaction's records count at its commit, and pin their segments until it ends.
\i regress/lib/setup.sql
\i regress/lib/brief.sql

SELECT reclaim_store_create('files', 'directory', test.folder('files'), grace => '0');
SELECT journal_create('j', 'files');
CALL test.write_files('files', '{1,2,3,4,5,6,7,8,9}');
CREATE VIEW segments AS
SELECT segment, positives, live_positives, live_bytes FROM reclaim.journal_segments ORDER BY place;
CREATE VIEW holds AS SELECT key, hold, holder, detail FROM reclaim_explain('files');

-- One extra positive in each segment, however many records and calls
SELECT journal_append('j', '1', '{add}', '{1}', '{100}');
SELECT journal_append('j', '2', '{delete,add}', '{1,2}', '{5,20}', txs => '{7,7}');
SELECT journal_append('j', '2', '{update}', '{2}', '{30}', txs => '{7}');
SELECT journal_append('j', '3', '{Prepare}', '{NULL}', txs => '{7}');
SELECT journal_seal('j');
CALL reclaim_run();
TABLE segments;
TABLE holds;
SELECT journal, tx, prepared, records, bytes, segments FROM reclaim.journal_transactions;

-- The delete belongs to 2, which is sealed, so 1 goes at once.
SELECT journal_append('j', '4', '{commit}', '{NULL}', txs => '{7}');
CALL reclaim_run();
TABLE segments;
SELECT count(*) FROM reclaim.journal_transactions;

-- The commit outlives the records that it makes real.
SELECT journal_seal('j');
CALL reclaim_run();
TABLE holds;

-- A rollback leaves no trace.  A commit takes its deletes last, and its id can be used again.
SELECT journal_append('j', '5', '{add,delete,rollback,delete,add,delete,commit}',
                      '{3,2,NULL,3,3,2,NULL}', txs => '{7,7,7,7,7,7,7}');
SELECT journal_seal('j');
CALL reclaim_run();
SELECT array(SELECT test.files('files'));

-- A delete also hides what a later segment wrote before the commit, so 7 must outlive 8.
SELECT journal_append('j', '6', '{add}', '{1}');
SELECT journal_append('j', '7', '{delete}', '{1}', txs => '{8}');
SELECT journal_append('j', '8', '{put,add}', '{1,2}');
SELECT journal_append('j', '9', '{commit}', '{NULL}', txs => '{8}');
SELECT journal_seal('j');
CALL reclaim_run();
TABLE holds;
SELECT journal_delete('j', '10', 2), journal_seal('j');
SELECT array(SELECT key FROM journal_reclaim('j', dry_run => true) ORDER BY key);
SELECT array(SELECT key FROM journal_reclaim('j') ORDER BY key);
SELECT key, holder FROM holds WHERE hold = 'order';
CALL reclaim_run();

-- Bad input changes nothing.  A commit that is refused can still be rolled back.
CALL test.write_files('files', '{11}');
SELECT journal_append('j', '11', '{add,add,update}', '{1,1,2}', txs => '{NULL,1,2}');
SELECT test.refusal(format('journal_append(''j'', ''11'', %s)', arguments)) FROM unnest(ARRAY[
    $$'{commit}', '{NULL}', txs => '{99}'$$,
    $$'{rollback}', '{NULL}', txs => '{7}'$$,
    $$'{rollback,rollback}', '{NULL,NULL}', txs => '{1,1}'$$,
    $$'{commit}', '{NULL}', txs => '{1}'$$,
    $$'{commit}', '{NULL}', txs => '{2}'$$,
    $$'{commit}', '{0}'$$,
    $$'{prepare}', '{0}', txs => '{NULL}'$$,
    $$'{add}', '{NULL}', txs => '{1}'$$,
    $$'{add}', NULL, txs => '{1}'$$,
    $$'{add}', '{5}', txs => '{1,2}'$$]) AS arguments;
TABLE segments;

-- A retry skips an end that the segment already has.
SELECT journal_append('j', '11', '{rollback}', '{NULL}', txs => '{1}', first_position => 3);
SELECT journal_append('j', '11', '{rollback,rollback}', '{NULL,NULL}', txs => '{1,2}', first_position => 3);
TABLE segments;
SELECT * FROM reclaim_verify('files');

-- Each broken invariant is found.
SELECT journal_seal('j');
BEGIN;
UPDATE reclaim.journal_segment SET cancelled = positives;
SELECT * FROM reclaim_verify('files');
UPDATE reclaim.journal_negative SET count = 3;
SELECT * FROM reclaim_verify('files');
DELETE FROM reclaim.journal_segment;
SELECT * FROM reclaim_verify('files');
ROLLBACK;

SELECT journal_append('j', '12', '{add}', '{9}', txs => '{1}');
SELECT reclaim_forget('j');
SELECT count(*) FROM reclaim.journal_tx_part;

\i regress/lib/teardown.sql
