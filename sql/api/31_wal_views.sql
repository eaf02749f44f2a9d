-- Whoever reads through these two cannot tell whether an edit has been folded.

CREATE VIEW reclaim.wal_family_now AS
SELECT wal_id, region_id, family, min(lowest) AS lowest, min(flushing) AS flushing,
       max(highest) AS highest, max(flushing_through) AS flushing_through,
       bool_or(in_flush) AS in_flush, bool_and(closed) AS closed
FROM (SELECT * FROM reclaim.wal_family
      UNION ALL
      SELECT wal_id, region_id, family, CASE WHEN family <> '' THEN lowest END,
             NULL::bigint, highest, NULL::bigint, false, false
      FROM reclaim.wal_edit) f
GROUP BY wal_id, region_id, family;
COMMENT ON VIEW reclaim.wal_family_now IS 'internal: each family, with its newest edits';

CREATE VIEW reclaim.wal_mark_now AS
SELECT segment_id, region_id, family, min(lowest) AS lowest, max(highest) AS highest,
       min(since) AS since
FROM (SELECT segment_id, region_id, family, lowest, highest, since FROM reclaim.wal_mark
      UNION ALL
      SELECT segment_id, region_id, family, lowest, highest, since FROM reclaim.wal_edit) m
GROUP BY segment_id, region_id, family;
COMMENT ON VIEW reclaim.wal_mark_now IS
    'internal: each family''s ids in each segment, with the newest edits';

CREATE VIEW reclaim.wal_must_flush AS
SELECT m.segment_id, r.name AS region, f.family, f.lowest
FROM reclaim.wal_mark_now m,
LATERAL (SELECT * FROM reclaim.wal_region WHERE id = m.region_id OFFSET 0) r,
LATERAL (SELECT * FROM reclaim.wal_family_now
         WHERE wal_id = r.wal_id AND region_id = r.id OFFSET 0) f
WHERE m.family IN ('', f.family) AND f.lowest <= m.highest;
COMMENT ON VIEW reclaim.wal_must_flush IS
    'internal: the families that hold each segment and are not flushing it';

CREATE VIEW reclaim.wal_must_flush_to_merge AS
SELECT q.wal_id, r.name AS region, f.family, f.lowest, q.since
FROM reclaim.wal_request q,
LATERAL (SELECT * FROM reclaim.wal_region WHERE id = q.region_id OFFSET 0) r,
LATERAL (SELECT * FROM reclaim.wal_family_now
         WHERE wal_id = q.wal_id AND region_id = q.region_id OFFSET 0) f
WHERE f.lowest <= f.highest;
COMMENT ON VIEW reclaim.wal_must_flush_to_merge IS
    'internal: the families that a merge waits for and that are not flushing';

CREATE VIEW reclaim.wal_families WITH (security_barrier) AS
SELECT d.name AS wal, r.name AS region, f.family, f.lowest, f.flushing, f.highest
FROM reclaim.visible_dataset d
JOIN reclaim.wal_region r ON r.wal_id = d.id,
LATERAL (SELECT * FROM reclaim.wal_family_now
         WHERE wal_id = d.id AND region_id = r.id OFFSET 0) f
WHERE f.family <> '' AND NOT f.closed;
COMMENT ON VIEW reclaim.wal_families IS
    'each family''s lowest unflushed id, lowest id being flushed, and highest id';

CREATE VIEW reclaim.wal_regions WITH (security_barrier) AS
SELECT d.name AS wal, r.name AS region,
       CASE WHEN r.shut THEN 'shut' WHEN f.closed THEN 'closed' ELSE 'open' END AS state,
       f.lowest, f.flushing, f.highest, greatest(r.first_seq, f.highest + 1) AS next_seq,
       u.started_at AS flushing_since, coalesce(u.slow, false) AS flush_is_slow
FROM reclaim.visible_dataset d
JOIN reclaim.wal_region r ON r.wal_id = d.id
LEFT JOIN reclaim.wal_flush u ON u.region_id = r.id,
LATERAL (SELECT min(lowest) AS lowest, min(flushing) AS flushing,
                max(highest) AS highest, bool_and(closed) AS closed
         FROM reclaim.wal_family_now WHERE wal_id = d.id AND region_id = r.id) f;
COMMENT ON VIEW reclaim.wal_regions IS 'each region''s ids, and its running flush';

CREATE VIEW reclaim.wal_segments WITH (security_barrier) AS
SELECT d.name AS wal, o.key AS segment, s.stage <> 'open' AS sealed, m.lowest,
       m.highest, o.bytes, o.state, s.id AS place, o.created_at, s.sealed_at
FROM reclaim.visible_dataset d
JOIN reclaim.wal_segment s ON s.wal_id = d.id
JOIN reclaim.object o ON o.id = s.id,
LATERAL (SELECT min(lowest) AS lowest, max(highest) AS highest
         FROM reclaim.wal_mark_now WHERE segment_id = s.id) m;
COMMENT ON VIEW reclaim.wal_segments IS
    'the segments of each wal; "place" gives their order';

CREATE VIEW reclaim.wal_flush_requests WITH (security_barrier) AS
SELECT d.name AS wal, q.region, q.family, text 'max_segments' AS reason, q.lowest, e.since
FROM reclaim.visible_dataset d
JOIN reclaim.wal_excess e ON e.wal_id = d.id,
LATERAL (SELECT DISTINCT * FROM reclaim.wal_must_flush WHERE segment_id = e.oldest OFFSET 0) q
UNION ALL
SELECT d.name, q.region, q.family, 'merge', q.lowest, q.since
FROM reclaim.visible_dataset d
JOIN reclaim.wal_must_flush_to_merge q ON q.wal_id = d.id;
COMMENT ON VIEW reclaim.wal_flush_requests IS 'the families that are asked to flush';

CREATE VIEW reclaim.wal_holders WITH (security_barrier) AS
SELECT d.name AS wal, h.holder, h.from_seq, h.to_seq, a.origin + h.from_seq AS from_lsn,
       a.origin + h.to_seq AS to_lsn, h.since
FROM reclaim.visible_dataset d
JOIN reclaim.wal_retention h ON h.wal_id = d.id
LEFT JOIN (VALUES (pg_lsn '0/0')) a (origin) ON d.options ? 'format';
COMMENT ON VIEW reclaim.wal_holders IS 'the ranges that standbys and backups retain';

CREATE VIEW reclaim.wal_files WITH (security_barrier) AS
SELECT d.name AS wal, o.key, f.form, f.timeline, pg_lsn '0/0' + f.lowest AS first_lsn,
       pg_lsn '0/0' + f.highest AS last_lsn, o.bytes, f.modified, o.state
FROM reclaim.visible_dataset d
JOIN reclaim.wal_file f ON f.wal_id = d.id
JOIN reclaim.object o ON o.id = f.id;
COMMENT ON VIEW reclaim.wal_files IS 'the files of each archive, as it was last listed';

CREATE FUNCTION reclaim.wal_backup_rows(wal_id int)
RETURNS TABLE (backup text, start_lsn pg_lsn, stop_lsn pg_lsn, started timestamptz,
               recoverable_to pg_lsn, first_gap text, timeline bigint, kept boolean,
               problem text)
LANGUAGE c ROWS 10 AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION reclaim.wal_backup_rows IS 'internal: the rows of reclaim.wal_backups';

CREATE VIEW reclaim.wal_backups WITH (security_barrier) AS
SELECT d.name AS wal, b.*
FROM reclaim.visible_dataset d, reclaim.wal_backup_rows(d.id) b
WHERE d.kind = 'wal' AND d.options ? 'format';
COMMENT ON VIEW reclaim.wal_backups IS
    'the base backups that left a label in an archive, and how far each can be recovered';
