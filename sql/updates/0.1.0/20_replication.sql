-- Replicated rows that a trigger of ours would have refused. With no unique
-- key, an apply worker never waits to add one.
CREATE TABLE reclaim.conflict (
    subject int NOT NULL, -- a store, or a dataset without one
    tbl     text NOT NULL,
    problem text NOT NULL,
    key     text,
    since   timestamptz NOT NULL
);
CREATE INDEX conflict_by_subject ON reclaim.conflict (subject);

CREATE FUNCTION reclaim.watch_publications()
RETURNS event_trigger LANGUAGE c AS 'MODULE_PATHNAME', 'reclaim_watch_publications';
CREATE FUNCTION reclaim.watch_subscriptions()
RETURNS event_trigger LANGUAGE c AS 'MODULE_PATHNAME', 'reclaim_watch_subscriptions';

CREATE EVENT TRIGGER pg_reclaim_publication ON ddl_command_end
WHEN TAG IN ('CREATE PUBLICATION', 'ALTER PUBLICATION')
EXECUTE FUNCTION reclaim.watch_publications();
CREATE EVENT TRIGGER pg_reclaim_subscription_start ON ddl_command_start
WHEN TAG IN ('DROP SUBSCRIPTION')
EXECUTE FUNCTION reclaim.watch_subscriptions();
CREATE EVENT TRIGGER pg_reclaim_subscription_end ON ddl_command_end
WHEN TAG IN ('CREATE SUBSCRIPTION', 'ALTER SUBSCRIPTION', 'DROP SUBSCRIPTION')
EXECUTE FUNCTION reclaim.watch_subscriptions();
ALTER EVENT TRIGGER pg_reclaim_publication ENABLE ALWAYS;
ALTER EVENT TRIGGER pg_reclaim_subscription_start ENABLE ALWAYS;
ALTER EVENT TRIGGER pg_reclaim_subscription_end ENABLE ALWAYS;
