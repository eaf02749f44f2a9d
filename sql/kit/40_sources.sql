---- The state of a source's tables
--
-- There is no event trigger to tell of DDL, so each request reads the catalogs.

CREATE OR REPLACE FUNCTION reclaim.gc_owner() RETURNS regrole LANGUAGE sql STABLE
RETURN (SELECT nspowner FROM pg_namespace WHERE nspname = 'reclaim');

-- A table, if it exists, and its partitions and inheritance children
CREATE OR REPLACE FUNCTION reclaim.gc_tree(root oid) RETURNS SETOF regclass LANGUAGE sql STABLE ROWS 3 AS $$
    WITH RECURSIVE tree (member) AS (
        SELECT oid FROM pg_class WHERE oid = root
        UNION SELECT inhrelid FROM tree JOIN pg_inherits ON inhparent = member)
    SELECT member::regclass FROM tree
$$;

-- The version changes with any DDL that could let a reference in unseen.
CREATE OR REPLACE FUNCTION reclaim.gc_tables(source reclaim.gc_source)
RETURNS TABLE (tbl regclass, kind "char", is_watched boolean, version text) LANGUAGE sql STABLE ROWS 3 AS $$
    SELECT t, c.relkind, g.tgenabled IS NOT DISTINCT FROM 'A',
           concat_ws(' ', c.oid, c.relfilenode, g.xmin,
                     ARRAY(SELECT i.xmin FROM pg_inherits i WHERE inhrelid = t ORDER BY inhseqno),
                     ARRAY(SELECT a.xmin FROM pg_attribute a
                           WHERE attrelid = t AND attname = ANY (source.columns) ORDER BY attnum))
    FROM reclaim.gc_tree(source.tbl) t
    JOIN pg_class c ON c.oid = t
    LEFT JOIN pg_trigger g ON tgrelid = t AND tgname = 'reclaim_gc_' || source.id
$$;

CREATE OR REPLACE FUNCTION reclaim.gc_digest(collection int) RETURNS text LANGUAGE sql STABLE
RETURN (SELECT encode(sha256(textsend(string_agg(concat_ws(' ', s.id, p.xmin, t.version), ',' ORDER BY s.id, t.tbl))), 'hex')
        FROM reclaim.gc_source s
        CROSS JOIN reclaim.gc_tables(s) t
        LEFT JOIN pg_proc p ON p.oid = to_regprocedure(format('reclaim.gc_watch_%s()', s.id))
        WHERE s.collection_id = collection);

-- Is such DDL under way? ATTACH PARTITION takes the weakest of these locks.
CREATE OR REPLACE FUNCTION reclaim.gc_is_changing(collection int) RETURNS boolean LANGUAGE sql
RETURN EXISTS (
    SELECT FROM reclaim.gc_source s
    CROSS JOIN reclaim.gc_tables(s) t
    JOIN pg_locks l ON l.relation = t.tbl AND l.granted
    JOIN pg_database d ON d.oid = l.database AND d.datname = current_database()
    WHERE s.collection_id = collection
      AND (l.mode IN ('ShareRowExclusiveLock', 'ExclusiveLock', 'AccessExclusiveLock')
           OR l.mode = 'ShareUpdateExclusiveLock' AND t.kind = 'p'));

-- Why a source suspends its collection, with the way out; or NULL
CREATE OR REPLACE FUNCTION reclaim.gc_source_problem(source reclaim.gc_source) RETURNS text
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    again constant text := 'call reclaim.gc_track() again';
    replace constant text := 'call reclaim.gc_track() for what took its place, and then reclaim.gc_untrack()';
    successor regclass := (SELECT c.oid FROM pg_class c, parse_ident(source.table_name) name
                           WHERE relname = name[2]::name AND relnamespace = to_regnamespace(quote_ident(name[1]))
                             AND relkind IN ('r', 'p'));
    problem text;
BEGIN
    IF NOT EXISTS (SELECT FROM pg_class WHERE oid = source.tbl) THEN
        RETURN format('table %s was dropped; %s', source.table_name, replace);
    ELSIF successor IS NOT NULL
          AND NOT EXISTS (SELECT FROM reclaim.gc_source WHERE collection_id = source.collection_id AND tbl = successor) THEN
        RETURN format('table %s is now %s, and the new %1$s is not tracked; track it, or %s',
                      source.table_name, source.tbl, again);
    END IF;

    SELECT CASE WHEN attname IS NULL THEN format('column %s.%I was dropped or renamed; %s', source.tbl, name, replace)
                ELSE format('column %s.%I has changed its type; %s', source.tbl, name, again) END
    INTO problem
    FROM unnest(source.columns, source.column_types) c (name, family)
    LEFT JOIN pg_attribute ON attrelid = source.tbl AND attname = name
    WHERE reclaim.gc_type_family(atttypid) IS DISTINCT FROM family;
    IF FOUND THEN
        RETURN problem;
    END IF;

    SELECT p INTO problem FROM reclaim.gc_tables(source), format(CASE
        WHEN kind = 'f' THEN '%s is a foreign table, whose changes cannot be seen; detach it'
        WHEN NOT is_watched THEN 'the trigger on %s is missing or not ENABLE ALWAYS; ' || again
        WHEN kind = 'p' THEN NULL
        WHEN row_security_active(tbl) THEN
            'row security hides rows of %s from %I; use NO FORCE ROW LEVEL SECURITY, or give that role BYPASSRLS'
        WHEN NOT has_table_privilege(tbl, 'SELECT') THEN 'table %s cannot be read; grant SELECT on it to %I'
        END, tbl, current_user) p
    WHERE p IS NOT NULL;
    IF FOUND THEN
        RETURN problem;
    END IF;

    IF source.expression <> quote_ident(source.columns[1]) THEN
        EXECUTE format('SELECT %s FROM (SELECT (NULL::%s).* OFFSET 0) t WHERE false', source.expression, source.tbl);
    END IF;
    RETURN NULL;
EXCEPTION WHEN syntax_error_or_access_rule_violation OR invalid_schema_name THEN
    RETURN format('%s cannot be read from %s: %s; %s', source.expression, source.tbl, SQLERRM, replace);
END $$;

CREATE OR REPLACE FUNCTION reclaim.gc_collection_problem(collection int) RETURNS text
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT CASE count(*) WHEN 0 THEN 'it tracks no table; call reclaim.gc_track()'
           ELSE min(reclaim.gc_source_problem(s)) END
    FROM reclaim.gc_source s WHERE collection_id = collection
$$;

-- Adds the triggers that are missing. A partition inherits the row trigger, but
-- not that for TRUNCATE.
CREATE OR REPLACE FUNCTION reclaim.gc_add_triggers(source reclaim.gc_source, for_rows boolean) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    name text := 'reclaim_gc_' || source.id || CASE WHEN for_rows THEN '' ELSE '_truncate' END;
    member regclass;
BEGIN
    FOR member IN SELECT t FROM reclaim.gc_tree(source.tbl) t WHERE NOT EXISTS (
                      SELECT FROM pg_trigger WHERE tgrelid = t AND tgname = name AND tgenabled = 'A') LOOP
        IF NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = member AND tgname = name) THEN
            EXECUTE format(CASE WHEN for_rows
                THEN 'CREATE TRIGGER %I AFTER INSERT OR UPDATE OR DELETE ON %s FOR EACH ROW EXECUTE FUNCTION reclaim.gc_watch_%s()'
                ELSE 'CREATE TRIGGER %I BEFORE TRUNCATE ON %s EXECUTE FUNCTION reclaim.gc_watch_truncate(%s)' END,
                name, member, source.id);
        END IF;
        EXECUTE format('ALTER TABLE %s ENABLE ALWAYS TRIGGER %I', member, name);
    END LOOP;
END $$;

-- Catches up with DDL. An attached partition, a rewrite, or a load with the
-- trigger off may have brought in a deleted key.
CREATE OR REPLACE FUNCTION reclaim.gc_follow_ddl(source reclaim.gc_source) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    versions text[] := '{}';
    member record;
    deleted text;
    finding text;
BEGIN
    FOR member IN SELECT *, version = ANY (source.checked) AS was_checked FROM reclaim.gc_tables(source) ORDER BY tbl LOOP
        deleted := NULL;
        IF NOT member.was_checked AND source.on_deleted = 'refuse' AND NOT source.prefix THEN
            EXECUTE format('SELECT key FROM (%s) k JOIN reclaim.gc_fence USING (key)'
                           ' WHERE collection_id = $1 AND state = ''deleted'' LIMIT 1',
                           reclaim.gc_scan_sql(source, member.tbl, reclaim.gc_heartbeat_sql(source, true)))
            INTO deleted USING source.collection_id;
        END IF;
        IF deleted IS NULL THEN
            versions := versions || member.version;
        ELSE
            finding := format('DDL has brought rows into %s that name deleted objects, such as "%s"; '
                              'correct them, or accept them by calling reclaim.gc_track() again', member.tbl, deleted);
        END IF;
    END LOOP;
    UPDATE reclaim.gc_source SET checked = versions, dangling = finding
    WHERE id = source.id AND (checked, dangling) IS DISTINCT FROM (versions, finding);
    PERFORM reclaim.gc_add_triggers(source, false);
EXCEPTION WHEN lock_not_available THEN
    NULL; -- the next sync tries again
END $$;
