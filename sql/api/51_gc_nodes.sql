CREATE FUNCTION gc_node_add(collection text, server name)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION gc_node_add IS 'count the references on a foreign server too';

CREATE FUNCTION gc_node_remove(collection text, server name)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION gc_node_remove IS 'stop counting the references on a node';

CREATE FUNCTION gc_node_leave(collection text)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION gc_node_leave IS 'on a node: stop answering its coordinator';

CREATE PROCEDURE gc_stop_the_universe(collection text, max_pause interval = '100 ms')
LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON PROCEDURE gc_stop_the_universe IS
    'count the references on all nodes as of one instant, and condemn the unreachable';

-- What a coordinator calls on its nodes; node.h describes the arguments.
CREATE FUNCTION reclaim.gc_serve(
    collection text, token text, header bigint[], request text, numbers bigint[],
    keys text[], texts text[])
RETURNS TABLE (key text, kind text, holder text, detail text, count bigint, since bigint)
LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION reclaim.gc_serve IS 'internal: answers a coordinator';

CREATE PROCEDURE reclaim.gc_serve_in_steps(
    collection text, token text, header bigint[], request text, numbers bigint[],
    keys text[], texts text[], INOUT agreed text = NULL)
LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON PROCEDURE reclaim.gc_serve_in_steps IS 'internal: fences or marks for a coordinator';

CREATE FUNCTION reclaim.gc_node_states(collection_id int)
RETURNS TABLE (node text, error text) LANGUAGE c ROWS 3 AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION reclaim.gc_node_states IS 'internal: asks each node how it is';

CREATE VIEW reclaim.nodes WITH (security_barrier) AS
SELECT d.name AS collection, n.server AS node,
       CASE WHEN s.error IS NULL THEN 'up' ELSE 'down' END AS state, s.error, n.added_at
FROM reclaim.visible_dataset d
CROSS JOIN reclaim.gc_node_states(d.id) s
JOIN reclaim.gc_node n ON n.collection_id = d.id AND n.server = s.node;
COMMENT ON VIEW reclaim.nodes IS 'the nodes of each collection, and whether they answer now';

CREATE VIEW reclaim.aliases WITH (security_barrier) AS
SELECT d.name AS collection, a.alias, a.key, a.node, a.since
FROM reclaim.visible_dataset d
JOIN (SELECT collection_id, alias, key, 'local' AS node, since FROM reclaim.gc_alias
      UNION ALL
      SELECT collection_id, alias, key, node, NULL FROM reclaim.gc_far_alias) a
  ON a.collection_id = d.id;
COMMENT ON VIEW reclaim.aliases IS 'the names that keep objects, on all nodes';

CREATE VIEW reclaim.counts WITH (security_barrier) AS
SELECT d.name AS collection, c.key, c.count, c.counted_at
FROM reclaim.visible_dataset d
JOIN reclaim.gc_count c ON c.collection_id = d.id;
COMMENT ON VIEW reclaim.counts IS
    'the references on all nodes, when the universe was last stopped';

CREATE VIEW reclaim.pauses WITH (security_barrier) AS
SELECT d.name AS collection, p.node, p.stopped_at, p.pause, p.stopping, p.counting
FROM reclaim.visible_dataset d
JOIN reclaim.gc_pause p ON p.collection_id = d.id;
COMMENT ON VIEW reclaim.pauses IS 'how long the last stop of the universe took each node';
