\set ECHO none
-- For tests of keyspaces, after brief.sql.

-- Makes a keyspace and its store, both with this name, and a region for each
-- letter.  Region "a" runs from key a to key b, and has the file "a1".
CREATE PROCEDURE test.keyspace(name text, letters text, wal text = NULL)
LANGUAGE plpgsql AS $$
DECLARE
    letter text;
BEGIN
    PERFORM reclaim_store_create(name, 'directory', test.folder(name), '0');
    PERFORM keyspace_create(name, name, wal);
    FOREACH letter IN ARRAY string_to_array(letters, NULL) LOOP
        PERFORM region_create(name, letter, letter::bytea, chr(ascii(letter) + 1)::bytea);
        CALL test.write_files(name, ARRAY[letter || '1']);
        PERFORM region_add_file(name, letter, 'cf', letter || '1', 10);
    END LOOP;
END $$;

-- A keyspace's regions on one line.
CREATE FUNCTION test.regions(name text) RETURNS text
LANGUAGE sql AS $$
    SELECT string_agg(format('%s [%s,%s) %s', region,
                             coalesce(lower_bound, encode(start_key, 'escape')),
                             coalesce(upper_bound, encode(end_key, 'escape')), state),
                      '; ' ORDER BY start_key NULLS FIRST, lower_bound::int)
    FROM reclaim.regions WHERE keyspace = name
$$;

\set ECHO all
