-- Makes the database in which one SQL test or isolation spec runs.

\getenv scratch PG_RECLAIM_SCRATCH

SET client_min_messages = warning;
DROP DATABASE IF EXISTS :"database" WITH (FORCE);
CREATE DATABASE :"database" TEMPLATE template0 ENCODING 'UTF8' LOCALE 'C' LOCALE_PROVIDER libc;

ALTER DATABASE :"database" SET lc_messages = 'C';
ALTER DATABASE :"database" SET test.scratch = :'scratch';

-- Background work would make the output depend on timing.
SELECT format('ALTER DATABASE %I SET pg_reclaim.enabled = off', :'database')
WHERE current_setting('pg_reclaim.enabled', true) IS DISTINCT FROM 'off' \gexec

\connect :"database"
\ir helpers.sql
CALL test.remove_scratch();
