CREATE FUNCTION topic_create(
    topic text, store text = NULL, retention_time interval = NULL,
    retention_bytes bigint = NULL, cursors text[] = '{}', ttl interval = NULL,
    backlog_bytes bigint = NULL, backlog_policy text = 'refuse',
    id_column text = NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION topic_create IS 'declare a topic, of ledgers or on a partitioned table';

CREATE FUNCTION topic_rollover_due(topic text)
RETURNS boolean LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION topic_rollover_due IS
    'whether the writer should close the open ledger and start another';

CREATE FUNCTION topic_reclaim(name text = NULL, dry_run boolean = false)
RETURNS TABLE (dataset text, store text, key text, bytes bigint)
LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION topic_reclaim IS
    'trim what every cursor has passed and retention has let go, and start a purge';

CREATE FUNCTION cursor_create(topic text, cursor text)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION cursor_create IS 'add a consumer, before the oldest entry';

CREATE FUNCTION cursor_drop(topic text, cursor text)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION cursor_drop IS 'remove a consumer, and so its hold';

CREATE FUNCTION cursor_ack(
    topic text, cursor text, ledger bigint, entry bigint, cumulative boolean = true)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION cursor_ack(text, text, bigint, bigint, boolean) IS
    'acknowledge all up to an entry, or that entry alone';

CREATE FUNCTION cursor_seek(topic text, cursor text, ledger bigint, entry bigint)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION cursor_seek(text, text, bigint, bigint) IS
    'move a cursor either way, so that it reads on after this entry';

CREATE FUNCTION reclaim.cursor_backlog(
    topic_id int, ledger bigint, entry bigint,
    OUT entries bigint, OUT bytes bigint, OUT since timestamptz)
RETURNS SETOF record LANGUAGE c ROWS 1 AS 'MODULE_PATHNAME', 'reclaim_cursor_backlog';
COMMENT ON FUNCTION reclaim.cursor_backlog IS 'internal: what lies beyond a mark';

CREATE VIEW reclaim.cursors WITH (security_barrier) AS
SELECT d.name AS topic, c.name AS cursor, nullif(c.ledger_id, 0) AS ledger,
       CASE WHEN c.ledger_id <> 0 THEN c.entry END AS entry,
       CASE WHEN s.kind = 'partitions' THEN c.entry END AS id,
       b.entries - c.singles AS backlog_entries,
       b.bytes AS backlog_bytes, clock_timestamp() - b.since AS backlog_age,
       c.singles AS single_acks, c.moved_at
FROM reclaim.visible_dataset d
LEFT JOIN reclaim.store s ON s.id = d.store_id
JOIN reclaim.topic_cursor c ON c.topic_id = d.id
LEFT JOIN reclaim.cursor_backlog(d.id, c.ledger_id, c.entry) b ON true;
COMMENT ON VIEW reclaim.cursors IS 'the mark and the backlog of each cursor';
