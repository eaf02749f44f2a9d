
-- The C code knows the order of the columns in these tables.

-- Locking a row is the right to add to the topic, or to its set of cursors.
CREATE TABLE reclaim.topic (
    id            int PRIMARY KEY, -- the dataset's
    cursors       int NOT NULL, -- how many, so that a half-done restore shows
    newest_ledger bigint
);

-- The mark: all up to this entry is acknowledged. On partitions the ledger is
-- 0, and the entry is an id.
CREATE TABLE reclaim.topic_cursor (
    ledger_id bigint NOT NULL,
    entry     bigint NOT NULL,
    singles   bigint NOT NULL, -- its rows in topic_single
    moved_at  timestamptz NOT NULL,
    topic_id  int,
    name      text COLLATE "C",
    PRIMARY KEY (topic_id, name)
) WITH (fillfactor = 50);

-- Entries beyond a cursor's mark that were acknowledged singly.
CREATE TABLE reclaim.topic_single (
    ledger_id bigint,
    entry     bigint,
    topic_id  int,
    cursor    text COLLATE "C",
    PRIMARY KEY (topic_id, cursor, ledger_id, entry)
);

-- When to judge a topic. With no unique key, adding never waits.
CREATE TABLE reclaim.topic_due (
    due_at   timestamptz NOT NULL, -- -infinity: it has changed
    topic_id int NOT NULL
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000);
CREATE INDEX topic_due_by_time ON reclaim.topic_due (due_at);
CREATE INDEX topic_due_by_topic ON reclaim.topic_due (topic_id, due_at);

CREATE FUNCTION topic_create(
    topic text, store text = NULL, retention_time interval = NULL,
    retention_bytes bigint = NULL, cursors text[] = '{}', ttl interval = NULL,
    backlog_bytes bigint = NULL, backlog_policy text = 'refuse',
    id_column text = NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION topic_create IS 'declare a topic, of ledgers or on a partitioned table';

CREATE FUNCTION topic_rollover_due(topic text)
RETURNS boolean LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION topic_rollover_due IS
    'whether the writer should close the open ledger and start another';

CREATE FUNCTION topic_reclaim(name text = NULL, dry_run boolean = false)
RETURNS TABLE (dataset text, store text, key text, bytes bigint)
LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION topic_reclaim IS
    'trim what every cursor has passed and retention has let go, and start a purge';

CREATE FUNCTION cursor_create(topic text, cursor text)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION cursor_create IS 'add a consumer, before the oldest entry';

CREATE FUNCTION cursor_drop(topic text, cursor text)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION cursor_drop IS 'remove a consumer, and so its hold';

CREATE FUNCTION cursor_ack(
    topic text, cursor text, ledger bigint, entry bigint, cumulative boolean = true)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION cursor_ack(text, text, bigint, bigint, boolean) IS
    'acknowledge all up to an entry, or that entry alone';

CREATE FUNCTION cursor_seek(topic text, cursor text, ledger bigint, entry bigint)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION cursor_seek(text, text, bigint, bigint) IS
    'move a cursor either way, so that it reads on after this entry';

CREATE FUNCTION reclaim.cursor_backlog(
    topic_id int, ledger bigint, entry bigint,
    OUT entries bigint, OUT bytes bigint, OUT since timestamptz)
RETURNS SETOF record LANGUAGE c ROWS 1 AS 'MODULE_PATHNAME', 'reclaim_cursor_backlog';
COMMENT ON FUNCTION reclaim.cursor_backlog IS 'internal: what lies beyond a mark';

CREATE VIEW reclaim.cursors WITH (security_barrier) AS
SELECT d.name AS topic, c.name AS cursor, nullif(c.ledger_id, 0) AS ledger,
       CASE WHEN c.ledger_id <> 0 THEN c.entry END AS entry,
       CASE WHEN s.kind = 'partitions' THEN c.entry END AS id,
       b.entries - c.singles AS backlog_entries,
       b.bytes AS backlog_bytes, clock_timestamp() - b.since AS backlog_age,
       c.singles AS single_acks, c.moved_at
FROM reclaim.visible_dataset d
LEFT JOIN reclaim.store s ON s.id = d.store_id
JOIN reclaim.topic_cursor c ON c.topic_id = d.id
LEFT JOIN reclaim.cursor_backlog(d.id, c.ledger_id, c.entry) b ON true;
COMMENT ON VIEW reclaim.cursors IS 'the mark and the backlog of each cursor';
