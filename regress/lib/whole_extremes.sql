-- The oddest values of each type, as SQL, for whole_calls.sql's statements
CREATE TABLE test.extreme (type text, value text);
INSERT INTO test.extreme
SELECT type, quote_literal(value)
FROM (VALUES
    ('integer', '{-2147483648,-1,0,2147483647}'::text[]),
    ('bigint', '{-9223372036854775808,-1,0,9223372036854775806,9223372036854775807}'),
    ('double precision', '{NaN,Infinity,-1,0}'),
    ('boolean', '{t,f}'),
    ('text', ARRAY['', '../x', E'\'"\\%s%n$1;--\n', 'a.b.c.d']),
    ('name', ARRAY['', E'\'"\\%s%n$1;--\n']),
    ('bytea', ARRAY['', '\x00', '\xff']),
    ('interval', ARRAY['0', '-1 us', '1 us', '178000000 years', '-178000000 years', '290000 years',
                       '9223372036854775807 us', '1 mon -30 days']
                 || CASE WHEN current_setting('server_version_num')::int >= 170000
                         THEN '{infinity,-infinity}'::text[] END),
    ('timestamp with time zone', ARRAY['infinity', '-infinity', '4713-01-01 BC', '294276-12-30']),
    ('pg_lsn', '{0/0,FFFFFFFF/FFFFFFFF}'),
    ('regclass', '{0,4294967295,pg_authid,pg_roles,reclaim.object,app.photo_pkey,app.event_id_seq}'),
    ('regrole', '{0,4294967295}'),
    ('regprocedure', '{0,4294967295,now()}'),
    ('jsonb', ARRAY['null', '1', '[]', '[{}]', '{}', '{"": 1}'])) t (type, list), unnest(list) value
UNION ALL VALUES
    ('text', $$repeat('é', 100000)$$),
    -- As long as a key may be, and hard to compress
    ('text', $$(SELECT string_agg(left(md5(n::text), 31), '/') FROM generate_series(1, 32) n)$$),
    ('bytea', $$(SELECT string_agg(sha256(n::text::bytea), '') FROM generate_series(1, 400) n)$$)
UNION ALL
SELECT 'jsonb', quote_literal(format('{"%s": %s}', key, value))
FROM unnest('{a,cf,6,journal/later,max_deletes_per_day}'::text[]) key,
     unnest('{null,-1,0.5,9223372036854775807,1e1000,[]}'::text[]) value;

INSERT INTO test.extreme
SELECT type || '[]', format('ARRAY[%s]', value) FROM test.extreme
UNION ALL
SELECT DISTINCT type::text, value FROM test.argument, unnest(ARRAY[
    $$'{}'$$, $$'{NULL}'$$, $$'{{1,2},{3,4}}'$$, $$'[2147483646:2147483646]={1}'$$,
    $$array_fill(1, '{3000}')$$]) value
WHERE type::text LIKE '%[]'
UNION ALL
SELECT DISTINCT type::text, 'NULL' FROM test.argument;

-- What must still work once a statement has changed a dataset
CREATE FUNCTION test.aftermath(aim test.aim) RETURNS text LANGUAGE sql AS $$
    SELECT coalesce(string_agg(format('SELECT count(t::text) FROM %s t;', source), ''), '')
    FROM reclaim.datasets d, LATERAL (
        SELECT format('reclaim.%I', viewname) FROM pg_views
        WHERE schemaname = 'reclaim' AND has_table_privilege('public', 'reclaim.' || viewname, 'SELECT')
          AND viewname IN (SELECT table_name FROM information_schema.columns
                           WHERE table_schema = 'reclaim' AND column_name = d.kind)
        UNION ALL SELECT format('reclaim_map(%L)', d.dataset)
        UNION ALL SELECT format('%s_reclaim(%L)', CASE d.kind WHEN 'collection' THEN 'gc'
                                WHEN 'keyspace' THEN 'region' ELSE d.kind END, d.dataset)) s (source)
    WHERE d.dataset = aim.dataset
$$;

-- The hint for an unknown setting lists the known ones.
CREATE FUNCTION test.settings(name text) RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    hint text;
BEGIN
    PERFORM reclaim_alter(name, 'unknown', NULL);
EXCEPTION WHEN invalid_parameter_value THEN
    GET STACKED DIAGNOSTICS hint = PG_EXCEPTION_HINT;
    RETURN QUERY SELECT string_to_table(substring(hint FROM ': (.*)\.$'), ', ');
END $$;
