-- A process keeps the library that it first loaded. Version 0.1.0 has no
-- setting pg_reclaim.version.
LOAD 'MODULE_PATHNAME';
DO $$
BEGIN
    IF current_setting('pg_reclaim.version', true) IS DISTINCT FROM '@version@' THEN
        RAISE 'an older pg_reclaim library than @version@ is still loaded'
        USING ERRCODE = 'object_not_in_prerequisite_state',
              DETAIL = 'It would fail on the new tables.',
              HINT = CASE WHEN current_setting('shared_preload_libraries') ~ 'pg_reclaim'
                          THEN 'Restart the server, and try again.'
                          ELSE 'Reconnect or restart the server, and try again.' END;
    END IF;
END
$$;
