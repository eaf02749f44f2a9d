\set ECHO none
-- The first line of an SQL test: \i regress/lib/setup.sql
--
-- Creates the extension, and sets :scratch to the path of an empty folder.

CREATE EXTENSION pg_reclaim;

CALL test.remove_scratch();
CALL test.shell('true');
SELECT test.path() AS scratch \gset

\set ECHO all
