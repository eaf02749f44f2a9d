CREATE TABLE reclaim.keyspace (
    id     int PRIMARY KEY, -- the dataset's
    wal_id int
);
CREATE INDEX keyspace_by_wal ON reclaim.keyspace (wal_id);

-- The regions of files. Partitions are found in the catalog instead.
CREATE SEQUENCE reclaim.region_id_seq;
CREATE TABLE reclaim.region (
    id          bigint PRIMARY KEY DEFAULT nextval('reclaim.region_id_seq'),
    keyspace_id int NOT NULL,
    name        text COLLATE "C" NOT NULL,
    start_key   bytea NOT NULL, -- empty: unbounded
    end_key     bytea, -- NULL: unbounded
    state       text NOT NULL DEFAULT 'open',
    merge_id    bigint, -- the unfinished merge that it is part of
    first_seq   bigint, -- in the wal, if a merge made it
    created_at  timestamptz NOT NULL DEFAULT clock_timestamp()
);
CREATE UNIQUE INDEX region_by_name ON reclaim.region (keyspace_id, name);
CREATE UNIQUE INDEX region_by_start ON reclaim.region (keyspace_id, start_key);

-- A row for each live object. Condemning the object deletes it.
CREATE TABLE reclaim.region_file (
    id          bigint PRIMARY KEY, -- the object's
    keyspace_id int NOT NULL,
    region_id   bigint, -- NULL: a compaction has replaced it
    family      text COLLATE "C" NOT NULL,
    parent      text COLLATE "C" -- of a reference: the region that wrote the file
);
CREATE INDEX region_file_by_region ON reclaim.region_file (region_id);
CREATE INDEX region_file_replaced ON reclaim.region_file (keyspace_id, id)
    WHERE region_id IS NULL;

CREATE SEQUENCE reclaim.merge_id_seq;
CREATE TABLE reclaim.merge (
    id          bigint PRIMARY KEY,
    keyspace_id int NOT NULL,
    region_ids  bigint[] NOT NULL, -- in key order; on partitions, their objects
    regions     text[] NOT NULL,
    merged      text COLLATE "C", -- NULL: the normalizer's request was refused
    manual      boolean NOT NULL,
    stage       text NOT NULL, -- see merge.h
    steps       int NOT NULL DEFAULT 0, -- taken, and not undone
    rewrite_id  bigint,
    waiting_for text,
    error       text,
    sqlstate    text,
    started_at  timestamptz NOT NULL DEFAULT clock_timestamp(),
    moved_at    timestamptz NOT NULL DEFAULT clock_timestamp(),
    finished_at timestamptz
);
CREATE INDEX merge_by_end ON reclaim.merge (keyspace_id, finished_at);

CREATE TABLE reclaim.merge_step (
    merge_id  bigint,
    place     int,
    name      text NOT NULL,
    done_at   timestamptz NOT NULL,
    undone_at timestamptz,
    PRIMARY KEY (merge_id, place)
);

-- The merges that are fit to be taken up. Whoever drives one removes its row,
-- and puts it back when pausing. A crash or a failover empties the table. So a
-- merge with neither a driver nor a row was interrupted.
CREATE UNLOGGED TABLE reclaim.merge_parked (merge_id bigint PRIMARY KEY);
