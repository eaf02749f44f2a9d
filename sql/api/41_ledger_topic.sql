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

CREATE FUNCTION cursor_create(
    topic text, cursor text, slot name = NULL, query text = NULL, owner regrole = NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION cursor_create IS
    'add a consumer: one that acknowledges, a logical slot, or a query for its position';

CREATE FUNCTION cursor_set_owner(topic text, cursor text, owner regrole)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION cursor_set_owner IS
    'give a cursor to a role; NULL gives it back to the members of the topic''s owner';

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
       CASE WHEN s.kind = 'partitions' AND c.slot IS NULL
            THEN nullif(c.entry, -9223372036854775808) END AS id,
       b.entries - c.singles AS backlog_entries,
       b.bytes AS backlog_bytes, clock_timestamp() - b.since AS backlog_age,
       c.singles AS single_acks, c.moved_at,
       reclaim.if_restored(c.owner)::regrole AS owner, c.slot, r.confirmed_flush_lsn AS lsn,
       c.query, c.problem
FROM reclaim.dataset d
LEFT JOIN reclaim.store s ON s.id = d.store_id
JOIN reclaim.topic_cursor c ON c.topic_id = d.id
LEFT JOIN pg_replication_slots r ON r.slot_name = c.slot
LEFT JOIN LATERAL (
    SELECT * FROM reclaim.cursor_backlog(d.id, c.ledger_id, c.entry) WHERE c.slot IS NULL
    UNION ALL
    SELECT NULL, coalesce(sum(o.bytes), 0)::bigint, min(p.closed_at)
    FROM reclaim.outbox_partition p JOIN reclaim.object o ON o.id = p.id
    WHERE p.topic_id = d.id AND p.last_lsn > coalesce(r.confirmed_flush_lsn, '0/0')
    HAVING c.slot IS NOT NULL) b ON true
WHERE reclaim.may_see(coalesce(s.owner, d.owner)) OR pg_has_role(c.owner::oid, 'USAGE');
COMMENT ON VIEW reclaim.cursors IS 'the mark and the backlog of each cursor';
