-- An entry that is not in memory is filed under the family ''.

CREATE TABLE reclaim.wal (
    id           int PRIMARY KEY, -- the dataset's
    open_segment bigint
);

-- A held segment watches one thing that holds it, and is not judged again until
-- that has moved past watch_seq. See judge.c.
CREATE TABLE reclaim.wal_segment (
    id           bigint PRIMARY KEY, -- the object's
    wal_id       int NOT NULL,
    stage        text NOT NULL, -- open, due, held, retained or spent
    sealed_at    timestamptz,
    watch_holder bigint, -- a region or a retention
    watch_family text COLLATE "C",
    watch_seq    bigint,
    ids          int8range -- from its lowest id to its highest, once it is spent
);
CREATE INDEX wal_segment_by_stage ON reclaim.wal_segment (wal_id, stage, id);
CREATE INDEX wal_segment_by_watch
    ON reclaim.wal_segment (watch_holder, watch_family, watch_seq);

-- Regions and retentions share their ids, so that a segment can watch either.
CREATE SEQUENCE reclaim.wal_holder_id_seq;

-- Appends lock a row FOR KEY SHARE, and all that changes its families FOR NO KEY
-- UPDATE. Neither writes it, so it gathers no dead versions.
CREATE TABLE reclaim.wal_region (
    id        bigint PRIMARY KEY DEFAULT nextval('reclaim.wal_holder_id_seq'),
    first_seq bigint NOT NULL DEFAULT 0, -- lower ids were its parents'
    wal_id    int NOT NULL,
    shut      boolean NOT NULL DEFAULT false,
    name      text COLLATE "C" NOT NULL
);
CREATE UNIQUE INDEX wal_region_by_name ON reclaim.wal_region (wal_id, name);

-- Appends only insert here. A flush, or the worker, later folds the rows into
-- wal_family and wal_mark.
CREATE TABLE reclaim.wal_edit (
    segment_id bigint NOT NULL,
    region_id  bigint NOT NULL,
    lowest     bigint NOT NULL,
    highest    bigint NOT NULL,
    since      timestamptz NOT NULL,
    wal_id     int NOT NULL,
    family     text COLLATE "C" NOT NULL
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 10000);
CREATE INDEX wal_edit_by_region ON reclaim.wal_edit (wal_id, region_id, since);
CREATE INDEX wal_edit_by_segment ON reclaim.wal_edit (segment_id, region_id, family);

CREATE TABLE reclaim.wal_family (
    wal_id           int,
    region_id        bigint,
    family           text COLLATE "C",
    lowest           bigint,
    flushing         bigint,
    highest          bigint,
    flushing_through bigint, -- the highest id that the running flush covers
    in_flush         boolean NOT NULL DEFAULT false,
    closed           boolean NOT NULL DEFAULT false,
    PRIMARY KEY (wal_id, region_id, family)
) WITH (fillfactor = 70);

-- A family's ids in one segment.
CREATE TABLE reclaim.wal_mark (
    segment_id bigint,
    region_id  bigint,
    lowest     bigint NOT NULL,
    highest    bigint NOT NULL,
    since      timestamptz NOT NULL,
    family     text COLLATE "C",
    PRIMARY KEY (segment_id, region_id, family)
) WITH (fillfactor = 80);

CREATE TABLE reclaim.wal_flush (
    region_id    bigint PRIMARY KEY,
    started_at   timestamptz NOT NULL,
    wal_id       int NOT NULL,
    all_families boolean NOT NULL,
    slow         boolean NOT NULL DEFAULT false
);
CREATE INDEX wal_flush_by_age ON reclaim.wal_flush (wal_id, slow, started_at);

-- Edits hold more than max_segments, from this segment to that. Whatever holds
-- the oldest is asked to flush.
CREATE TABLE reclaim.wal_excess (
    wal_id int PRIMARY KEY,
    oldest bigint NOT NULL,
    newest bigint NOT NULL,
    since  timestamptz NOT NULL
);

-- A merge waits for this region's flush.
CREATE TABLE reclaim.wal_request (
    wal_id    int,
    region_id bigint,
    since     timestamptz NOT NULL,
    PRIMARY KEY (wal_id, region_id)
);

CREATE TABLE reclaim.wal_retention (
    id       bigint NOT NULL UNIQUE DEFAULT nextval('reclaim.wal_holder_id_seq'),
    from_seq bigint NOT NULL,
    to_seq   bigint,
    since    timestamptz NOT NULL,
    wal_id   int,
    holder   text,
    PRIMARY KEY (wal_id, holder)
) WITH (fillfactor = 50);

-- The ids that went with deleted segments.
CREATE TABLE reclaim.wal_gone (
    wal_id int PRIMARY KEY,
    ids    int8multirange NOT NULL
);

-- The holders that have moved since the last pass; 0 stands for a setting. With
-- no unique key, adding never waits.
CREATE TABLE reclaim.wal_change (
    holder bigint NOT NULL,
    wal_id int NOT NULL
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000);
CREATE INDEX wal_change_by_wal ON reclaim.wal_change (wal_id, holder);

-- A file of an archive of PostgreSQL's WAL. Its ids are LSNs.
CREATE TABLE reclaim.wal_file (
    id       bigint PRIMARY KEY, -- the object's
    timeline bigint NOT NULL,
    lowest   bigint, -- NULL for a history file
    highest  bigint,
    modified timestamptz NOT NULL,
    wal_id   int NOT NULL,
    spent    boolean NOT NULL DEFAULT false,
    form     text NOT NULL, -- segment, partial, label or history
    fingerprint bigint, -- of its key, size and time

    -- What a label or a history file says, or why it cannot be read
    start_lsn bigint,
    stop_lsn  bigint,
    started   timestamptz,
    forks     bigint[], -- each earlier timeline, and the LSN at which it was left
    problem   text
);
CREATE INDEX wal_file_by_place ON reclaim.wal_file (wal_id, spent, lowest, id);
CREATE INDEX wal_file_by_name ON reclaim.wal_file (wal_id, form, timeline, lowest);
CREATE INDEX wal_file_by_time ON reclaim.wal_file (wal_id, modified);

-- An archive's segments on one timeline, in which the last listing found no gap.
CREATE TABLE reclaim.wal_run (
    timeline bigint NOT NULL,
    written  timestamptz NOT NULL,
    wal_id   int NOT NULL,
    is_late  boolean NOT NULL, -- see archive/contents.h
    lsns     int8multirange NOT NULL -- less what the purge has deleted since
);
CREATE INDEX wal_run_by_wal ON reclaim.wal_run (wal_id);
