-- A plausible call of every function in the catalog, on what whole.sql makes.
-- Arguments are derived from their names and types, so a new function is
-- covered as it is.  A row in test.usual takes its calls further.
\ir whole_try.sql
ALTER DEFAULT PRIVILEGES IN SCHEMA test GRANT SELECT ON TABLES TO PUBLIC;

CREATE TABLE test.function AS
SELECT p.oid, p.proname::text AS name, p.pronamespace::regnamespace AS schema,
       p.prokind = 'p' AS is_procedure
FROM pg_proc p
JOIN pg_depend d ON (d.classid, d.objid, d.deptype) = ('pg_proc'::regclass, p.oid, 'e')
JOIN pg_extension e ON e.oid = d.refobjid AND e.extname = 'pg_reclaim'
WHERE 'internal'::regtype <> ALL (p.proargtypes); -- SQL cannot call these

CREATE TABLE test.argument AS
SELECT f.oid AS function, a.place, coalesce(p.proargnames[a.place], '') AS name,
       a.type::regtype, a.place > p.pronargs - p.pronargdefaults AS has_default
FROM test.function f JOIN pg_proc p USING (oid),
unnest(p.proargtypes::oid[]) WITH ORDINALITY a (type, place);

SELECT reclaim_store_create('empty', 'external', owner => 'regress_owner');

-- What an argument of this name can refer to, and in which dataset
CREATE TABLE test.target (argument, value, dataset) AS
SELECT a, v, NULL FROM reclaim.store,
LATERAL (VALUES ('store', name), ('name', name), ('store_id', id::text)) t (a, v)
UNION ALL SELECT a, v, name FROM reclaim.dataset,
LATERAL (VALUES (kind, name), ('dataset', name), ('name', name),
                (kind || '_id', id::text), ('dataset_id', id::text)) t (a, v)
UNION ALL SELECT 'ledger', ledger::text, topic FROM reclaim.ledgers WHERE ledger IN (2, 3, 6, 7)
UNION ALL SELECT 'merge', merge::text, keyspace FROM reclaim.merges
UNION ALL SELECT 'session', session::text, collection FROM reclaim.sessions
UNION ALL SELECT 'claim', claim::text, 'remote' FROM reclaim.claims
UNION ALL SELECT 'source_id', id::text, NULL FROM reclaim.gc_source;

-- The other arguments.  The first row whose patterns match decides.
CREATE TABLE test.usual (place serial, function text, argument text, value text);
INSERT INTO test.usual (function, argument, value) VALUES
    ('store_create', 'store', 'new'),
    ('', 'kind', 'external'), ('', 'location', NULL),
    ('alter', 'setting', 'grace'), ('alter', 'value', '1 hour'),
    ('pin$|explain', 'key', 'journal/pinned'), ('unpin', 'name', 'manual'),
    ('confirm', 'keys', '{claimed}'),
    ('journal_(add|append)', 'record_ids?', '{10}'), ('journal', 'record_id', '4'),
    ('journal_append', 'ops', '{add}'), ('journal_append', 'bytes', '{10}'),
    ('journal_compacted', 'inputs', '{journal/later}'),
    ('flush_(complete|abort)', 'region', 'flushing'), ('region_create|region_close', 'region', 'new'),
    ('', 'region|region_a|first_region', 'a'), ('', 'region_b|last_region', 'b'),
    ('', 'regions', '{a}'), ('', 'family', 'cf'), ('', 'families', '{cf}'),
    ('many', 'seqs', '{10}'), ('start_at', 'seqs', '{"cf": 10}'), ('', 'seqs', '{"a": 10}'),
    ('', 'holder', 'standby'),
    ('', 'ensemble', '{bookie}'), ('', '.*_quorum', '1'), ('', 'old_bookie', 'bookie'),
    ('ledger_create', 'key', 'new'), ('', 'ledgers', '{"6": 10}'),
    ('bookie_compacted', 'inputs', '{bookie/kept}'),
    ('cursor_create', 'cursor', 'new'), ('', 'cursor', 'reader'), ('', 'ledger', '2'),
    ('', 'entry|last_entry|first_entry', '9'), ('', 'id', '15'),
    ('set_owner', 'owner', 'regress_owner'), ('', 'sequence', 'app.event_id_seq'),
    ('ignore', 'tbl', 'site.audit'), ('matching', 'pattern', 'site.post%'), ('matching', 'source', 'body'),
    ('', 'tbl', 'app.photo'), ('untrack', 'source', 'file'), ('', 'source', 'lower(file)'),
    ('', 'alias', 'logo'), ('^gc', 'key|from_key', 'kept'), ('', 'to_keys', '{linked}'),
    ('', 'start_key', 'x'), ('', 'end_key', 'y'), ('region_compacted', 'inputs', '{region/a}');

-- An argument as SQL, or NULL to leave it at its default
CREATE FUNCTION test.usual(function text, a test.argument) RETURNS text
LANGUAGE sql AS $$
    SELECT coalesce(
        (SELECT quote_nullable(CASE WHEN a.type::text LIKE '%[]' THEN value
                                    ELSE regexp_replace(value, '^{(\d+)}$', '\1') END)
         FROM test.usual u WHERE $1 ~ u.function AND a.name ~ ('^(' || u.argument || ')$')
         ORDER BY place LIMIT 1),
        CASE WHEN a.has_default THEN NULL
             WHEN a.type = 'record'::regtype THEN 'ROW(1)'
             WHEN a.type::text IN ('text', 'name', 'bytea') THEN '''new'''
             WHEN a.type::text IN ('text[]') THEN '''{new}'''
             WHEN a.type::text IN ('integer', 'bigint', 'interval') THEN '''10'''
             WHEN a.type::text IN ('integer[]', 'bigint[]') THEN '''{10}'''
             WHEN a.type::text = 'pg_lsn' THEN '''0/1000000'''
             WHEN a.type::text = 'jsonb' THEN '''{}'''
             WHEN a.type::text = 'boolean' THEN 'false'
             ELSE 'NULL' END)
$$;

-- A function is aimed at each thing that its first such argument can refer to.
-- The name that a *_create() function makes refers to nothing yet.
CREATE TABLE test.aim AS
SELECT f.oid AS function, a.place, t.value AS target, t.dataset
FROM test.function f
LEFT JOIN LATERAL (
    SELECT * FROM test.argument a
    WHERE function = f.oid AND name IN (SELECT argument FROM test.target)
      AND NOT (f.name ~ '_create$' AND place = 1 AND EXISTS (
          SELECT FROM test.argument WHERE function = f.oid AND place = 2
                                      AND name IN ('store', 'kind')))
    ORDER BY place LIMIT 1) a ON true
LEFT JOIN test.target t ON t.argument = a.name;

-- The statement, with the argument at "odd_place" replaced by the SQL "odd"
CREATE FUNCTION test.statement(aim test.aim, odd_place bigint = NULL, odd text = NULL)
RETURNS text LANGUAGE sql AS $$
    SELECT format('%s %s.%I(%s)', CASE WHEN is_procedure THEN 'CALL' ELSE 'SELECT' END,
                  schema, f.name,
                  (SELECT string_agg(CASE WHEN a.name = '' THEN value
                                          ELSE format('%I => (%s)::%s', a.name, value, a.type) END,
                                     ', ' ORDER BY a.place)
                   FROM test.argument a, LATERAL (SELECT CASE a.place
                       WHEN odd_place THEN odd
                       WHEN aim.place THEN quote_literal(aim.target)
                       ELSE test.usual(f.name, a) END) v (value)
                   WHERE a.function = f.oid AND value IS NOT NULL))
    FROM test.function f WHERE f.oid = aim.function
$$;
