-- A topic on partitions.
CREATE TABLE reclaim.outbox (
    id           int PRIMARY KEY, -- the dataset's
    sequence     reclaim.table_ref, -- NULL: no trigger guards the ids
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
    is_final  boolean NOT NULL, -- this was noted after it was sealed
    has_ids   boolean NOT NULL DEFAULT true, -- false: they were not read
    last_lsn  pg_lsn NOT NULL DEFAULT pg_current_wal_insert_lsn() -- when it was noted
);
CREATE INDEX outbox_partition_by_topic ON reclaim.outbox_partition (topic_id, id);

-- No row at or below this id may be inserted, except by the holders. With no
-- unique key, adding never waits.
CREATE TABLE reclaim.outbox_fence (
    topic_id int NOT NULL,
    is_quota boolean NOT NULL, -- not a horizon: the backlog is full
    id       bigint NOT NULL,
    holders  bigint[] NOT NULL -- virtual transaction ids; none: it is a horizon
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000);
CREATE INDEX outbox_fence_by_id ON reclaim.outbox_fence (topic_id, id);
