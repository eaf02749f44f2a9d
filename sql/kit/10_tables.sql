---- Tables

IF installed IS NULL THEN

CREATE TABLE reclaim.gc_collection (
    id   serial PRIMARY KEY,
    name text NOT NULL UNIQUE
);

-- An expression is kept as text. As part of a trigger it would stand in the
-- way of DROP COLUMN and ALTER TYPE.
CREATE TABLE reclaim.gc_source (
    id            serial PRIMARY KEY,
    collection_id int NOT NULL REFERENCES reclaim.gc_collection,
    tbl           regclass NOT NULL,
    table_name    text NOT NULL, -- when it was tracked
    expression    text NOT NULL,
    type          text NOT NULL, -- of the expression, by gc_base_type()
    columns       text[] NOT NULL,
    column_types  text[] NOT NULL, -- by gc_type_family()
    urls          text[],
    prefix        boolean NOT NULL,
    on_deleted    text NOT NULL,
    checked       text[] NOT NULL DEFAULT '{}', -- the versions of its tables that name no deleted key
    dangling      text -- what the last check found instead
);

-- What the coordinator does not search for mentions
CREATE TABLE reclaim.gc_ignore (
    collection_id int NOT NULL,
    tbl           regclass NOT NULL,
    col           text, -- NULL: all
    UNIQUE NULLS NOT DISTINCT (collection_id, tbl, col)
);
ALTER TABLE reclaim.gc_ignore REPLICA IDENTITY FULL;

-- Keys that lost a reference, or gained one while fenced. With no unique key,
-- adding never waits. The empty key says that a row could not be read.
CREATE TABLE reclaim.gc_queue (
    collection_id int NOT NULL,
    key           text COLLATE "C" NOT NULL
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 10000);
CREATE INDEX gc_queue_by_key ON reclaim.gc_queue (collection_id, key);
ALTER TABLE reclaim.gc_queue REPLICA IDENTITY FULL;

-- Keys from the queue, kept until the coordinator has committed them.
CREATE TABLE reclaim.gc_parcel (
    collection_id int,
    id            bigint,
    keys          text[] NOT NULL,
    PRIMARY KEY (collection_id, id)
);

-- Where prefixes are tracked, the folders above a fenced key are fenced too.
CREATE TABLE reclaim.gc_fence (
    collection_id int,
    key           text COLLATE "C",
    state         text NOT NULL, -- condemned, deleting, deleted or folder
    noted_xid     xid8, -- a writer with a lower xid may have missed it; NULL: any may
    changed_xid   xid8, -- so that a late request cannot undo a mark
    marked_at     bigint, -- by the coordinator's clock
    deleted_at    timestamptz,
    PRIMARY KEY (collection_id, key),
    CONSTRAINT gc_fence_by_state UNIQUE (collection_id, state, key)
);
CREATE INDEX gc_fence_by_deletion ON reclaim.gc_fence (collection_id, deleted_at) WHERE deleted_at IS NOT NULL;

-- The xid that last added a fence. Every snapshot sees a sequence's newest value.
CREATE SEQUENCE reclaim.gc_last_fencing START 3;

-- Announced uploads
CREATE TABLE reclaim.gc_hold (
    collection_id int NOT NULL,
    key           text COLLATE "C" NOT NULL,
    since         timestamptz NOT NULL,
    expires_at    timestamptz NOT NULL
);
CREATE INDEX gc_hold_by_key ON reclaim.gc_hold (collection_id, key);
CREATE INDEX gc_hold_by_expiry ON reclaim.gc_hold (collection_id, expires_at);
ALTER TABLE reclaim.gc_hold REPLICA IDENTITY FULL;

-- Whom a collection serves
CREATE TABLE reclaim.gc_member (
    collection_id int PRIMARY KEY,
    coordinator   text NOT NULL,
    epoch         bigint NOT NULL,
    token         text NOT NULL,
    site          text NOT NULL, -- gc_site() when it joined
    released      boolean NOT NULL DEFAULT false, -- free to serve another
    last_parcel   bigint NOT NULL DEFAULT 0,
    synced_xid    xid8, -- of the last sync that wrote
    synced_at     timestamptz,
    round         bigint, -- of the last request to fence; NULL: nothing may be marked
    digest        text -- gc_digest() at that request
);

END IF;
