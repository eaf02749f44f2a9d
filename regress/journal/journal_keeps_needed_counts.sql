-- The same rule, for a writer that reports each segment's counts.
\i regress/lib/setup.sql
\i regress/lib/brief.sql

SELECT reclaim_store_create('files', 'directory', test.folder('files'), grace => '0');
SELECT journal_create('j', 'files');
CALL test.write_files('files', '{1,2,3,4,5}');

SELECT journal_report('j', '1', 4, bytes => 400);
SELECT journal_report('j', '2', 1, '{"1": 3}');
SELECT journal_report('j', '3', 0, '{"2": 1}');
SELECT journal_report('j', '4', 2, '{"4": 2, "1": 0}');
SELECT segment, sealed, positives, live_positives, live_bytes FROM reclaim.journal_segments ORDER BY place;

-- 1 keeps 2, which keeps 3.
CALL reclaim_run();
SELECT key, hold, holder FROM reclaim_explain('files');

-- Impossible counts
SELECT test.refusal($$journal_report('j', '5', -1)$$);
SELECT test.refusal($$journal_report('j', '5', 0, bytes => -1)$$);
SELECT test.refusal($$journal_report('j', '5', 0, bytes => 9223372036854775807)$$);
SELECT test.refusal($$journal_report('j', '5', 0, '{"1": 2}')$$);
SELECT test.refusal($$journal_report('j', '5', 1, '{"5": 2}')$$);
SELECT test.refusal($$journal_report('j', '5', 0, '{"1": -1}')$$);
SELECT test.refusal($$journal_report('j', '5', 0, '{"1": 0.5}')$$);
SELECT test.refusal($$journal_report('j', '5', 0, '{"1": "1"}')$$);
SELECT test.refusal($$journal_report('j', '5', 0, '{"1": 1e30}')$$);
SELECT test.refusal($$journal_report('j', '5', 0, '{"6": 1}')$$);
SELECT test.refusal($$journal_report('j', '5', 0, '[1]')$$);
SELECT test.refusal($$journal_report('j', '5', NULL)$$);
SELECT test.refusal($$journal_report('j', '5', 0, NULL)$$);
SELECT test.refusal($$journal_report('j', '1', 4)$$);
SELECT test.refusal($$journal_add('j', '5', 1)$$);

-- The last positive frees the whole chain.
SELECT journal_report('j', '5', 0, '{"1": 1}');
CALL reclaim_run();
SELECT array(SELECT test.files('files'));

\i regress/lib/teardown.sql
