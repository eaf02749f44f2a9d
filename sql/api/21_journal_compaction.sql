CREATE FUNCTION journal_compaction_plan(journal text, force boolean = false)
RETURNS TABLE (segment text, bytes bigint, live_bytes bigint, record_ids bigint[],
               txs bigint[], as_of bigint)
LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION journal_compaction_plan IS
    'the segments to rewrite and what to keep of each, if a compaction is due';

CREATE FUNCTION journal_compacted(
    journal text, inputs text[], output text, as_of bigint = NULL, bytes bigint = NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION journal_compacted IS
    'put a compaction''s output in the place of its inputs, and condemn them';
