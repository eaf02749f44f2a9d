\set ECHO none
-- For SQL tests with many small results: \i regress/lib/brief.sql
--
-- Prints rows without headings, and adds two helpers.

\pset format unaligned
\pset tuples_only on
\pset fieldsep ' | '

-- The SQLSTATE and message with which SELECT refuses an expression.
CREATE FUNCTION test.refusal(expression text) RETURNS text
LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE 'SELECT ' || expression;
    RETURN 'NOT REFUSED';
EXCEPTION WHEN OTHERS THEN
    RETURN SQLSTATE || ': ' || replace(SQLERRM, test.path(), '...');
END $$;

-- Makes a journal and its store, both with this name, and a sealed segment of
-- ten bytes for each key.  No record needs any of them.
CREATE PROCEDURE test.garbage(name text, keys text[], grace interval = '0')
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM reclaim_store_create(name, 'directory', test.folder(name), grace);
    PERFORM journal_create(name, name);
    CALL test.write_files(name, keys);
    PERFORM journal_report(name, key, 0, bytes => 10) FROM unnest(keys) AS key;
END $$;

\set ECHO all
