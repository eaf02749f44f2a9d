-- Files and folders for SQL tests and isolation specs.  A folder is named by
-- its path under the scratch folder, so that no output depends on where that
-- is.  The server does the work, and any role may ask for it.

CREATE SCHEMA test;
GRANT USAGE ON SCHEMA test TO PUBLIC;

-- The absolute path of something in the scratch folder.
CREATE FUNCTION test.path(relative text = NULL) RETURNS text
LANGUAGE sql STABLE
RETURN concat_ws('/', current_setting('test.scratch'), 'files', relative);

CREATE FUNCTION test.shell_quote(word text) RETURNS text
LANGUAGE sql IMMUTABLE STRICT
RETURN '''' || replace(word, '''', '''\''''') || '''';

-- Runs a shell command in the scratch folder.
CREATE PROCEDURE test.shell(command text)
LANGUAGE plpgsql SECURITY DEFINER AS $$
BEGIN
    EXECUTE format('COPY (SELECT WHERE false) TO PROGRAM %L',
                   format('mkdir -p -m 777 %1$s && cd %1$s && { %2$s; }',
                          test.shell_quote(test.path()), command));
END $$;

CREATE PROCEDURE test.remove_scratch()
LANGUAGE sql AS $$
    CALL test.shell('chmod -R u+rwX . && rm -rf ../files');
$$;

-- Makes an empty folder, in place of any that was there, and returns its path.
CREATE FUNCTION test.folder(folder text) RETURNS text
LANGUAGE plpgsql STRICT AS $$
BEGIN
    CALL test.shell(format('rm -rf -- %1$s && mkdir -p -- %1$s', test.shell_quote(folder)));
    RETURN test.path(folder);
END $$;

-- Writes a file of the given size for each key, and the folders on the way.
CREATE PROCEDURE test.write_files(folder text, keys text[], bytes int = 10)
LANGUAGE plpgsql SECURITY DEFINER AS $$
DECLARE
    content oid := lo_from_bytea(0, convert_to(repeat('x', bytes), 'UTF8'));
    parents text := (
        SELECT string_agg(DISTINCT test.shell_quote(regexp_replace(folder || '/' || key, '/[^/]*$', '')), ' ')
        FROM unnest(keys) AS key);
BEGIN
    CALL test.shell('mkdir -p -- ' || coalesce(parents, '.'));
    PERFORM lo_export(content, test.path(folder || '/' || key)) FROM unnest(keys) AS key;
    PERFORM lo_unlink(content);
END $$;

-- The keys of the files under a folder, in order, without the store's marker.
CREATE FUNCTION test.files(folder text) RETURNS SETOF text
LANGUAGE sql SECURITY DEFINER AS $$
    WITH RECURSIVE entry (key, is_folder) AS (
        SELECT NULL::text, true
        UNION ALL
        SELECT concat_ws('/', entry.key, name),
               (pg_stat_file(concat_ws('/', test.path(folder), entry.key, name), true)).isdir
        FROM entry,
             pg_ls_dir(CASE WHEN is_folder THEN concat_ws('/', test.path(folder), entry.key) END) AS name
    )
    SELECT key FROM entry
    WHERE is_folder IS NOT TRUE AND key <> '.pg_reclaim'
    ORDER BY key COLLATE "C";
$$;
