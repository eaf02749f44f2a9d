-- With first_position, a batch that is sent again counts once.
\i regress/lib/setup.sql
\i regress/lib/brief.sql

SELECT reclaim_store_create('files', 'directory', test.folder('files'), grace => '0');
SELECT journal_create('j', 'files');
CALL test.write_files('files', '{1,2}');

SELECT journal_append('j', '1', '{add,add}', '{1,2}', '{10,10}', first_position => 0);
SELECT journal_append('j', '1', '{add,add}', '{1,2}', '{10,10}', first_position => 0);
-- Only the part that is new counts.
SELECT journal_append('j', '1', '{add,add}', '{2,3}', '{10,10}', first_position => 1);
SELECT segment, records, positives, bytes FROM reclaim.journal_segments;

-- A gap is refused, and starts no segment.
SELECT test.refusal($$journal_append('j', '1', '{add}', '{4}', first_position => 4)$$);
SELECT test.refusal($$journal_append('j', '2', '{add}', '{4}', first_position => 1)$$);
SELECT segment, sealed FROM reclaim.journal_segments;

-- A sealed segment takes a retry, but nothing new.
SELECT journal_append('j', '2', '{delete,delete,delete}', '{1,2,3}', first_position => 0);
SELECT journal_append('j', '2', '{delete,delete,delete}', '{1,2,3}', first_position => 0);
SELECT journal_append('j', '1', '{add,add}', '{2,3}', first_position => 1);
SELECT test.refusal($$journal_append('j', '1', '{add,add}', '{3,4}', first_position => 2)$$);
SELECT segment, sealed, records, live_positives FROM reclaim.journal_segments ORDER BY place;

-- A retry that comes after the purge brings no record back.
SELECT journal_seal('j');
CALL reclaim_run();
SELECT test.refusal($$journal_append('j', '1', '{add,add}', '{1,2}', first_position => 0)$$);
SELECT count(*) FROM reclaim.journal_segments;

\i regress/lib/teardown.sql
