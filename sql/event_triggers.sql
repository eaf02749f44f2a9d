CREATE EVENT TRIGGER pg_reclaim_guard ON ddl_command_start
WHEN TAG IN ('ALTER TABLE', 'ALTER INDEX', 'ALTER SCHEMA', 'CREATE INDEX', 'DROP INDEX')
EXECUTE FUNCTION reclaim.guard_tables();
ALTER EVENT TRIGGER pg_reclaim_guard ENABLE ALWAYS;

CREATE EVENT TRIGGER pg_reclaim_gc_start ON ddl_command_start
WHEN TAG IN ('ALTER TABLE', 'ALTER FUNCTION', 'ALTER ROUTINE', 'ALTER OPERATOR',
             'ALTER SCHEMA', 'ALTER TYPE', 'ALTER DOMAIN', 'ALTER COLLATION')
EXECUTE FUNCTION reclaim.gc_watch_ddl();
CREATE EVENT TRIGGER pg_reclaim_gc_end ON ddl_command_end
WHEN TAG IN ('ALTER TABLE', 'ALTER FUNCTION', 'ALTER ROUTINE', 'ALTER OPERATOR',
             'ALTER SCHEMA', 'ALTER TYPE', 'ALTER DOMAIN', 'ALTER COLLATION',
             'CREATE TABLE', 'CREATE TABLE AS', 'SELECT INTO', 'CREATE SCHEMA')
EXECUTE FUNCTION reclaim.gc_watch_ddl();
CREATE EVENT TRIGGER pg_reclaim_gc_drop ON sql_drop
EXECUTE FUNCTION reclaim.gc_watch_ddl();
ALTER EVENT TRIGGER pg_reclaim_gc_start ENABLE ALWAYS;
ALTER EVENT TRIGGER pg_reclaim_gc_end ENABLE ALWAYS;
ALTER EVENT TRIGGER pg_reclaim_gc_drop ENABLE ALWAYS;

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
