
-- A topic on partitions.
CREATE TABLE reclaim.outbox (
    id           int PRIMARY KEY, -- the dataset's
    sequence     regclass NOT NULL,
    start        bigint NOT NULL, -- below every id
    gone_through bigint NOT NULL -- the highest id that was dropped
);

-- What is known of a finished partition.
CREATE TABLE reclaim.outbox_partition (
    id        bigint PRIMARY KEY, -- the object's
    first_id  bigint, -- NULL: it is empty
    last_id   bigint,
    closed_at timestamptz NOT NULL,
    topic_id  int NOT NULL,
    is_final  boolean NOT NULL -- the ids were read after it was sealed
);
CREATE INDEX outbox_partition_by_topic ON reclaim.outbox_partition (topic_id, id);

-- No row at or below this id may be inserted, except by the holders. frontier.c
-- knows the order of the columns. With no unique key, adding never waits.
CREATE TABLE reclaim.outbox_fence (
    topic_id int NOT NULL,
    is_quota boolean NOT NULL, -- not a horizon: the backlog is full
    id       bigint NOT NULL,
    holders  bigint[] NOT NULL -- virtual transaction ids; none: it is a horizon
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000);
CREATE INDEX outbox_fence_by_id ON reclaim.outbox_fence (topic_id, id);

-- Stable, so that an index can use it. It is the same for a whole statement.
CREATE FUNCTION topic_horizon(topic text)
RETURNS bigint LANGUAGE c STABLE AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION topic_horizon IS
    'the id up to which the caller sees every row that will ever commit';

CREATE FUNCTION cursor_ack(topic text, cursor text, id bigint)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'cursor_ack_id';
COMMENT ON FUNCTION cursor_ack(text, text, bigint) IS 'acknowledge all rows up to an id';

CREATE FUNCTION cursor_seek(topic text, cursor text, id bigint)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'cursor_seek_id';
COMMENT ON FUNCTION cursor_seek(text, text, bigint) IS
    'move a cursor either way, so that it reads on after this id';

CREATE FUNCTION cursor_position(topic text, cursor text)
RETURNS bigint LANGUAGE c STABLE AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION cursor_position IS 'the last id that a cursor has acknowledged';

CREATE FUNCTION reclaim.id_trigger()
RETURNS trigger LANGUAGE c AS 'MODULE_PATHNAME', 'reclaim_id_trigger';
COMMENT ON FUNCTION reclaim.id_trigger IS
    'internal: refuse a row whose id a consumer may have passed';
