-- What holds for every table and view above.
DO $$
DECLARE
    each record;
    grantee text;
    dumped_before CONSTANT oid[] :=
        (SELECT coalesce(extconfig, '{}') FROM pg_extension WHERE extname = 'pg_reclaim');
    -- Whoever could dump an earlier version can dump this one.
    dumpers CONSTANT text := (
        SELECT string_agg(DISTINCT name, ', ') FROM (
            SELECT 'pg_database_owner'
            UNION ALL
            SELECT a.grantee::regrole::text FROM pg_class c, aclexplode(c.relacl) a
            WHERE c.oid = 'reclaim.store'::regclass AND c.oid = ANY (dumped_before)
              AND a.privilege_type = 'SELECT' AND a.grantee NOT IN (0, c.relowner)) r (name));
BEGIN
    FOR each IN
        SELECT c.oid::regclass AS name, c.relkind, c.relacl,
               'security_barrier=true' = ANY (c.reloptions) AS is_public,
               EXISTS (SELECT FROM pg_index
                       WHERE indrelid = c.oid AND indisprimary) AS has_key,
               -- The last two hold other roles' passwords and rows.
               c.relkind <> 'v' AND c.relname NOT IN
                   ('installation', 'ledger', 'rewrite_change') AS is_dumped,
               to_regproc(format('reclaim.%I', c.relname || '_rows')) AS rows_function
        FROM pg_class c
        WHERE c.relnamespace = 'reclaim'::regnamespace
          AND c.relkind IN ('r', 'S', 'v')
    LOOP
        -- Default privileges must not open our tables to anyone. What users
        -- granted on the tables of an earlier version stays.
        FOR grantee IN
            SELECT DISTINCT CASE a.grantee WHEN 0 THEN 'PUBLIC'
                            ELSE a.grantee::regrole::text END
            FROM aclexplode(each.relacl) a
            WHERE a.grantee <> a.grantor AND each.name <> ALL (dumped_before)
              AND (dumped_before = '{}' OR each.is_dumped OR each.relkind = 'v')
        LOOP
            EXECUTE format('REVOKE ALL ON %s FROM %s', each.name, grantee);
        END LOOP;

        IF each.is_public THEN
            EXECUTE format('GRANT SELECT ON %s TO PUBLIC', each.name);
        END IF;

        -- pg_dump appends the condition to its SELECT. So a table that has a
        -- function TABLE_rows() is dumped with that function's rows instead.
        IF each.is_dumped THEN
            PERFORM pg_extension_config_dump(each.name, coalesce(
                'WHERE false UNION ALL SELECT * FROM ' || each.rows_function || '()', ''));
        END IF;
        IF each.is_dumped AND each.name <> ALL (dumped_before) THEN
            EXECUTE format('GRANT SELECT ON %s TO %s', each.name, dumpers);
        ELSIF each.is_dumped THEN
            EXECUTE format('GRANT SELECT ON %s TO pg_database_owner', each.name);
        END IF;

        -- Or a publication FOR ALL TABLES would make our deletes fail.
        IF each.relkind = 'r' AND NOT each.has_key THEN
            EXECUTE format('ALTER TABLE %s REPLICA IDENTITY FULL', each.name);
        END IF;
    END LOOP;
END
$$;

-- A GRANT here makes all of a table's privileges count as the extension's own.
-- Dumps would then omit users' grants, and fail to restore once their role is gone.
UPDATE pg_init_privs p
SET initprivs = ARRAY(SELECT item FROM unnest(initprivs) item
                      WHERE EXISTS (SELECT FROM aclexplode(ARRAY[item]) WHERE grantee IN
                                    (0, c.relowner, 'pg_database_owner'::regrole)))
FROM pg_class c
WHERE (p.classoid, p.objoid) = (c.tableoid, c.oid) AND c.relnamespace = 'reclaim'::regnamespace;
