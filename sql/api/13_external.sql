CREATE FUNCTION reclaim_claim(
    store text, max_objects int = 1000, lease interval = '5 min',
    claimant text = NULL)
RETURNS TABLE (claim bigint, key text) LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION reclaim_claim IS
    'take objects of an external store to delete, in any order';

CREATE FUNCTION reclaim_confirm(
    claim bigint, keys text[], error text = NULL, bytes bigint[] = NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION reclaim_confirm IS
    'report claimed objects as durably deleted, or as failed';

CREATE FUNCTION reclaim_revoke(claim bigint)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION reclaim_revoke IS
    'end a claim whose holder is known to have stopped';

CREATE FUNCTION reclaim.agent_marker(store text)
RETURNS text LANGUAGE c AS 'MODULE_PATHNAME', 'reclaim_agent_marker';
COMMENT ON FUNCTION reclaim.agent_marker IS
    'internal: what pg_reclaim_agent compares with the marker of an external store';

CREATE VIEW reclaim.claims WITH (security_barrier) AS
SELECT s.name AS store, c.id AS claim, c.claimant, c.claimed_at, c.expires_at,
       (SELECT count(*) FROM reclaim.claimed WHERE claim_id = c.id) AS objects
FROM reclaim.visible_store s
JOIN reclaim.claim c ON c.store_id = s.id;
COMMENT ON VIEW reclaim.claims IS 'the claims that are neither confirmed nor revoked';

CREATE VIEW reclaim.handovers WITH (security_barrier) AS
SELECT s.name AS store, o.key, o.bytes,
       CASE WHEN h.freed IS NOT NULL THEN 'gone'
            WHEN h.blocked_by IS NOT NULL THEN 'blocked'
            WHEN h.available_at <= clock_timestamp() THEN 'ready'
            WHEN c.claims <> '{}' THEN 'claimed'
            ELSE 'failed'
       END AS state,
       c.claims, o.condemned_at
FROM reclaim.visible_store s
JOIN reclaim.handover h ON h.store_id = s.id
JOIN reclaim.object o ON o.id = h.object_id,
LATERAL (SELECT ARRAY(SELECT claim_id FROM reclaim.claimed
                      WHERE object_id = h.object_id ORDER BY 1) AS claims) c;
COMMENT ON VIEW reclaim.handovers IS 'the objects that wait for an agent';
