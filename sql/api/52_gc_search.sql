CREATE FUNCTION gc_ignore(collection text, tbl regclass, col text = NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION gc_ignore IS 'do not search a table or a column for mentions';

CREATE FUNCTION gc_unignore(collection text, tbl regclass, col text = NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION gc_unignore IS 'search a table or a column for mentions again';

CREATE FUNCTION gc_keep(collection text, patterns text[])
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION gc_keep IS 'never delete the objects whose keys match these globs';

CREATE FUNCTION gc_unkeep(collection text, patterns text[])
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION gc_unkeep IS 'remove patterns of gc_keep(); condemns nothing';

CREATE FUNCTION reclaim.gc_unsearched(collection_id int)
RETURNS TABLE (node text, tbl text, col text, reason text)
LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION reclaim.gc_unsearched IS 'internal: the rows of reclaim.unsearched';

-- A finished search counts for its interval, but for at least an hour, so that
-- the purge has time for what it cleared. A new node voids it.
CREATE VIEW reclaim.search_state AS
SELECT d.id AS collection_id, d.store_id,
       coalesce((d.options ->> 'search')::boolean,
                t.grace > '0' OR s.collection_id IS NOT NULL) AS is_on,
       i.search_interval, s.started_at, s.finished_at,
       s.finished_at + i.search_interval AS next_at,
       coalesce(s.finished_at + greatest(i.search_interval, '1 hour') > clock_timestamp()
                AND NOT EXISTS (SELECT FROM reclaim.gc_node n
                                WHERE n.collection_id = d.id AND n.added_at > s.started_at),
                false) AS is_fresh,
       s.node, s.reading, s.pages_read, s.pages_left, s.error, s.error_code, s.tried_at
FROM reclaim.gc_collection c
JOIN reclaim.dataset d ON d.id = c.id
JOIN reclaim.store t ON t.id = d.store_id
LEFT JOIN reclaim.gc_search s ON s.collection_id = d.id,
LATERAL (SELECT reclaim.fixed(coalesce((d.options ->> 'search_interval')::interval,
                                       least(t.grace, '1 day')))) i (search_interval);
COMMENT ON VIEW reclaim.search_state IS 'internal: each search with its settings';

CREATE VIEW reclaim.searches WITH (security_barrier) AS
SELECT d.name AS collection,
       CASE WHEN NOT s.is_on THEN 'off'
            WHEN s.error IS NOT NULL THEN 'failing'
            WHEN s.started_at IS NOT NULL AND s.finished_at IS NULL THEN 'running'
            ELSE 'idle' END AS state,
       s.search_interval, s.started_at, s.finished_at,
       CASE WHEN s.reading IS NOT NULL THEN coalesce(nullif(s.node, ''), 'local') END AS node,
       s.reading AS tbl, s.pages_read, s.pages_left,
       (SELECT count(DISTINCT m.key) FROM reclaim.gc_mention m
        WHERE m.collection_id = d.id AND (m.by_sweep OR s.is_on AND EXISTS (
            SELECT FROM reclaim.object o
            WHERE o.store_id = d.store_id AND o.key = m.key AND o.state <> 'live'))) AS mentioned,
       s.error
FROM reclaim.visible_dataset d
JOIN reclaim.search_state s ON s.collection_id = d.id;
COMMENT ON VIEW reclaim.searches IS 'each collection''s search for mentions, and its progress';

-- A coordinator reads this view on its nodes too.
CREATE VIEW reclaim.ignored WITH (security_barrier) AS
SELECT d.name AS collection, c.oid::regclass AS tbl, i.col, i.reason
FROM reclaim.visible_dataset d
JOIN (SELECT collection_id, tbl::oid, col, 'gc_ignore' FROM reclaim.gc_ignore
      UNION
      SELECT collection_id, tbl::oid, unnest(columns), 'a tracked CASE reads it'
      FROM reclaim.gc_source
      WHERE dropped IS NULL
        AND regexp_replace(expression, $$'[^']*'|"[^"]*"$$, '', 'g') ~ '[[:<:]]CASE[[:>:]]')
     i (collection_id, tbl, col, reason) ON i.collection_id = d.id
JOIN pg_class c ON c.oid = i.tbl;
COMMENT ON VIEW reclaim.ignored IS 'the tables and columns that are not searched for mentions';

CREATE VIEW reclaim.unsearched WITH (security_barrier) AS
SELECT DISTINCT d.name AS collection, u.node, u.tbl, u.col, u.reason
FROM reclaim.visible_dataset d, reclaim.gc_unsearched(d.id) u;
COMMENT ON VIEW reclaim.unsearched IS 'the columns that the search for mentions cannot read';

CREATE VIEW reclaim.kept WITH (security_barrier) AS
SELECT d.name AS collection, k.pattern, k.since
FROM reclaim.visible_dataset d
JOIN reclaim.gc_keep k ON k.collection_id = d.id;
COMMENT ON VIEW reclaim.kept IS 'the patterns of keys that never go';
