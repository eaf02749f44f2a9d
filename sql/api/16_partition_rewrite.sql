CREATE FUNCTION reclaim.row_hash(record)
RETURNS int LANGUAGE c IMMUTABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'reclaim_row_hash';
COMMENT ON FUNCTION reclaim.row_hash IS
    'internal: what finds a row in a new partition that has no unique key';
