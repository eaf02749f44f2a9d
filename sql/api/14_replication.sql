CREATE FUNCTION reclaim.watch_publications()
RETURNS event_trigger LANGUAGE c AS 'MODULE_PATHNAME', 'reclaim_watch_publications';
COMMENT ON FUNCTION reclaim.watch_publications IS
    'internal: keeps our tables from stopping a subscriber';

CREATE FUNCTION reclaim.watch_subscriptions()
RETURNS event_trigger LANGUAGE c AS 'MODULE_PATHNAME', 'reclaim_watch_subscriptions';
COMMENT ON FUNCTION reclaim.watch_subscriptions IS
    'internal: makes a subscriber of our tables a copy';

CREATE FUNCTION reclaim_dismiss(name text)
RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION reclaim_dismiss IS
    'clear the conflicts of a store or a dataset, and return their number';

CREATE VIEW reclaim.conflicts WITH (security_barrier) AS
SELECT s.name AS store, d.name AS dataset, c.tbl, c.problem, c.key, c.since
FROM reclaim.conflict c
LEFT JOIN reclaim.visible_store s ON s.id = c.subject
LEFT JOIN reclaim.visible_dataset d ON d.id = c.subject
WHERE s.id IS NOT NULL OR d.id IS NOT NULL;
COMMENT ON VIEW reclaim.conflicts IS
    'replicated rows that were accepted, and would have been refused from a user';

-- Installing and every update check the publications and subscriptions there are.
CREATE FUNCTION reclaim.check_publications()
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'reclaim_check_publications';
CREATE FUNCTION reclaim.check_subscriptions()
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'reclaim_check_subscriptions';
SELECT reclaim.check_publications(), reclaim.check_subscriptions();
DROP FUNCTION reclaim.check_publications, reclaim.check_subscriptions;
