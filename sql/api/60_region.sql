CREATE FUNCTION keyspace_create(
    keyspace text, store text, wal text = NULL, hook regprocedure = NULL,
    merge_timeout interval = NULL, auto_merge boolean = NULL,
    target_size text = NULL, min_age interval = NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION keyspace_create IS
    'declare a keyspace, whose regions are sets of files or partitions';

CREATE FUNCTION region_create(
    keyspace text, region text, start_key bytea = NULL, end_key bytea = NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION region_create IS 'declare a region; a NULL key is unbounded';

CREATE FUNCTION region_add_file(
    keyspace text, region text, family text, key text, bytes bigint)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION region_add_file IS 'report a new file of a region';

CREATE FUNCTION region_compacted(
    keyspace text, region text, family text, inputs text[], output text,
    bytes bigint)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION region_compacted IS
    'report a new file that replaces some of a region''s files or references';

CREATE FUNCTION region_merge(
    keyspace text, region_a text, region_b text, forcible boolean = false,
    merged text = NULL, manual boolean = false)
RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION region_merge IS 'check and record a merge of two regions';

CREATE FUNCTION region_merge_range(
    keyspace text, first_region text, last_region text, merged text = NULL,
    forcible boolean = false, manual boolean = false)
RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION region_merge_range IS
    'check and record a merge of two regions and all between them';

CREATE FUNCTION region_merge_step(merge bigint)
RETURNS text LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION region_merge_step IS
    'take the next step of a manual merge, and return its name';

CREATE FUNCTION region_merge_rollback(merge bigint)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION region_merge_rollback IS
    'undo a merge that has not passed its point of no return';

CREATE PROCEDURE region_merge_wait(merge bigint)
LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON PROCEDURE region_merge_wait IS
    'see a merge to its end, and raise an error if that is a rollback';

CREATE FUNCTION region_merge_plan(keyspace text)
RETURNS TABLE (first_region text, last_region text, regions text[], bytes bigint)
LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION region_merge_plan IS 'propose merges of small neighbours';

CREATE FUNCTION region_reclaim(name text = NULL, dry_run boolean = false)
RETURNS TABLE (dataset text, store text, key text, bytes bigint)
LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION region_reclaim IS
    'condemn the files that compactions have replaced, and start a purge';
