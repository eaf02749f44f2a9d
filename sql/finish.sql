-- What holds for every table and view above.
DO $$
DECLARE
    each record;
    grantee text;
BEGIN
    FOR each IN
        SELECT c.oid::regclass AS name, c.relkind, c.relacl,
               'security_barrier=true' = ANY (c.reloptions) AS is_public,
               EXISTS (SELECT FROM pg_index
                       WHERE indrelid = c.oid AND indisprimary) AS has_key
        FROM pg_class c
        WHERE c.relnamespace = 'reclaim'::regnamespace
          AND c.relkind IN ('r', 'S', 'v')
    LOOP
        -- Default privileges must not open our tables to anyone.
        FOR grantee IN
            SELECT DISTINCT CASE a.grantee WHEN 0 THEN 'PUBLIC'
                            ELSE a.grantee::regrole::text END
            FROM aclexplode(each.relacl) a WHERE a.grantee <> a.grantor
        LOOP
            EXECUTE format('REVOKE ALL ON %s FROM %s', each.name, grantee);
        END LOOP;

        IF each.is_public THEN
            EXECUTE format('GRANT SELECT ON %s TO PUBLIC', each.name);
        END IF;

        IF each.relkind <> 'v' AND each.name <> 'reclaim.installation'::regclass THEN
            PERFORM pg_extension_config_dump(each.name, '');
        END IF;

        -- Or a publication FOR ALL TABLES would make our deletes fail.
        IF each.relkind = 'r' AND NOT each.has_key THEN
            EXECUTE format('ALTER TABLE %s REPLICA IDENTITY FULL', each.name);
        END IF;
    END LOOP;
END
$$;
