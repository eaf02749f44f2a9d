-- Records that are added far apart are stored one to a row, and count the same.
\i regress/lib/setup.sql
\i regress/lib/brief.sql
SELECT reclaim_store_create('files', 'directory', test.folder('files'), grace => '0');
SELECT journal_create('j', 'files'), journal_create('other', 'files');
CALL test.write_files('files', '{1,2,3,4,out}');
CREATE FUNCTION append(segment text, op text, VARIADIC ids bigint[]) RETURNS text
RETURN test.refusal(format('journal_append(''j'', %L, %L, %L, %L)', segment,
    array_fill(op, ARRAY[cardinality(ids)]), ids, array_fill(1, ARRAY[cardinality(ids)])));
CREATE VIEW stored AS
SELECT (SELECT count(*) FROM reclaim.journal_bucket) AS buckets,
       (SELECT count(*) FROM reclaim.journal_single) AS singles;

SELECT append('1', 'add', 1, 2, 3, 4);
SELECT append('1', 'add', 5, 100, 200, -300, 9223372036854775807);
SELECT append('1', 'add', 101, 102);
TABLE stored;

-- A second add is refused, wherever the first is and the second would go.
SELECT append('1', 'add', 200, 1000, 2000, 3000);
SELECT append('1', 'add', 100, 1000, 2000, 3000);
SELECT append('1', 'add', 4, 1000, 2000, 3000);
SELECT append('1', 'add', 200, 201, 202, 203);
SELECT append('1', 'add', 1000, 1000, 2000, 3000, 4000, 5000);
SELECT test.refusal($$journal_append('j', '1', '{add,delete,add,add,add}', '{200,200,1000,2000,3000}', '{1,1,1,1,1}')$$);
SELECT append('1', 'delete', 201);

-- An id is free again after its delete, also within the transaction.
BEGIN;
SELECT append('2', 'delete', 1, 2, 3, 4, 5, 101, 200);
SELECT append('2', 'add', 200, 1000, 2000, 3000);
COMMIT;
SELECT append('2', 'put', 1000, -300, 4000, 5000), append('2', 'update', 100, 2000);
SELECT append('3', 'delete', 200, 1000, 2000, 3000, 4000, 5000), journal_seal('j');
TABLE stored;

-- A compaction finds them in the order of their ids, and moves them.
SELECT reclaim_alter('j', 'compact_live_share', '0.9');
SELECT segment, record_ids FROM journal_compaction_plan('j', force => true);
SELECT journal_compacted('j', array_agg(segment), 'out', min(as_of))
FROM journal_compaction_plan('j', force => true);
SELECT holder FROM reclaim_explain('files', 'out');
SELECT append('4', 'delete', -300, 100, 102, 9223372036854775807), journal_seal('j');
SELECT * FROM reclaim_verify('files');
CALL reclaim_run();
SELECT count(*) FROM test.files('files');
TABLE stored;

SELECT journal_append('other', 'x', '{add,add,add,add}', '{100,200,300,400}', '{1,1,1,1}');
SELECT reclaim_forget('other');
TABLE stored;
\i regress/lib/teardown.sql
