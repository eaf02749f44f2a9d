-- A collection's last search for mentions, and how far it has come. With a row
-- here, "search" is on by default whatever the grace.
CREATE TABLE reclaim.gc_search (
    collection_id  int PRIMARY KEY,
    started_at     timestamptz, -- NULL: no search counts
    snapshot       pg_snapshot, -- it covers the condemnations that this sees
    finished_at    timestamptz,
    after_object   bigint NOT NULL DEFAULT 0, -- the share of keys: see search/turn.c
    through_object bigint NOT NULL DEFAULT 0,
    node           text NOT NULL DEFAULT '', -- from here on, a ScanPlace
    table_oid      bigint NOT NULL DEFAULT 0,
    page           bigint NOT NULL DEFAULT 0,
    table_xmin     text NOT NULL DEFAULT '',
    table_version  text NOT NULL DEFAULT '',
    is_rereading   boolean NOT NULL DEFAULT false,
    reading        text,
    pages_read     bigint NOT NULL DEFAULT 0,
    pages_left     bigint NOT NULL DEFAULT 0,
    error          text, -- of the last turn
    error_code     int,
    tried_at       timestamptz
);

-- The columns that mention a condemned key, or one that a sweep left.
CREATE TABLE reclaim.gc_mention (
    collection_id int,
    key           text COLLATE "C",
    node          text COLLATE "C", -- empty: this database
    tbl           text COLLATE "C",
    col           text COLLATE "C",
    how           text NOT NULL, -- value, default or link
    hint          text, -- NULL: only gc_keep() covers it
    by_sweep      boolean NOT NULL,
    bytes         bigint NOT NULL, -- if by a sweep
    since         timestamptz NOT NULL,
    found_at      timestamptz NOT NULL, -- the last time
    PRIMARY KEY (collection_id, key, node, tbl, col)
);

CREATE TABLE reclaim.gc_ignore (
    collection_id int NOT NULL,
    tbl           reclaim.table_ref NOT NULL,
    col           text, -- NULL: all
    since         timestamptz NOT NULL
);
CREATE INDEX gc_ignore_by_collection ON reclaim.gc_ignore (collection_id);

CREATE TABLE reclaim.gc_keep (
    collection_id int,
    pattern       text COLLATE "C",
    regex         text NOT NULL,
    since         timestamptz NOT NULL,
    PRIMARY KEY (collection_id, pattern)
);
