CREATE FUNCTION reclaim.keyspace_regions(keyspace_id int)
RETURNS TABLE (region text, state text, start_key bytea, end_key bytea,
               lower_bound text, upper_bound text, bytes bigint, files bigint,
               reference_files bigint, merge bigint, first_seq bigint,
               created_at timestamptz)
LANGUAGE c AS 'MODULE_PATHNAME', 'reclaim_keyspace_regions';
COMMENT ON FUNCTION reclaim.keyspace_regions IS 'internal: the rows of reclaim.regions';

CREATE VIEW reclaim.regions WITH (security_barrier) AS
SELECT d.name AS keyspace, r.*
FROM reclaim.visible_dataset d, reclaim.keyspace_regions(d.id) r
WHERE d.kind = 'keyspace';
COMMENT ON VIEW reclaim.regions IS 'the regions of each keyspace';

CREATE VIEW reclaim.region_files WITH (security_barrier) AS
SELECT d.name AS keyspace, r.name AS region, f.family, o.key, o.bytes, f.parent,
       o.created_at
FROM reclaim.visible_dataset d
JOIN reclaim.region r ON r.keyspace_id = d.id
JOIN reclaim.region_file f ON f.region_id = r.id
JOIN reclaim.object o ON o.id = f.id;
COMMENT ON VIEW reclaim.region_files IS
    'the files that each region reads; one with a "parent" is a reference';

CREATE VIEW reclaim.merges WITH (security_barrier) AS
SELECT m.id AS merge, d.name AS keyspace,
       (SELECT name FROM reclaim.merge_step WHERE merge_id = m.id
        ORDER BY place DESC LIMIT 1) AS step,
       CASE WHEN m.finished_at IS NOT NULL THEN m.stage END AS outcome,
       m.regions, m.merged, m.manual, m.waiting_for, m.error, m.started_at,
       m.finished_at
FROM reclaim.visible_dataset d
JOIN reclaim.merge m ON m.keyspace_id = d.id;
COMMENT ON VIEW reclaim.merges IS
    'the merges under way, and those within pg_reclaim.history_retention';

CREATE VIEW reclaim.merge_steps WITH (security_barrier) AS
SELECT m.id AS merge, d.name AS keyspace, s.place, s.name AS step, s.done_at,
       s.undone_at
FROM reclaim.visible_dataset d
JOIN reclaim.merge m ON m.keyspace_id = d.id
JOIN reclaim.merge_step s ON s.merge_id = m.id;
COMMENT ON VIEW reclaim.merge_steps IS 'the journal of each merge';
