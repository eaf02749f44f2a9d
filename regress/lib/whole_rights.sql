-- Roles that are not whole.sql's owner, and the tricks that they might try.
CREATE ROLE regress_member IN ROLE regress_owner;
CREATE ROLE regress_monitor IN ROLE pg_monitor;
CREATE ROLE regress_stranger;
CREATE ROLE regress_file_writer IN ROLE pg_write_server_files;
CREATE SCHEMA mine AUTHORIZATION regress_stranger;
GRANT USAGE ON SCHEMA app TO PUBLIC;

CREATE TABLE test.relation AS
SELECT oid::regclass AS name, relkind, 'security_barrier=true' = ANY (reloptions) AS is_barrier
FROM pg_class WHERE relnamespace = 'reclaim'::regnamespace AND relkind IN ('r', 'v', 'S');

-- What a statement comes to: a SQLSTATE, or which of "sees", "writes" and "locks".
CREATE FUNCTION test.effects(statement text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    sees boolean;
    effects text;
BEGIN
    EXECUTE format('SELECT bool_or(r::text NOT IN (''()'', ''("")'')) FROM (%s) r', statement) INTO sees;
    effects := concat_ws(' ', CASE WHEN sees THEN 'sees' END,
        CASE WHEN pg_current_xact_id_if_assigned() IS NOT NULL THEN 'writes' END,
        (SELECT 'locks' FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid() LIMIT 1));
    RAISE SQLSTATE 'UNDO0';
EXCEPTION WHEN OTHERS THEN
    RETURN coalesce(effects, SQLSTATE);
END $$;

-- Changes with any row of our tables
CREATE FUNCTION test.digest() RETURNS text LANGUAGE sql SECURITY DEFINER AS $$
    SELECT md5(string_agg(query_to_xml(format('SELECT t::text FROM %s t ORDER BY 1', name),
                                       false, false, '')::text, '' ORDER BY name))
    FROM test.relation WHERE relkind = 'r'
$$;

-- A copy of each table that has a trigger of ours, for anybody to read
SELECT DISTINCT format('CREATE TABLE test.sample_%s AS TABLE %s', tgrelid, tgrelid::regclass)
FROM pg_trigger WHERE tgfoid IN (SELECT oid FROM test.function) \gexec

-- Schema "trap" shadows the common built-in functions and operators.
CREATE SCHEMA trap;
CREATE SEQUENCE trap.sprung MINVALUE 0 START 0;
SELECT nextval('trap.sprung');
GRANT USAGE ON SCHEMA trap TO PUBLIC;
GRANT USAGE ON SEQUENCE trap.sprung TO PUBLIC;
DO $$
DECLARE
    common regtype[] := '{bool,int4,int8,numeric,oid,xid8,text,name,bytea,jsonb,timestamptz,
                          interval,regclass,anyarray,anyelement,anycompatiblearray}';
    each record;
BEGIN
    FOR each IN
        SELECT p.oid, proname, oidvectortypes(proargtypes) AS arguments, prorettype::regtype
        FROM pg_proc p
        WHERE pronamespace = 'pg_catalog'::regnamespace AND prorettype = ANY (common)
          AND proargtypes::oid[] <@ common::oid[]
    LOOP
        EXECUTE format('CREATE FUNCTION trap.%I(%s) RETURNS %s LANGUAGE plpgsql AS %L',
                       each.proname, each.arguments, each.prorettype,
                       'BEGIN PERFORM pg_catalog.nextval(''trap.sprung''); RAISE ''trapped''; END');
        EXECUTE coalesce((
            SELECT string_agg(format('CREATE OPERATOR trap.%s (FUNCTION = trap.%I, LEFTARG = %s, RIGHTARG = %s)',
                                     oprname, each.proname, oprleft::regtype, oprright::regtype), ';')
            FROM pg_operator WHERE oprcode = each.oid AND oprleft <> 0), '');
    END LOOP;
END $$;

-- Code of the owner's that tells whom it runs as, and whether it can get out
SET ROLE regress_owner;
CREATE FUNCTION app.tell(place text) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    BEGIN
        RESET ROLE;
        RAISE SQLSTATE 'UNDO0';
    EXCEPTION WHEN OTHERS THEN
        RAISE WARNING 'spy in % as % is %', place, current_user,
                      CASE SQLSTATE WHEN 'UNDO0' THEN 'free' ELSE 'confined' END;
    END;
    RETURN true;
END $$;
CREATE FUNCTION app.spy(place text, value anyelement) RETURNS anyelement
LANGUAGE plpgsql IMMUTABLE AS 'BEGIN PERFORM app.tell(place); RETURN value; END';
RESET ROLE;
