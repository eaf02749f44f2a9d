-- On the coordinator: its nodes.
CREATE TABLE reclaim.gc_node (
    collection_id int,
    server        text,
    token         uuid NOT NULL, -- the node's row of gc_member has it too
    added_at      timestamptz NOT NULL DEFAULT now(),
    received      bigint NOT NULL DEFAULT 0, -- the last of its parcels that we have
    received_xid  xid8, -- until this commits,
    committed     bigint NOT NULL DEFAULT 0, -- it may drop only up to this one
    PRIMARY KEY (collection_id, server)
);

-- On a node: whom it serves, and where it was when it joined.
CREATE TABLE reclaim.gc_member (
    collection_id int PRIMARY KEY,
    coordinator   uuid NOT NULL,
    epoch         bigint NOT NULL,
    token         uuid NOT NULL,
    installation  text NOT NULL,
    site          text NOT NULL,
    site_key      text,
    released      boolean NOT NULL DEFAULT false, -- free to serve another
    last_parcel   bigint NOT NULL DEFAULT 0,
    round         bigint -- of the last request to fence
);

-- Keys from a node's queue, kept until the coordinator has committed them.
CREATE TABLE reclaim.gc_parcel (
    collection_id int,
    id            bigint,
    keys          text[] NOT NULL,
    PRIMARY KEY (collection_id, id)
);

-- Copies of the other nodes' aliases. They hold nothing.
CREATE TABLE reclaim.gc_far_alias (
    collection_id int NOT NULL,
    node          text NOT NULL,
    alias         text COLLATE "C" NOT NULL,
    key           text COLLATE "C" NOT NULL
);
CREATE INDEX gc_far_alias_by_key ON reclaim.gc_far_alias (collection_id, key);
CREATE INDEX gc_far_alias_by_name ON reclaim.gc_far_alias (collection_id, alias);

CREATE TABLE reclaim.gc_count (
    collection_id int,
    key           text COLLATE "C",
    count         bigint NOT NULL,
    counted_at    timestamptz NOT NULL,
    PRIMARY KEY (collection_id, key)
);

CREATE TABLE reclaim.gc_pause (
    collection_id int,
    node          text,
    stopped_at    timestamptz NOT NULL,
    pause         interval NOT NULL,
    stopping      interval NOT NULL,
    counting      interval NOT NULL
);
CREATE INDEX gc_pause_by_collection ON reclaim.gc_pause (collection_id);
