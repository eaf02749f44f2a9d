
CREATE TABLE reclaim.gc_collection (
    id          int PRIMARY KEY, -- the dataset's
    identity    uuid NOT NULL DEFAULT gen_random_uuid(), -- as nodes know it
    epoch       bigint NOT NULL DEFAULT 0, -- rises when a copy takes over
    session_tag int NOT NULL, -- in its sessions' ids; the same on all nodes
    swept_at    timestamptz, -- by the worker
    sweep_error text
);

-- How far the writers that were open at each fence have been waited out.
CREATE TABLE reclaim.gc_barrier (
    collection_id int PRIMARY KEY,
    settled_below xid8 NOT NULL, -- fences with a lower xid need no more waiting
    pending_below xid8 NOT NULL, -- and so will these,
    writers_below xid8 NOT NULL  -- once every xid below this has ended
);

-- An expression is kept as text. As part of a trigger it would stand in the
-- way of DROP COLUMN and ALTER TYPE.
CREATE TABLE reclaim.gc_source (
    id            serial PRIMARY KEY,
    collection_id int NOT NULL,
    tbl           regclass, -- NULL once it is dropped
    expression    text NOT NULL,
    columns       text[] NOT NULL,
    dropped       text, -- the name of the table or column that went
    dropped_at    timestamptz
);
CREATE INDEX gc_source_by_collection ON reclaim.gc_source (collection_id);
CREATE INDEX gc_source_by_table ON reclaim.gc_source (tbl);

-- Keys that lost a reference, or gained one while fenced. With no unique key,
-- adding never waits. The empty key says that the fences are void.
CREATE TABLE reclaim.gc_queue (
    collection_id int NOT NULL,
    key           text COLLATE "C" NOT NULL
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 10000);
CREATE INDEX gc_queue_by_key ON reclaim.gc_queue (collection_id, key);

-- Keys that are lost once this partition has left its table.
CREATE TABLE reclaim.gc_departure (
    collection_id int NOT NULL,
    partition     regclass NOT NULL,
    keys          text[] NOT NULL
);
CREATE INDEX gc_departure_by_collection ON reclaim.gc_departure (collection_id);

-- The fences of a collection without a store. With one, they are its objects.
-- node_fence.c knows the order of the columns. Marking is a HOT update.
CREATE TABLE reclaim.gc_fence (
    collection_id int,
    key           text COLLATE "C",
    state         text NOT NULL, -- condemned, deleting or deleted
    fenced_xid    xid8 NOT NULL,
    changed_xid   xid8 NOT NULL, -- so that a late request cannot undo a mark
    since         timestamptz NOT NULL, -- deleting: by the coordinator's clock
    deleted_at    timestamptz NOT NULL DEFAULT 'infinity',
    PRIMARY KEY (collection_id, key)
) WITH (fillfactor = 50);
CREATE INDEX gc_fence_by_deletion ON reclaim.gc_fence (collection_id, deleted_at, key);

CREATE TABLE reclaim.gc_session (
    id            bigint PRIMARY KEY,
    collection_id int NOT NULL,
    purpose       text NOT NULL, -- session or upload
    ttl           interval, -- NULL: it was opened on another node
    opened_at     timestamptz NOT NULL,
    renewed_at    timestamptz NOT NULL,
    expires_at    timestamptz NOT NULL,
    closed        boolean NOT NULL DEFAULT false,
    closed_xid    xid8,
    announced     boolean NOT NULL DEFAULT false -- all nodes know it is closed
);
CREATE INDEX gc_session_by_news ON reclaim.gc_session (collection_id, purpose, announced);
CREATE INDEX gc_session_by_expiry ON reclaim.gc_session (collection_id, expires_at);

CREATE TABLE reclaim.gc_hold (
    collection_id int NOT NULL,
    session_id    bigint NOT NULL,
    key           text COLLATE "C" NOT NULL
);
CREATE INDEX gc_hold_by_key ON reclaim.gc_hold (collection_id, key);
CREATE INDEX gc_hold_by_session ON reclaim.gc_hold (session_id, key);

CREATE TABLE reclaim.gc_alias (
    collection_id int,
    alias         text COLLATE "C",
    key           text COLLATE "C" NOT NULL,
    since         timestamptz NOT NULL,
    PRIMARY KEY (collection_id, alias)
);
CREATE INDEX gc_alias_by_key ON reclaim.gc_alias (collection_id, key);

CREATE TABLE reclaim.gc_link (
    collection_id int,
    from_key      text COLLATE "C",
    to_key        text COLLATE "C",
    PRIMARY KEY (collection_id, from_key, to_key)
);
CREATE INDEX gc_link_by_target ON reclaim.gc_link (collection_id, to_key);

CREATE FUNCTION gc_create(collection text, store text = NULL, parent_key text = NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION gc_create IS
    'declare a collection, whose objects go when nothing refers to them';

CREATE FUNCTION gc_track(collection text, tbl regclass, source text)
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

CREATE EVENT TRIGGER pg_reclaim_gc_start ON ddl_command_start
WHEN TAG IN ('ALTER TABLE', 'ALTER FUNCTION', 'ALTER ROUTINE', 'ALTER OPERATOR',
             'ALTER SCHEMA', 'ALTER TYPE', 'ALTER DOMAIN', 'ALTER COLLATION')
EXECUTE FUNCTION reclaim.gc_watch_ddl();
CREATE EVENT TRIGGER pg_reclaim_gc_end ON ddl_command_end
WHEN TAG IN ('ALTER TABLE', 'ALTER FUNCTION', 'ALTER ROUTINE', 'ALTER OPERATOR',
             'ALTER SCHEMA', 'ALTER TYPE', 'ALTER DOMAIN', 'ALTER COLLATION',
             'CREATE TABLE', 'CREATE SCHEMA')
EXECUTE FUNCTION reclaim.gc_watch_ddl();
CREATE EVENT TRIGGER pg_reclaim_gc_drop ON sql_drop
EXECUTE FUNCTION reclaim.gc_watch_ddl();
ALTER EVENT TRIGGER pg_reclaim_gc_start ENABLE ALWAYS;
ALTER EVENT TRIGGER pg_reclaim_gc_end ENABLE ALWAYS;
ALTER EVENT TRIGGER pg_reclaim_gc_drop ENABLE ALWAYS;

CREATE VIEW reclaim.collections WITH (security_barrier) AS
SELECT d.name AS collection, d.store, d.options ->> 'parent_key' AS parent_key,
       (SELECT count(*) FROM reclaim.gc_queue q
        WHERE q.collection_id = d.id AND q.key > '') AS queued,
       c.swept_at, c.sweep_error
FROM reclaim.visible_dataset d
JOIN reclaim.gc_collection c ON c.id = d.id;
COMMENT ON VIEW reclaim.collections IS 'each collection''s backlog and scheduled sweep';

CREATE VIEW reclaim.tracked WITH (security_barrier) AS
SELECT d.name AS collection, s.tbl, s.expression AS source,
       reclaim.gc_source_problem(s.id) AS problem
FROM reclaim.visible_dataset d
JOIN reclaim.gc_source s ON s.collection_id = d.id;
COMMENT ON VIEW reclaim.tracked IS 'the columns and expressions that name objects';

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
