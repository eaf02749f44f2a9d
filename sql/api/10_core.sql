CREATE FUNCTION reclaim_store_create(
    store text, kind text, location text = NULL, grace interval = '7 days',
    options jsonb = '{}', owner regrole = NULL, force boolean = false)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION reclaim_store_create IS 'declare a place where bytes live';

CREATE FUNCTION reclaim_alter(name text, setting text, value text)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION reclaim_alter IS
    'change a setting of a store or a dataset; NULL restores its default';

CREATE FUNCTION reclaim_forget(name text)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION reclaim_forget IS
    'drop the metadata of a dataset or an empty store; deletes no bytes';

CREATE FUNCTION reclaim_pin(
    store text, key text, name text = 'manual', until timestamptz = NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION reclaim_pin IS 'keep an object, whatever its rule says';

CREATE FUNCTION reclaim_unpin(store text, key text, name text = 'manual')
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION reclaim_unpin IS 'lift a pin';

CREATE FUNCTION reclaim_suspend(
    store text, name text = 'manual', until timestamptz = NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION reclaim_suspend IS 'stop new deletions in a store';

CREATE FUNCTION reclaim_resume(store text, name text = 'manual')
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION reclaim_resume IS 'lift a suspension';

CREATE FUNCTION reclaim_explain(store text, key text = NULL)
RETURNS TABLE (key text, hold text, holder text, since timestamptz,
               detail text, hint text)
LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION reclaim_explain IS 'say why each object is still there';

CREATE FUNCTION reclaim_map(dataset text)
RETURNS SETOF text LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION reclaim_map IS
    'draw a bar for each object, live against dead, with its holder';

CREATE PROCEDURE reclaim_purge(store text = NULL)
LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON PROCEDURE reclaim_purge(text) IS
    'delete what is due, and report in a notice';

CREATE PROCEDURE reclaim_purge(
    store text, INOUT objects bigint, INOUT bytes bigint, INOUT failures bigint)
LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON PROCEDURE reclaim_purge(text, bigint, bigint, bigint) IS
    'delete what is due, and report in a row';

CREATE PROCEDURE reclaim_run(store text = NULL)
LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON PROCEDURE reclaim_run(text) IS
    'apply every rule and purge, and report in a notice';

CREATE PROCEDURE reclaim_run(
    store text, INOUT objects bigint, INOUT bytes bigint, INOUT failures bigint)
LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON PROCEDURE reclaim_run(text, bigint, bigint, bigint) IS
    'apply every rule and purge, and report in a row';

CREATE FUNCTION reclaim.guard_tables()
RETURNS event_trigger LANGUAGE c AS 'MODULE_PATHNAME', 'reclaim_guard_tables';
COMMENT ON FUNCTION reclaim.guard_tables IS 'internal: refuses DDL that would break our tables';
