CREATE TABLE reclaim.partitioned (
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
