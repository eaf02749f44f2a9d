CREATE FUNCTION bookie_create(bookie text, store text)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION bookie_create IS 'declare a bookie, whose entry logs are in a store';

CREATE FUNCTION bookie_report(bookie text, entry_log text, ledgers jsonb)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION bookie_report IS
    'report a finished entry log, with the bytes of each ledger in it';

CREATE FUNCTION bookie_compaction_plan(bookie text, major boolean = false)
RETURNS TABLE (entry_log text, bytes bigint, live_bytes bigint,
               live_share float8, ledgers jsonb)
LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION bookie_compaction_plan IS
    'the entry logs worth compacting, emptiest first, with the ledgers to copy';

CREATE FUNCTION bookie_compacted(bookie text, inputs text[], output text, ledgers jsonb)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION bookie_compacted IS
    'report a new entry log that holds all that is live in some old ones';

CREATE FUNCTION bookie_reclaim(name text = NULL, dry_run boolean = false)
RETURNS TABLE (dataset text, store text, key text, bytes bigint)
LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION bookie_reclaim IS
    'condemn the entry logs with no live ledger, and start a purge';

-- The one definition of a ledger that is live on a bookie.
CREATE VIEW reclaim.live_share AS
SELECT s.log_id, s.ledger_id, s.bytes, l.topic_id, l.created_at
FROM reclaim.bookie_share s
JOIN reclaim.dataset b ON b.id = s.bookie_id
JOIN reclaim.ledger l ON l.id = s.ledger_id
WHERE NOT l.condemned AND (l.closed_at IS NULL OR l.replicating OR b.name = ANY (l.members));
COMMENT ON VIEW reclaim.live_share IS 'internal: the live ledgers of each entry log';

CREATE VIEW reclaim.entry_logs WITH (security_barrier) AS
SELECT d.name AS bookie, o.key AS entry_log, o.state, o.bytes, s.live_bytes,
       s.live_ledgers, o.created_at
FROM reclaim.visible_dataset d
JOIN reclaim.object o ON o.dataset_id = d.id,
LATERAL (SELECT coalesce(sum(bytes), 0)::bigint AS live_bytes, count(*) AS live_ledgers
         FROM reclaim.live_share WHERE log_id = o.id) s
WHERE d.kind = 'bookie';
COMMENT ON VIEW reclaim.entry_logs IS 'the entry logs of each bookie, live against dead';
