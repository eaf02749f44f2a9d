-- reclaim_verify() gains a column. A user's view may depend on the old form,
-- which then stays, outside the extension and under another name.
DO $$
BEGIN
    DROP FUNCTION reclaim_verify(text, interval, regclass);
EXCEPTION WHEN dependent_objects_still_exist THEN
    ALTER EXTENSION pg_reclaim DROP FUNCTION reclaim_verify(text, interval, regclass);
    ALTER FUNCTION reclaim_verify(text, interval, regclass) RENAME TO reclaim_verify_0_1;
END $$;
