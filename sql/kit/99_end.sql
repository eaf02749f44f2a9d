---- The end

PERFORM reclaim.gc_write_trigger_function(s) FROM reclaim.gc_source s;

-- An index on a tracked table may call the immutable functions, for any writer.
DECLARE
    routine regprocedure;
BEGIN
    FOR routine IN SELECT oid FROM pg_proc WHERE pronamespace = 'reclaim'::regnamespace AND provolatile <> 'i' LOOP
        EXECUTE format('REVOKE ALL ON ROUTINE %s FROM PUBLIC', routine);
    END LOOP;
END;

PERFORM set_config('role', callers_role, true), set_config('search_path', callers_path, true);
RAISE NOTICE 'the pg_reclaim kit @version@ is installed';
END
$kit$;
