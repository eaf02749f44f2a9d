\set ECHO none
-- The last line of an SQL test: \i regress/lib/teardown.sql

RESET SESSION AUTHORIZATION;
RESET ROLE;
SET client_min_messages = warning;
DROP EXTENSION IF EXISTS pg_reclaim CASCADE;
RESET client_min_messages;

CALL test.remove_scratch();

\set ECHO all
