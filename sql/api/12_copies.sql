CREATE FUNCTION reclaim_verify(
    store text, min_age interval = '0', listing regclass = NULL)
RETURNS TABLE (key text, problem text, bytes bigint, holder text)
LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION reclaim_verify IS
    'report orphans, missing objects and broken invariants; changes nothing';

CREATE FUNCTION reclaim_store_adopt(
    store text, force boolean = false, location text = NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION reclaim_store_adopt IS
    'let this copy of the database delete from a store, and stop its former owner';

CREATE FUNCTION reclaim.dumped_table_rows()
RETURNS SETOF reclaim.dumped_table LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION reclaim.dumped_table_rows IS
    'internal: the tables of ours that a restore must fill, for pg_dump';
