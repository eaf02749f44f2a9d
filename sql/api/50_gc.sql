CREATE FUNCTION gc_create(collection text, store text = NULL, parent_key text = NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION gc_create IS
    'declare a collection, whose objects go when nothing refers to them';

CREATE FUNCTION gc_track(
    collection text, tbl regclass, source text,
    urls text[] = NULL, prefix boolean = false, on_deleted text = NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION gc_track IS 'declare a column or an expression that names objects';

CREATE FUNCTION gc_untrack(collection text, tbl regclass, source text = NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION gc_untrack(text, regclass, text) IS
    'stop tracking a source, or all of a table''s; condemns nothing';

CREATE FUNCTION gc_untrack(collection text, tbl text, source text = NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'gc_untrack_by_name';
COMMENT ON FUNCTION gc_untrack(text, text, text) IS
    'the same, for a table that may have been dropped';

CREATE FUNCTION gc_track_matching(
    collection text, pattern text, source text,
    urls text[] = NULL, prefix boolean = false, on_deleted text = NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION gc_track_matching IS
    'track a source in each table, present or future, whose schema.table is LIKE the pattern';

CREATE FUNCTION gc_untrack_matching(collection text, pattern text, source text = NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION gc_untrack_matching IS
    'track no more new tables by a pattern; those that are tracked stay so';

CREATE FUNCTION reclaim.url_keys(value anycompatible, urls text[])
RETURNS text[] LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 20
AS 'MODULE_PATHNAME', 'gc_url_keys';
COMMENT ON FUNCTION reclaim.url_keys IS 'the keys that the URLs in a value name, after these bases';
-- Writers run it, whatever the default privileges say.
GRANT EXECUTE ON FUNCTION reclaim.url_keys TO PUBLIC;

CREATE FUNCTION gc_session_open(collection text, ttl interval = '1 hour')
RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION gc_session_open IS 'start a session, which holds keys until it ends';

CREATE FUNCTION gc_session_hold(session bigint, keys text[])
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION gc_session_hold IS 'keep objects for as long as a session lasts';

CREATE FUNCTION gc_session_release(session bigint, keys text[])
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION gc_session_release IS 'let go of objects that a session holds';

CREATE FUNCTION gc_session_renew(session bigint)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION gc_session_renew IS 'start a session''s lease again';

CREATE FUNCTION gc_session_close(session bigint)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION gc_session_close IS 'end a session, and let go of all that it holds';

CREATE FUNCTION gc_expect(collection text, keys text[], ttl interval = '1 day')
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION gc_expect IS
    'announce uploads, which go unless something refers to them in time';

CREATE FUNCTION gc_alias(collection text, alias text, key text)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION gc_alias IS 'keep an object under a name, or point the name elsewhere';

CREATE FUNCTION gc_unalias(collection text, alias text)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION gc_unalias IS 'remove an alias';

CREATE FUNCTION gc_link(collection text, from_key text, to_keys text[])
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION gc_link IS 'record that an object refers to others';

CREATE FUNCTION gc_unlink(collection text, from_key text, to_keys text[] = NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION gc_unlink IS 'remove links from an object; NULL removes them all';

CREATE FUNCTION gc_references(collection text, key text)
RETURNS TABLE (node text, source text, count bigint)
LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION gc_references IS 'count what refers to an object';

CREATE FUNCTION gc_sweep_orphans(
    collection text, dry_run boolean = true, force boolean = false)
RETURNS TABLE (dataset text, store text, key text, bytes bigint)
LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION gc_sweep_orphans IS
    'list the store, and report or condemn what nothing refers to';

CREATE FUNCTION gc_reclaim(name text = NULL, dry_run boolean = false)
RETURNS TABLE (dataset text, store text, key text, bytes bigint)
LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION gc_reclaim IS
    'condemn the objects that lost their last reference, and start a purge';

CREATE FUNCTION gc_discover(store text)
RETURNS TABLE (tbl regclass, source text, form text, sampled bigint, matches bigint,
               tracked boolean, statement text)
LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION gc_discover IS
    'find the columns that name a store''s objects, and the calls that track them';

CREATE PROCEDURE gc_erase(collection text, keys text[])
LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON PROCEDURE gc_erase IS
    'delete objects now, with what derives from them and their old versions';

CREATE FUNCTION reclaim.gc_watch()
RETURNS trigger LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION reclaim.gc_watch IS 'internal: the trigger on a tracked table';

CREATE FUNCTION reclaim.gc_watch_ddl()
RETURNS event_trigger LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION reclaim.gc_watch_ddl IS 'internal: follows DDL on tracked tables';

CREATE FUNCTION reclaim.gc_source_problem(source_id int)
RETURNS text LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION reclaim.gc_source_problem IS
    'internal: why a source suspends its collection';

CREATE FUNCTION reclaim.gc_dumped_table_rows()
RETURNS SETOF reclaim.gc_dumped_table LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION reclaim.gc_dumped_table_rows IS
    'internal: the tracked tables that a restore must bring back, for pg_dump';

CREATE VIEW reclaim.collections WITH (security_barrier) AS
SELECT d.name AS collection, d.store, d.options ->> 'parent_key' AS parent_key,
       (SELECT count(*) FROM reclaim.gc_queue q
        WHERE q.collection_id = d.id AND q.key > '') AS queued,
       c.swept_at, c.sweep_error, d.options ->> 'derived_prefix' AS derived_prefix
FROM reclaim.visible_dataset d
JOIN reclaim.gc_collection c ON c.id = d.id;
COMMENT ON VIEW reclaim.collections IS 'each collection''s backlog and scheduled sweep';

CREATE VIEW reclaim.tracked WITH (security_barrier) AS
SELECT d.name AS collection, reclaim.if_restored(s.tbl)::regclass AS tbl,
       s.expression AS source, reclaim.gc_source_problem(s.id) AS problem,
       s.urls, s.prefix, s.on_deleted
FROM reclaim.visible_dataset d
JOIN reclaim.gc_source s ON s.collection_id = d.id;
COMMENT ON VIEW reclaim.tracked IS 'the columns and expressions that name objects';

CREATE VIEW reclaim.tracked_patterns WITH (security_barrier) AS
SELECT d.name AS collection, p.pattern, p.source, p.urls, p.prefix, p.on_deleted
FROM reclaim.visible_dataset d
JOIN reclaim.gc_pattern p ON p.collection_id = d.id;
COMMENT ON VIEW reclaim.tracked_patterns IS 'the sources that new tables get by their names';

CREATE VIEW reclaim.sessions WITH (security_barrier) AS
SELECT d.name AS collection, s.id AS session, s.purpose, s.ttl, s.opened_at,
       CASE WHEN s.ttl IS NOT NULL THEN s.expires_at END AS expires_at,
       (SELECT count(DISTINCT h.key) FROM reclaim.gc_hold h
        WHERE h.session_id = s.id) AS keys
FROM reclaim.visible_dataset d
JOIN reclaim.gc_session s ON s.collection_id = d.id
WHERE NOT s.closed;
COMMENT ON VIEW reclaim.sessions IS 'the open sessions and announced uploads';

CREATE VIEW reclaim.links WITH (security_barrier) AS
SELECT d.name AS collection, l.from_key, l.to_key
FROM reclaim.visible_dataset d
JOIN reclaim.gc_link l ON l.collection_id = d.id;
COMMENT ON VIEW reclaim.links IS 'which objects refer to which';
