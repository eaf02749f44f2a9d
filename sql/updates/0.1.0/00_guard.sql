CREATE FUNCTION reclaim.guard_tables()
RETURNS event_trigger LANGUAGE c AS 'MODULE_PATHNAME', 'reclaim_guard_tables';

CREATE EVENT TRIGGER pg_reclaim_guard ON ddl_command_start
WHEN TAG IN ('ALTER TABLE', 'ALTER INDEX', 'ALTER SCHEMA', 'CREATE INDEX', 'DROP INDEX')
EXECUTE FUNCTION reclaim.guard_tables();
ALTER EVENT TRIGGER pg_reclaim_guard ENABLE ALWAYS;
