
CREATE FUNCTION reclaim_verify(store text, min_age interval = '0')
RETURNS TABLE (key text, problem text, bytes bigint)
LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION reclaim_verify IS
    'report orphans, missing objects and broken invariants; changes nothing';
