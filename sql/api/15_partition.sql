CREATE FUNCTION reclaim.partition_trigger()
RETURNS trigger LANGUAGE c AS 'MODULE_PATHNAME', 'reclaim_partition_trigger';
COMMENT ON FUNCTION reclaim.partition_trigger IS
    'internal: refuse writes to a sealed partition, and mirror those to one that is being copied';

CREATE FUNCTION reclaim.default_trigger()
RETURNS trigger LANGUAGE c AS 'MODULE_PATHNAME', 'reclaim_default_trigger';
COMMENT ON FUNCTION reclaim.default_trigger IS
    'internal: keep rows for dropped partitions out of the DEFAULT one';
