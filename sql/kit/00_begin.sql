-- The pg_reclaim kit, version @version@. It makes this database a node: it
-- tracks which rows name objects, and answers a coordinator that deletes them.
--
-- Run it as the owner of the tables, and again to upgrade. It is one statement,
-- so it does all or nothing, and makes nothing outside the schema "reclaim".
DO $kit$
DECLARE
    callers_path text := pg_catalog.current_setting('search_path');
    callers_role text := pg_catalog.current_setting('role');
    installed text;
BEGIN
SET LOCAL search_path = pg_catalog, pg_temp;

IF current_setting('server_version_num')::int < 150000 THEN
    RAISE feature_not_supported USING MESSAGE = 'the pg_reclaim kit needs PostgreSQL 15 or later';
ELSIF EXISTS (SELECT FROM pg_extension WHERE extname = 'pg_reclaim') THEN
    RAISE duplicate_object USING
        MESSAGE = 'this database has the extension pg_reclaim, which does all that the kit does';
ELSIF to_regprocedure('reclaim.gc_kit_version()') IS NOT NULL THEN
    installed := reclaim.gc_kit_version();
ELSIF EXISTS (SELECT FROM pg_depend
              WHERE refclassid = 'pg_namespace'::regclass AND refobjid = to_regnamespace('reclaim')) THEN
    RAISE duplicate_schema USING MESSAGE = 'schema "reclaim" is in use for something else';
ELSIF EXISTS (SELECT FROM pg_publication WHERE puballtables)
      AND current_setting('pg_reclaim.allow_publication', true) IS DISTINCT FROM 'on' THEN
    RAISE object_not_in_prerequisite_state USING
        MESSAGE = 'a publication FOR ALL TABLES would publish the kit''s tables',
        DETAIL = 'A subscriber that lacks them would stop.',
        HINT = 'Publish the application''s schemas instead. Or install the kit on the subscribers, '
               'and then here after SET pg_reclaim.allow_publication = on.';
END IF;
IF string_to_array(installed, '.')::int[] > string_to_array('@version@', '.')::int[] THEN
    RAISE feature_not_supported USING
        MESSAGE = format('this database has version %s of the kit, which is newer than @version@', installed);
END IF;

IF to_regnamespace('reclaim') IS NULL THEN
    CREATE SCHEMA reclaim;
    COMMENT ON SCHEMA reclaim IS 'the pg_reclaim kit';
END IF;

-- All of it has one owner, whoever runs this.
PERFORM set_config('role', pg_get_userbyid(nspowner), true) FROM pg_namespace WHERE nspname = 'reclaim';

CREATE OR REPLACE FUNCTION reclaim.gc_kit_version() RETURNS text LANGUAGE sql RETURN '@version@';
