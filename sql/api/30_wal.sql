CREATE FUNCTION wal_create(
    wal text, store text, max_segments bigint = 32, format text = NULL,
    slow_flush interval = NULL, segment_size text = NULL, slots boolean = NULL,
    recovery_window interval = NULL, list_interval interval = NULL,
    keep_backups bigint = NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION wal_create IS
    'declare a write-ahead log, or an archive of PostgreSQL''s, in a store';

CREATE FUNCTION wal_append(
    wal text, segment text, region text, families text[], seq bigint,
    in_memory boolean = true)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION wal_append IS 'report an edit that was written to a segment';

CREATE FUNCTION wal_append_many(
    wal text, segment text, regions text[], families text[], seqs bigint[],
    in_memory boolean[] = NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION wal_append_many IS 'report edits, of one family each';

CREATE FUNCTION wal_roll(wal text, segment text = NULL, bytes bigint = NULL)
RETURNS TABLE (region text, highest bigint) LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION wal_roll IS
    'seal the open segment, whose size is "bytes", and perhaps name the next';

CREATE FUNCTION wal_flush_start(wal text, region text, families text[] = NULL)
RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION wal_flush_start IS
    'begin a flush, and return the lowest id that it leaves unflushed';

CREATE FUNCTION wal_flush_start_at(wal text, region text, seqs jsonb)
RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION wal_flush_start_at IS
    'begin a flush of each named family''s edits below an id';

CREATE FUNCTION wal_flush_complete(wal text, region text, max_flushed bigint = NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION wal_flush_complete IS 'report that a region''s flush is durable';

CREATE FUNCTION wal_flush_abort(wal text, region text)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION wal_flush_abort IS 'report that a region''s flush was given up';

CREATE FUNCTION wal_flushed(wal text, region text, through bigint)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION wal_flushed IS 'report that a region''s edits up to an id are durable';

CREATE FUNCTION wal_update_store(
    wal text, region text, family text, seq bigint, only_if_greater boolean = true)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION wal_update_store IS
    'set a family''s lowest id after a compaction in memory';

CREATE FUNCTION wal_region_close(wal text, region text, force boolean = false)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION wal_region_close IS 'clear a region, until its next append';

CREATE FUNCTION wal_lowest(wal text, region text, family text = NULL)
RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION wal_lowest IS 'the lowest id that is unflushed or being flushed';

CREATE FUNCTION wal_all_lower(wal text, seqs jsonb)
RETURNS boolean LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION wal_all_lower IS
    'whether each region''s given id is below its lowest';

CREATE FUNCTION wal_find_lower(wal text, seqs jsonb)
RETURNS TABLE (region text, family text) LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION wal_find_lower IS
    'the families whose lowest unflushed id is at or below their region''s given id';

CREATE FUNCTION wal_flush_needed(wal text)
RETURNS TABLE (region text, family text) LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION wal_flush_needed IS
    'what must start flushing to free the oldest held segment, or for a merge';

CREATE FUNCTION wal_retain(wal text, holder text, from_seq bigint, to_seq bigint = NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION wal_retain IS 'keep the segments that have a range of ids';

CREATE FUNCTION wal_retain_lsn(wal text, holder text, from_lsn pg_lsn, to_lsn pg_lsn = NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION wal_retain_lsn IS 'keep the files of an archive that have a range of LSNs';

CREATE FUNCTION wal_release(wal text, holder text)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION wal_release IS 'let go of what a holder retains';

CREATE FUNCTION wal_reclaim(name text = NULL, dry_run boolean = false)
RETURNS TABLE (dataset text, store text, key text, bytes bigint)
LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION wal_reclaim IS
    'condemn the segments that nothing needs, and start a purge';
