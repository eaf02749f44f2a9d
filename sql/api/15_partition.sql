CREATE FUNCTION reclaim.partition_trigger()
RETURNS trigger LANGUAGE c AS 'MODULE_PATHNAME', 'reclaim_partition_trigger';
COMMENT ON FUNCTION reclaim.partition_trigger IS
    'internal: refuse writes to a sealed partition, and mirror those to one that is being copied';

CREATE FUNCTION reclaim.default_trigger()
RETURNS trigger LANGUAGE c AS 'MODULE_PATHNAME', 'reclaim_default_trigger';
COMMENT ON FUNCTION reclaim.default_trigger IS
    'internal: keep rows for dropped partitions out of the DEFAULT one';

CREATE FUNCTION reclaim.conversion_trigger()
RETURNS trigger LANGUAGE c AS 'MODULE_PATHNAME', 'reclaim_conversion_trigger';
COMMENT ON FUNCTION reclaim.conversion_trigger IS
    'internal: note the keys written to a table that is being converted';

CREATE PROCEDURE partition_convert(
    tbl regclass, key text, width text, premake int = 4, grace interval = '7 days',
    max_lock_wait interval = NULL)
LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON PROCEDURE partition_convert IS
    'partition a table that is in use, without copying it, and make it a store';

CREATE FUNCTION reclaim.partitioned_state(store_id int)
RETURNS TABLE (partitions int, headroom float8, default_rows bigint, covered_until text,
               locked_since timestamptz, lock text, problem text, hint text)
LANGUAGE c ROWS 1 AS 'MODULE_PATHNAME', 'reclaim_partitioned_state';
COMMENT ON FUNCTION reclaim.partitioned_state IS 'internal: a row of reclaim.partitioned';

-- The last three columns are those of the table that had this name in 0.1.0.
CREATE VIEW reclaim.partitioned WITH (security_barrier) AS
SELECT s.name AS store, (SELECT oid::regclass FROM pg_class WHERE oid = p.relation) AS tbl,
       h.partitions, floor(h.headroom::numeric * 100) * 0.01 AS headroom, h.default_rows,
       s.options ->> 'width' AS width, coalesce((s.options ->> 'premake')::int, 0) AS premake,
       h.covered_until, h.locked_since, h.lock, h.problem, h.hint,
       p.store_id, p.relation, p.dropped
FROM reclaim.visible_store s
JOIN reclaim.partition_store p ON p.store_id = s.id
LEFT JOIN LATERAL reclaim.partitioned_state(s.id) h ON true;
COMMENT ON VIEW reclaim.partitioned IS
    'the tables of partitions stores: how far their partitions reach, and what is in the way';

CREATE FUNCTION reclaim.restore_partitioned()
RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO reclaim.partition_store VALUES (NEW.store_id, NEW.relation, NEW.dropped);
    RETURN NEW;
END $$;
COMMENT ON FUNCTION reclaim.restore_partitioned IS
    'internal: take the rows that a dump of 0.1.0 has for reclaim.partitioned';
CREATE OR REPLACE TRIGGER restore INSTEAD OF INSERT ON reclaim.partitioned
FOR EACH ROW EXECUTE FUNCTION reclaim.restore_partitioned();
