CREATE FUNCTION journal_create(
    journal text, store text, id_column text = NULL, op_column text = NULL,
    order_column text = NULL, options jsonb = '{}')
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION journal_create IS 'declare a journal, whose segments are in a store';

CREATE FUNCTION journal_append(
    journal text, segment text, ops text[], record_ids bigint[],
    bytes int[] = NULL, txs bigint[] = NULL, first_position bigint = NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION journal_append IS 'report records that were written to a segment';

CREATE FUNCTION journal_add(journal text, segment text, record_id bigint, bytes int = 0)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION journal_add IS 'report a new record';

CREATE FUNCTION journal_update(journal text, segment text, record_id bigint, bytes int = 0)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION journal_update IS 'report a change to a live record';

CREATE FUNCTION journal_delete(journal text, segment text, record_id bigint, bytes int = 0)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION journal_delete IS 'report the deletion of a live record';

CREATE FUNCTION journal_report(
    journal text, segment text, positives bigint, negatives jsonb = '{}',
    bytes bigint = NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION journal_report IS 'report the counts of a finished segment';

CREATE FUNCTION journal_seal(journal text)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION journal_seal IS 'seal the open segment';

CREATE FUNCTION journal_reclaim(name text = NULL, dry_run boolean = false)
RETURNS TABLE (dataset text, store text, key text, bytes bigint)
LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION journal_reclaim IS
    'condemn the segments that no record needs, and start a purge';

CREATE VIEW reclaim.journal_segments WITH (security_barrier) AS
SELECT d.name AS journal, o.key AS segment, s.sealed, s.records, s.positives,
       o.bytes, s.live_bytes - coalesce(n.bytes, 0) AS live_bytes,
       s.positives - s.cancelled - coalesce(n.count, 0) AS live_positives,
       s.place, o.state, o.created_at
FROM reclaim.visible_dataset d
JOIN reclaim.journal j ON j.id = d.id
JOIN reclaim.journal_segment s ON s.journal_id = d.id
JOIN reclaim.object o ON o.id = s.id
LEFT JOIN reclaim.journal_negative n
       ON n.segment_id = j.open_segment AND n.target_id = s.id;
COMMENT ON VIEW reclaim.journal_segments IS
    'the segments of each journal; "place" gives their order';

CREATE VIEW reclaim.journal_transactions WITH (security_barrier) AS
SELECT d.name AS journal, p.tx, bool_or(p.prepares) AS prepared,
       (sum(cardinality(p.records)) / 3)::bigint AS records, sum(p.bytes)::bigint AS bytes,
       count(DISTINCT p.segment_id) AS segments, min(p.created_at) AS started_at
FROM reclaim.visible_dataset d
JOIN reclaim.journal_tx_part p ON p.journal_id = d.id
GROUP BY d.name, p.tx;
COMMENT ON VIEW reclaim.journal_transactions IS
    'the journal transactions that are neither committed nor rolled back';
