CREATE TABLE reclaim.partition_store (
    store_id int PRIMARY KEY,
    relation reclaim.table_ref NOT NULL,
    -- The keys of dropped partitions, which DEFAULT must not take in.
    dropped  int8multirange NOT NULL DEFAULT '{}'
);

-- The table behind each object.
CREATE TABLE reclaim.partition (
    id         bigint PRIMARY KEY, -- the object's
    rewrite_id bigint,
    seal       int NOT NULL DEFAULT 0, -- a Seal
    is_retired boolean NOT NULL DEFAULT false, -- a rewrite has detached it
    store_id   int NOT NULL,
    relation   reclaim.table_ref, -- NULL: somebody else has dropped it
    lower_key  bigint NOT NULL,
    upper_key  bigint NOT NULL,
    blocks     bigint NOT NULL, -- of its heap, when it was last measured
    seen_detaching boolean NOT NULL DEFAULT false -- halfway, in an earlier pass
);
-- Not unique: the tables that a restore left out all have the same OID.
CREATE INDEX partition_by_relation ON reclaim.partition (store_id, relation);

-- Why the last try to make or to seal one of the store's partitions failed.
CREATE TABLE reclaim.partition_setback (
    store_id int,
    action   text, -- premake or seal
    hold     text NOT NULL, -- error or lock
    message  text NOT NULL,
    hint     text,
    since    timestamptz NOT NULL,
    tried_at timestamptz NOT NULL,
    is_stale boolean NOT NULL DEFAULT false, -- a pass has begun since
    PRIMARY KEY (store_id, action)
);

-- The partitions for which before_drop has committed. One that was saved and
-- condemned again has another time, and may have other rows.
CREATE TABLE reclaim.partition_hook (
    id           bigint PRIMARY KEY, -- the object's
    condemned_at timestamptz NOT NULL
);
