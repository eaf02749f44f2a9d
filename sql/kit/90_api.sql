---- What users call

CREATE OR REPLACE FUNCTION reclaim.gc_check_argument(is_valid boolean, complaint text) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    IF is_valid IS NOT TRUE THEN
        RAISE invalid_parameter_value USING MESSAGE = complaint;
    END IF;
END $$;

CREATE OR REPLACE FUNCTION reclaim.gc_create(collection text, store text = NULL) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM reclaim.gc_check_argument(octet_length(collection) BETWEEN 1 AND 63, 'a name must have between 1 and 63 bytes');
    IF store IS NOT NULL THEN
        RAISE feature_not_supported USING MESSAGE = 'a collection of the kit has no store',
            HINT = 'Leave it out, and give its location to "pg_reclaim serve".';
    END IF;
    INSERT INTO reclaim.gc_collection (name) VALUES (collection) ON CONFLICT DO NOTHING;
    IF NOT FOUND THEN
        RAISE duplicate_object USING MESSAGE = format('collection "%s" already exists', collection);
    END IF;
END $$;
COMMENT ON FUNCTION reclaim.gc_create IS 'declare a collection, whose objects go when nothing refers to them';

-- Reads a user's column or expression, with the names that callers_path finds.
-- As the expression of a generated column, in a table that is rolled back,
-- PostgreSQL checks that it is immutable, and prints it in full.
CREATE OR REPLACE FUNCTION reclaim.gc_parse_source(
    tbl regclass, source text, callers_path text, OUT expression text, OUT type oid, OUT columns text[])
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    typing text := format(E'SELECT pg_catalog.pg_typeof((%s\n)) FROM (SELECT) one LEFT JOIN reclaim.gc_scratch ON false', source);
    one_statement refcursor;
BEGIN
    SELECT quote_ident(attname), atttypid, ARRAY[attname::text] INTO expression, type, columns
    FROM pg_attribute WHERE attrelid = tbl AND attname::text = source AND attnum > 0;
    IF FOUND THEN
        RETURN;
    END IF;
    PERFORM reclaim.gc_check_argument(octet_length(source) BETWEEN 1 AND 4096, 'a source must have between 1 and 4096 bytes');

    EXECUTE format('CREATE TABLE reclaim.gc_scratch (LIKE %s)', tbl);
    PERFORM set_config('search_path', callers_path, true);
    OPEN one_statement FOR EXECUTE typing;
    FETCH one_statement INTO type;
    CLOSE one_statement;
    OPEN one_statement FOR EXECUTE pg_catalog.format(
        E'SELECT ARRAY[%s\n] FROM reclaim.gc_scratch', source); -- no stray parenthesis balances in both
    CLOSE one_statement;
    EXECUTE pg_catalog.format(E'ALTER TABLE reclaim.gc_scratch ADD reclaim_value %s GENERATED ALWAYS AS (%s\n) STORED',
                              type::pg_catalog.regtype, source);
    SET LOCAL search_path = pg_catalog, pg_temp;
    SELECT pg_get_expr(adbin, adrelid),
           ARRAY(SELECT attname FROM pg_depend JOIN pg_attribute ON attrelid = refobjid AND attnum = refobjsubid
                 WHERE classid = 'pg_attrdef'::regclass AND objid = d.oid AND attnum <> adnum ORDER BY attnum)
    INTO expression, columns FROM pg_attrdef d WHERE adrelid = to_regclass('reclaim.gc_scratch');
    RAISE SQLSTATE 'RC000';
EXCEPTION
    WHEN SQLSTATE 'RC000' THEN
        PERFORM reclaim.gc_check_argument(columns <> '{}', format('expression "%s" must read ordinary columns', source));
    WHEN invalid_cursor_definition THEN
        RAISE syntax_error USING MESSAGE = format('"%s" is not a column or a single expression', source);
    WHEN invalid_object_definition THEN
        RAISE invalid_object_definition USING MESSAGE = format('expression "%s" is not immutable', source),
            DETAIL = 'A row must give the same keys whenever it is read.';
END $$;

CREATE OR REPLACE FUNCTION reclaim.gc_check_table(tbl regclass) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    member pg_class;
BEGIN
    PERFORM reclaim.gc_check_argument(EXISTS (SELECT FROM pg_class WHERE oid = tbl), '"tbl" must be a table');
    FOR member IN SELECT c.* FROM reclaim.gc_tree(tbl) t JOIN pg_class c ON c.oid = t LOOP
        IF member.relkind NOT IN ('r', 'p') OR member.relpersistence = 't' OR member.relnamespace = 'reclaim'::regnamespace THEN
            RAISE wrong_object_type USING MESSAGE = format('%s is not an ordinary table', member.oid::regclass);
        ELSIF NOT pg_has_role(reclaim.gc_owner(), member.relowner, 'USAGE') THEN
            RAISE insufficient_privilege USING
                MESSAGE = format('%s, who installed the kit, does not own table %s', reclaim.gc_owner(), member.oid::regclass),
                HINT = format('GRANT %s TO %s', member.relowner::regrole, reclaim.gc_owner());
        END IF;
    END LOOP;
END $$;

-- Advises an index, if none serves a source's first table.
CREATE OR REPLACE FUNCTION reclaim.gc_advise_index(source reclaim.gc_source) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF NOT (SELECT reclaim.gc_prefers_index(source, tbl, 1) FROM reclaim.gc_tables(source) WHERE kind = 'r' LIMIT 1) THEN
        RAISE NOTICE 'no index serves % of %', source.expression, source.tbl USING
            DETAIL = 'Each batch of keys will read the whole table.',
            HINT = format('CREATE INDEX ON %s %s;', source.tbl, CASE
                WHEN source.urls IS NOT NULL OR source.type LIKE 'json%'
                    THEN format('USING gin (%s)', reclaim.gc_keys_sql(source, source.expression))
                WHEN source.type LIKE '%[]' THEN format('USING gin ((%s))', source.expression)
                ELSE format('((%s))', source.expression) END);
    END IF;
END $$;

CREATE OR REPLACE FUNCTION reclaim.gc_add_source(
    collection text, target regclass, source_text text, bases text[], is_prefix boolean, policy text, callers_path text)
RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    source reclaim.gc_source;
    parsed record;
    problem text;
BEGIN
    source.collection_id := reclaim.gc_collection_id(collection);
    source.on_deleted := coalesce(lower(trim(policy)), CASE WHEN bases IS NULL THEN 'refuse' ELSE 'allow' END);
    PERFORM reclaim.gc_check_argument(source.on_deleted IN ('refuse', 'allow'), '"on_deleted" must be ''refuse'' or ''allow''');
    PERFORM reclaim.gc_check_argument(is_prefix IS NOT NULL, '"prefix" must not be NULL');
    PERFORM reclaim.gc_check_argument(bases IS NULL OR cardinality(bases) BETWEEN 1 AND 64, '"urls" must have between 1 and 64 bases');
    PERFORM reclaim.gc_check_argument(reclaim.gc_url_base(base) IS NOT NULL,
        format('"%s" is not the start of a URL, such as "https://cdn.example/media/" or "/media/"', base)) FROM unnest(bases) base;
    PERFORM reclaim.gc_check_table(target);
    EXECUTE format('LOCK TABLE %s IN SHARE ROW EXCLUSIVE MODE', target);
    parsed := reclaim.gc_parse_source(target, source_text, callers_path);
    source.type := reclaim.gc_base_type(parsed.type);
    IF rtrim(source.type, '[]') NOT IN ('text', 'character varying', 'uuid', 'oid', 'smallint', 'integer', 'bigint', 'json', 'jsonb') THEN
        RAISE datatype_mismatch USING MESSAGE = format('type %s cannot give keys', parsed.type::regtype),
            HINT = 'Use text, varchar, uuid, oid, an integer type, json or jsonb, or an array of one. A cast will do.';
    END IF;

    -- Tracking a source again replaces it, and keeps its triggers.
    DELETE FROM reclaim.gc_source s
    WHERE collection_id = source.collection_id AND tbl = target AND expression = parsed.expression RETURNING id INTO source.id;
    INSERT INTO reclaim.gc_source VALUES (
        coalesce(source.id, nextval('reclaim.gc_source_id_seq')), source.collection_id, target, target::text,
        parsed.expression, source.type, parsed.columns,
        ARRAY(SELECT reclaim.gc_type_family(atttypid) FROM unnest(parsed.columns) WITH ORDINALITY c (name, n)
              JOIN pg_attribute ON attrelid = target AND attname = name ORDER BY n),
        bases, is_prefix, source.on_deleted)
    RETURNING * INTO source;

    PERFORM reclaim.gc_write_trigger_function(source);
    -- The owner needs this right to add partitions.
    EXECUTE format('GRANT EXECUTE ON FUNCTION reclaim.gc_watch_%s() TO %s', source.id,
                   (SELECT relowner::regrole FROM pg_class WHERE oid = target));
    PERFORM reclaim.gc_add_triggers(source, true), reclaim.gc_add_triggers(source, false);
    UPDATE reclaim.gc_source SET checked = ARRAY(SELECT version FROM reclaim.gc_tables(source) ORDER BY tbl) WHERE id = source.id;

    problem := reclaim.gc_source_problem(source);
    IF problem IS NOT NULL THEN
        RAISE insufficient_privilege USING MESSAGE = problem;
    END IF;
    PERFORM reclaim.gc_advise_index(source);
END $$;

CREATE OR REPLACE FUNCTION reclaim.gc_track(
    collection text, tbl regclass, source text, urls text[] = NULL, prefix boolean = false, on_deleted text = NULL)
RETURNS void LANGUAGE sql
RETURN reclaim.gc_add_source(collection, tbl, source, urls, prefix, on_deleted, current_setting('search_path'));
COMMENT ON FUNCTION reclaim.gc_track IS 'declare a column or an expression that names objects';

CREATE OR REPLACE FUNCTION reclaim.gc_remove_source(source_id int) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET client_min_messages = warning AS $$
DECLARE
    name text := format('reclaim_gc_%s_truncate', source_id);
    member regclass;
BEGIN
    EXECUTE format('DROP FUNCTION IF EXISTS reclaim.gc_watch_%s() CASCADE', source_id);
    FOR member IN SELECT tgrelid FROM pg_trigger WHERE tgname = name LOOP
        EXECUTE format('DROP TRIGGER %I ON %s', name, member);
    END LOOP;
    DELETE FROM reclaim.gc_source WHERE id = source_id;
END $$;

-- A name stands first for the dropped table that had it, and then for the table that has it.
CREATE OR REPLACE FUNCTION reclaim.gc_untrack(collection text, tbl text, source text = NULL) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    wanted int := reclaim.gc_collection_id(collection);
    ids int[] := ARRAY(
        SELECT id FROM reclaim.gc_source s,
             LATERAL (SELECT NOT EXISTS (SELECT FROM pg_catalog.pg_class WHERE oid = s.tbl)) d (is_dropped),
             pg_catalog.parse_ident(gc_untrack.tbl) given, pg_catalog.parse_ident(table_name) former
        WHERE collection_id = wanted AND (source IS NULL OR expression IN (source, pg_catalog.quote_ident(source)))
          AND CASE WHEN is_dropped THEN given IN (former, former[2:]) ELSE s.tbl = pg_catalog.to_regclass(gc_untrack.tbl) END
        ORDER BY is_dropped DESC FETCH FIRST ROW WITH TIES);
BEGIN
    IF ids = '{}' THEN
        RAISE undefined_object USING
            MESSAGE = pg_catalog.format('collection "%s" does not track %s', collection, pg_catalog.concat_ws(' of ', source, tbl)),
            HINT = 'Give the table and the source as the view reclaim.tracked shows them.';
    END IF;
    PERFORM reclaim.gc_remove_source(id) FROM pg_catalog.unnest(ids) id;
END $$;
COMMENT ON FUNCTION reclaim.gc_untrack IS 'stop tracking a source, or all of a table''s; condemns nothing';

CREATE OR REPLACE FUNCTION reclaim.gc_expect(collection text, keys text[], ttl interval = '1 day') RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    id int := reclaim.gc_collection_id(collection);
BEGIN
    PERFORM reclaim.gc_check_argument(ttl >= '0', '"ttl" must not be NULL or negative');
    PERFORM reclaim.gc_check_argument(
        keys IS NOT NULL AND NOT EXISTS (SELECT FROM unnest(keys) k WHERE reclaim.gc_is_key(k, false) IS NOT TRUE),
        'a key must have between 1 and 1024 bytes, and not end in a slash');
    INSERT INTO reclaim.gc_hold SELECT id, k, now(), clock_timestamp() + ttl FROM unnest(keys) k;
    PERFORM reclaim.gc_gain(id, k, 'reuse') FROM unnest(keys) k;
END $$;
COMMENT ON FUNCTION reclaim.gc_expect IS 'announce uploads, which go unless something refers to them in time';

CREATE OR REPLACE FUNCTION reclaim.gc_ignore(collection text, tbl regclass, col text = NULL) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM pg_class WHERE oid = tbl AND relkind IN ('r', 'p', 'f') AND relpersistence <> 't') THEN
        RAISE wrong_object_type USING MESSAGE = format('cannot ignore %s', tbl),
            DETAIL = 'Only tables that are not temporary are searched.';
    ELSIF col IS NOT NULL AND NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = tbl AND attname = col AND attnum > 0) THEN
        RAISE undefined_column USING MESSAGE = format('table %s has no column "%s"', tbl, col),
            HINT = 'Give its name as it is, with no quotes around it.';
    END IF;
    INSERT INTO reclaim.gc_ignore VALUES (reclaim.gc_collection_id(collection), tbl, col) ON CONFLICT DO NOTHING;
END $$;
COMMENT ON FUNCTION reclaim.gc_ignore IS 'do not search a table or a column for mentions';

CREATE OR REPLACE FUNCTION reclaim.gc_unignore(collection text, tbl regclass, col text = NULL) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    DELETE FROM reclaim.gc_ignore i
    WHERE collection_id = reclaim.gc_collection_id(collection) AND i.tbl = gc_unignore.tbl
      AND (gc_unignore.col IS NULL OR i.col = gc_unignore.col);
    IF NOT FOUND THEN
        RAISE undefined_object USING MESSAGE = format('collection "%s" was not told to ignore that', collection),
            HINT = 'The view reclaim.ignored lists what is ignored.';
    END IF;
END $$;
COMMENT ON FUNCTION reclaim.gc_unignore IS 'search a table or a column for mentions again';

CREATE OR REPLACE FUNCTION reclaim.gc_node_leave(collection text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    id int := reclaim.gc_collection_id(collection);
BEGIN
    IF NOT EXISTS (SELECT FROM reclaim.gc_member WHERE collection_id = id) THEN
        PERFORM reclaim.gc_refuse(format('collection "%s" has no coordinator', collection));
    END IF;
    PERFORM reclaim.gc_forget_coordinator(id);
END $$;
COMMENT ON FUNCTION reclaim.gc_node_leave IS 'stop answering the coordinator';

CREATE OR REPLACE FUNCTION reclaim.gc_forget(collection text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    wanted int := reclaim.gc_collection_id(collection);
BEGIN
    PERFORM reclaim.gc_remove_source(id) FROM reclaim.gc_source WHERE collection_id = wanted;
    PERFORM reclaim.gc_forget_coordinator(wanted);
    DELETE FROM reclaim.gc_queue WHERE collection_id = wanted;
    DELETE FROM reclaim.gc_fence WHERE collection_id = wanted;
    DELETE FROM reclaim.gc_ignore WHERE collection_id = wanted;
    DELETE FROM reclaim.gc_hold WHERE collection_id = wanted;
    DELETE FROM reclaim.gc_collection WHERE id = wanted;
END $$;
COMMENT ON FUNCTION reclaim.gc_forget IS 'drop a collection and its triggers; deletes no object';

-- What only the extension has
DECLARE
    signature text;
BEGIN
    FOREACH signature IN ARRAY ARRAY[
        'gc_alias(collection text, alias text, key text)',
        'gc_keep(collection text, patterns text[])',
        'gc_link(collection text, from_key text, to_keys text[])',
        'gc_session_open(collection text, ttl interval = NULL)',
        'gc_track_matching(collection text, pattern text, source text, urls text[] = NULL, prefix boolean = NULL, on_deleted text = NULL)']
    LOOP
        EXECUTE format($code$
            CREATE OR REPLACE FUNCTION reclaim.%s RETURNS void LANGUAGE plpgsql AS $$
            BEGIN
                RAISE feature_not_supported USING MESSAGE = 'the SQL kit has no %s()',
                    HINT = 'Track each table with reclaim.gc_track(). Call the others on the side server: psql -h FOLDER -U postgres.';
            END $$ $code$, signature, split_part(signature, '(', 1));
    END LOOP;
END;

CREATE OR REPLACE VIEW reclaim.collections AS
SELECT c.name AS collection,
       (SELECT count(*) FROM reclaim.gc_queue WHERE collection_id = c.id AND key > '') AS queued,
       m.synced_at,
       coalesce(reclaim.gc_collection_problem(c.id),
                (SELECT min(dangling) FROM reclaim.gc_source WHERE collection_id = c.id),
                CASE WHEN m.released IS NOT FALSE THEN 'it has no coordinator; run "pg_reclaim serve"'
                     WHEN m.site <> reclaim.gc_site() THEN 'this database is a restored copy of the node' END) AS problem
FROM reclaim.gc_collection c
LEFT JOIN reclaim.gc_member m ON m.collection_id = c.id;
COMMENT ON VIEW reclaim.collections IS 'each collection''s backlog, and when its coordinator last fetched news';

CREATE OR REPLACE VIEW reclaim.tracked AS
SELECT c.name AS collection,
       CASE WHEN EXISTS (SELECT FROM pg_class WHERE oid = s.tbl) THEN s.tbl END AS tbl, s.expression AS source,
       coalesce(reclaim.gc_source_problem(s), s.dangling) AS problem, s.urls, s.prefix, s.on_deleted
FROM reclaim.gc_collection c
JOIN reclaim.gc_source s ON s.collection_id = c.id;
COMMENT ON VIEW reclaim.tracked IS 'the columns and expressions that name objects';

-- The coordinator reads this view.
CREATE OR REPLACE VIEW reclaim.ignored AS
SELECT c.name AS collection, i.tbl, i.col, i.reason
FROM reclaim.gc_collection c
JOIN (SELECT collection_id, tbl, col, 'gc_ignore' FROM reclaim.gc_ignore
      UNION
      SELECT collection_id, tbl, unnest(columns), 'a tracked CASE reads it' FROM reclaim.gc_source
      WHERE regexp_replace(expression, $$'[^']*'|"[^"]*"$$, '', 'g') ~ '[[:<:]]CASE[[:>:]]')
     i (collection_id, tbl, col, reason) ON i.collection_id = c.id
WHERE EXISTS (SELECT FROM pg_class WHERE oid = i.tbl);
COMMENT ON VIEW reclaim.ignored IS 'the tables and columns that are not searched for mentions';
