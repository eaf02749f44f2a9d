---- Looking for references
--
-- Each table is read in a snapshot of its own. That misses nothing that counts:
-- a fenced key that moves to another table is queued.

-- Called while a table is read. Every 20 ms it tells the coordinator that we
-- are alive, and gives way to whoever waits for our locks.
CREATE OR REPLACE FUNCTION reclaim.gc_heartbeat(yields boolean) RETURNS boolean LANGUAGE plpgsql COST 1 AS $$
DECLARE
    beat text := floor(date_part('epoch', clock_timestamp()) * 50)::bigint;
BEGIN
    IF beat = current_setting('pg_reclaim_kit.beat', true) THEN
        RETURN true;
    END IF;
    beat := set_config('pg_reclaim_kit.beat', beat, true);
    RAISE INFO 'still looking';
    IF yields AND EXISTS (SELECT FROM pg_locks WHERE NOT granted AND locktype = 'relation'
                          AND pg_backend_pid() = ANY (pg_blocking_pids(pid))) THEN
        RAISE lock_not_available USING MESSAGE = 'another session waits for the table';
    END IF;
    RETURN true;
END $$;

-- Where a row is quickly read, a sample of the rows is enough.
CREATE OR REPLACE FUNCTION reclaim.gc_heartbeat_sql(source reclaim.gc_source, yields boolean) RETURNS text
LANGUAGE sql STABLE
RETURN format('(random() > %s OR reclaim.gc_heartbeat(%L))',
              CASE WHEN source.urls IS NULL AND source.expression = quote_ident(source.columns[1])
                        AND source.type !~ '^json|]$' THEN 0.01 ELSE 1 END, yields);

-- SQL for the values that the rows of one table give, in a column "key"
CREATE OR REPLACE FUNCTION reclaim.gc_scan_sql(source reclaim.gc_source, member regclass, condition text)
RETURNS text LANGUAGE sql STABLE
RETURN format('SELECT unnest(%s) COLLATE "C" AS key FROM ONLY %s WHERE %s',
              reclaim.gc_keys_sql(source, source.expression), member, condition);

-- SQL that counts the references to each key in $1, up to $2, by one probe for each
CREATE OR REPLACE FUNCTION reclaim.gc_probe_sql(source reclaim.gc_source, member regclass, yields boolean)
RETURNS text LANGUAGE sql STABLE
RETURN format('SELECT reclaim_key, count(*) FROM unnest($1) reclaim_key,'
              ' LATERAL (SELECT FROM (%s) k WHERE key = reclaim_key LIMIT $2) found'
              ' WHERE reclaim.gc_heartbeat(%L) OR reclaim_key IS NULL GROUP BY 1',
              reclaim.gc_scan_sql(source, member, reclaim.gc_match_sql(source)), yields);

-- Is there an index, and is probing it cheaper than reading the table?
CREATE OR REPLACE FUNCTION reclaim.gc_prefers_index(source reclaim.gc_source, member regclass, keys int)
RETURNS boolean LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
    plan json;
BEGIN
    EXECUTE 'EXPLAIN (FORMAT JSON) ' || reclaim.gc_probe_sql(source, member, false)
    INTO plan USING '{a,b}'::text[], 1::bigint;
    RETURN plan::text ~ '"Index Cond": [^\n]*reclaim_key' AND
           (plan #>> '{0,Plan,Total Cost}')::float8 / 2 <= 100 + pg_relation_size(member) / 100.0 / keys;
END $$;

-- How often one table names each of the keys. Rolling back frees its lock.
CREATE OR REPLACE FUNCTION reclaim.gc_find_in_table(
    source reclaim.gc_source, member regclass, keys text[], counts_all boolean, yields boolean)
RETURNS TABLE (key text, count bigint) LANGUAGE plpgsql AS $$
BEGIN
    IF reclaim.gc_prefers_index(source, member, cardinality(keys)) THEN
        SET LOCAL enable_seqscan = off;
        RETURN QUERY EXECUTE reclaim.gc_probe_sql(source, member, yields)
        USING keys, CASE WHEN NOT counts_all THEN 1::bigint END;
    ELSE
        RETURN QUERY EXECUTE format('SELECT key, count(*) FROM (%s) k WHERE key = ANY ($1) GROUP BY 1',
                                    reclaim.gc_scan_sql(source, member, reclaim.gc_heartbeat_sql(source, yields)))
        USING keys;
    END IF;
    RAISE SQLSTATE 'RC000';
EXCEPTION
    WHEN SQLSTATE 'RC000' THEN NULL;
    WHEN OTHERS THEN
        RAISE USING ERRCODE = SQLSTATE, MESSAGE = format('cannot read %s from %s: %s', source.expression, member, SQLERRM);
END $$;

-- How often a source names each of the keys, or a folder that it is in
CREATE OR REPLACE FUNCTION reclaim.gc_find_in_source(
    source reclaim.gc_source, keys text[], counts_all boolean, yields boolean)
RETURNS TABLE (key text, count bigint) LANGUAGE sql AS $$
    WITH wanted AS (SELECT k AS key, k AS value FROM unnest(keys) k WHERE NOT source.prefix
                    UNION ALL SELECT k, f FROM unnest(keys) k, reclaim.gc_folders(k) f WHERE source.prefix),
    found AS MATERIALIZED (
        SELECT f.* FROM (SELECT array_agg(DISTINCT value) AS list FROM wanted HAVING count(*) > 0) w,
             reclaim.gc_tables(source) t, reclaim.gc_find_in_table(source, t.tbl, w.list, counts_all, yields) f
        WHERE t.kind = 'r')
    SELECT wanted.key, sum(found.count)::bigint FROM found JOIN wanted ON wanted.value = found.key GROUP BY 1
$$;

-- The rows and announced uploads that name the keys
CREATE OR REPLACE FUNCTION reclaim.gc_find(
    collection int, keys text[], counts_all boolean, yields boolean, ignores_expired boolean)
RETURNS TABLE (key text, kind text, holder text, detail text, count bigint, since bigint) LANGUAGE sql AS $$
    SELECT f.key, 'row', s.tbl::text, s.expression, f.count, 0
    FROM (SELECT s FROM reclaim.gc_source s WHERE collection_id = collection OFFSET 0) one (source),
         LATERAL (SELECT (source).*) s, reclaim.gc_find_in_source(source, keys, counts_all, yields) f
    UNION ALL
    SELECT h.key, 'session', 'upload', format('expected until %s', max(expires_at)), 1,
           (extract(epoch FROM min(h.since) - '2000-01-01 00:00+00') * 1e6)::bigint
    FROM reclaim.gc_hold h
    WHERE collection_id = collection AND h.key = ANY (keys) AND NOT (ignores_expired AND expires_at <= now())
    GROUP BY 1
$$;
