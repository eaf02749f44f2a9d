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
    tbl           reclaim.table_ref, -- NULL once it is dropped
    expression    text NOT NULL,
    columns       text[] NOT NULL,
    dropped       text, -- the name of the table or column that went
    dropped_at    timestamptz,
    urls          text[],
    prefix        boolean NOT NULL DEFAULT false,
    on_deleted    text NOT NULL DEFAULT 'refuse',
    gave_many     boolean, -- it was JSON or an array when it was tracked
    names         text[], -- that its table has had since, the present one last
    is_matched    boolean NOT NULL DEFAULT false, -- by a pattern
    is_new        boolean NOT NULL DEFAULT false -- it may name condemned keys
);
CREATE INDEX gc_source_by_collection ON reclaim.gc_source (collection_id);
CREATE INDEX gc_source_by_table ON reclaim.gc_source (tbl);
CREATE INDEX gc_source_by_novelty ON reclaim.gc_source (collection_id) WHERE is_new;

-- The sources of tables yet to come.
CREATE TABLE reclaim.gc_pattern (
    collection_id int NOT NULL,
    pattern       text NOT NULL,
    source        text NOT NULL, -- as it was written
    expression    text NOT NULL, -- in canonical form, if a table had it then
    urls          text[],
    prefix        boolean NOT NULL,
    on_deleted    text,
    owner         reclaim.role_ref NOT NULL -- whose rights it has
);
CREATE INDEX gc_pattern_by_collection ON reclaim.gc_pattern (collection_id);

-- Keys that lost a reference, or gained one while fenced. With no unique key,
-- adding never waits. The empty key says that the fences are void.
-- Folders are queued too: see track/queue.h.
CREATE TABLE reclaim.gc_queue (
    collection_id int NOT NULL,
    key           text COLLATE "C" NOT NULL,
    lost_by       int,
    lost_at       timestamptz DEFAULT now()
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 10000);
CREATE INDEX gc_queue_by_key ON reclaim.gc_queue (collection_id, key);

-- Keys that are lost once this partition has left its table.
CREATE TABLE reclaim.gc_departure (
    collection_id int NOT NULL,
    partition     reclaim.table_ref NOT NULL,
    keys          text[] NOT NULL
);
CREATE INDEX gc_departure_by_collection ON reclaim.gc_departure (collection_id);

-- The fences of a collection without a store. With one, they are its objects.
-- Marking is a HOT update.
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

-- In a restored copy: each source's table, and the tables under it that had
-- rows when they were dumped. A dump takes these from
-- reclaim.gc_dumped_table_rows(). Adoption keeps only what was not restored.
CREATE TABLE reclaim.gc_dumped_table (
    source_id  int NOT NULL,
    tbl        reclaim.table_ref NOT NULL,
    name       text NOT NULL,
    is_root    boolean NOT NULL, -- the source's own table
    had_rows   boolean NOT NULL,
    is_lacking boolean NOT NULL -- adoption found it missing or empty
);
CREATE INDEX gc_dumped_table_by_source ON reclaim.gc_dumped_table (source_id);
