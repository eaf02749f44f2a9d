---- The keys that a value gives

-- Every string and number in it, at any depth
CREATE OR REPLACE FUNCTION reclaim.gc_json_keys(document jsonb) RETURNS text[]
LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
RETURN ARRAY(SELECT CASE jsonb_typeof(v) WHEN 'number' THEN trim_scale(v::numeric)::text ELSE v #>> '{}' END
             FROM jsonb_path_query(document, 'strict $.**') v
             WHERE jsonb_typeof(v) IN ('string', 'number'));

CREATE OR REPLACE FUNCTION reclaim.gc_json_keys_of_all(documents jsonb[]) RETURNS text[]
LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
RETURN reclaim.gc_json_keys(to_jsonb(documents));

-- 'a/b/c' is in 'a/' and 'a/b/'.
CREATE OR REPLACE FUNCTION reclaim.gc_folders(key text) RETURNS SETOF text
LANGUAGE sql IMMUTABLE PARALLEL SAFE ROWS 2 AS $$
    SELECT array_to_string(parts[:n], '/') || '/'
    FROM string_to_array(key, '/') parts, generate_series(1, cardinality(parts) - 1) n
$$;

-- Only a source of prefixes may give a value that ends in a slash: the
-- coordinator takes its loss for that of all under it.
CREATE OR REPLACE FUNCTION reclaim.gc_is_key(value text, prefix boolean) RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN octet_length(value) BETWEEN 1 AND 1024 AND (right(value, 1) = '/') = prefix;

-- The name of a type, with each domain replaced by what it is over
CREATE OR REPLACE FUNCTION reclaim.gc_base_type(type oid) RETURNS text LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT CASE WHEN typtype = 'd' THEN reclaim.gc_base_type(typbasetype)
                        WHEN typcategory = 'A' THEN reclaim.gc_base_type(typelem) || '[]'
                        ELSE format_type(oid, NULL) END
            FROM pg_type WHERE oid = type);
END $$;

-- A column gives the same keys after a change of type within its family.
CREATE OR REPLACE FUNCTION reclaim.gc_type_family(type oid) RETURNS text LANGUAGE sql STABLE
RETURN regexp_replace(replace(reclaim.gc_base_type(type), 'character varying', 'text'),
                      '^(smallint|integer)', 'bigint');

-- SQL for the keys in a source's value, as text[]. It is the same under any search_path.
CREATE OR REPLACE FUNCTION reclaim.gc_keys_sql(source reclaim.gc_source, value text) RETURNS text
LANGUAGE plpgsql STABLE AS $$
DECLARE
    texts text := format(CASE
        WHEN source.type LIKE 'json%[]' THEN 'reclaim.gc_json_keys_of_all((%s)::pg_catalog.jsonb[])'
        WHEN source.type LIKE 'json%' THEN 'reclaim.gc_json_keys((%s)::pg_catalog.jsonb)'
        WHEN source.type LIKE '%[]' THEN '(%s)::pg_catalog.text[]'
        ELSE 'ARRAY[(%s)::pg_catalog.text]' END, value);
BEGIN
    RETURN CASE
        WHEN source.urls IS NULL THEN texts
        WHEN source.type ~ '^json|]$' THEN format('reclaim.gc_url_keys_of_all(%s, %L)', texts, source.urls)
        ELSE format('reclaim.url_keys((%s)::pg_catalog.text, %L)', value, source.urls) END;
END $$;

-- SQL for a condition that an index may serve, and that holds in each row that gives the key "reclaim_key"
CREATE OR REPLACE FUNCTION reclaim.gc_match_sql(source reclaim.gc_source) RETURNS text
LANGUAGE plpgsql STABLE AS $$
DECLARE
    element text := rtrim(source.type, '[]');
    largest bigint := CASE element WHEN 'smallint' THEN 32767 WHEN 'integer' THEN 2147483647
                          WHEN 'oid' THEN 4294967295 WHEN 'bigint' THEN 9223372036854775807 END;
    value text := CASE
        WHEN element = 'uuid' THEN
            'CASE WHEN reclaim_key ~ ''^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$'' THEN reclaim_key::uuid END'
        WHEN largest IS NOT NULL THEN
            format('CASE WHEN reclaim_key !~ ''^-?[0-9]{1,19}$'' THEN NULL'
                   ' WHEN reclaim_key::numeric BETWEEN %s AND %s THEN reclaim_key::%s END',
                   CASE element WHEN 'oid' THEN 1 ELSE -largest - 1 END, largest, element)
        ELSE 'reclaim_key::' || element END;
BEGIN
    RETURN CASE
        WHEN source.urls IS NOT NULL OR element LIKE 'json%' THEN
            format('%s @> ARRAY[reclaim_key]', reclaim.gc_keys_sql(source, source.expression))
        WHEN element <> source.type THEN format('(%s)::%s @> ARRAY[%s]', source.expression, source.type, value)
        ELSE format('(%s) = %s', source.expression, value) END;
END $$;
