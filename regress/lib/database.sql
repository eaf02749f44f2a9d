-- Makes the database in which one SQL test or isolation spec runs.

\getenv scratch PG_RECLAIM_SCRATCH

SET client_min_messages = warning;
DROP DATABASE IF EXISTS :"database" WITH (FORCE);
CREATE DATABASE :"database" TEMPLATE template0 ENCODING 'UTF8' LOCALE 'C' LOCALE_PROVIDER libc;

-- Background work would make the output depend on timing.
ALTER DATABASE :"database" SET pg_reclaim.enabled = off;
ALTER DATABASE :"database" SET lc_messages = 'C';
ALTER DATABASE :"database" SET test.scratch = :'scratch';

\connect :"database"
\ir helpers.sql
CALL test.remove_scratch();
