-- Stores and datasets share their ids, so that one column can name either.
CREATE SEQUENCE reclaim.subject_id_seq AS int;

CREATE TABLE reclaim.store (
    id           int PRIMARY KEY DEFAULT nextval('reclaim.subject_id_seq'),
    name         text NOT NULL UNIQUE,
    kind         text NOT NULL,
    location     text,
    owner        reclaim.role_ref NOT NULL,
    grace        interval NOT NULL,
    options      jsonb NOT NULL,
    token        uuid NOT NULL DEFAULT gen_random_uuid(),
    installation text NOT NULL,
    site         text NOT NULL,
    site_key     text, -- the hash of that site's pg_reclaim.site_file
    since        bigint NOT NULL DEFAULT 0, -- the marker_counter when it was bound
    created_at   timestamptz NOT NULL DEFAULT now(),
    marker_site  text, -- the site as its marker still has it, if 0.1.0 bound it
    grace_from   timestamptz NOT NULL DEFAULT '-infinity' -- no grace counts from earlier
);

-- What the purge writes, apart from what users do, so that neither waits.
CREATE TABLE reclaim.store_state (
    store_id         int PRIMARY KEY,
    -- No object that is deleting, or has had a setback, was condemned after this.
    deleting_through timestamptz NOT NULL DEFAULT '-infinity',
    marker_counter   bigint NOT NULL DEFAULT 0,
    freed_objects    bigint NOT NULL DEFAULT 0,
    freed_bytes      numeric NOT NULL DEFAULT 0,
    last_run         timestamptz,
    -- The store's totals. NULL: they are still to be counted.
    live_objects      bigint,
    live_bytes        numeric,
    condemned_objects bigint,
    condemned_bytes   numeric
);

-- What transactions have changed since: see model/totals.h.
CREATE TABLE reclaim.total_change (
    objects  bigint NOT NULL,
    bytes    bigint NOT NULL,
    store_id int NOT NULL,
    is_live  boolean NOT NULL
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 2000);
CREATE INDEX total_change_by_store ON reclaim.total_change (store_id);
CREATE INDEX store_state_uncounted ON reclaim.store_state (store_id) WHERE live_objects IS NULL;

CREATE TABLE reclaim.dataset (
    id         int PRIMARY KEY DEFAULT nextval('reclaim.subject_id_seq'),
    name       text NOT NULL UNIQUE,
    kind       text NOT NULL,
    rule       text NOT NULL,
    store_id   int,
    owner      reclaim.role_ref, -- only without a store
    options    jsonb NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    installation text -- only without a store
);
CREATE INDEX dataset_by_store ON reclaim.dataset (store_id);
CREATE INDEX dataset_by_kind ON reclaim.dataset (kind);

CREATE SEQUENCE reclaim.object_id_seq;

-- The fill factor leaves room for a HOT update of every row, when it is marked.
CREATE TABLE reclaim.object (
    id             bigint PRIMARY KEY DEFAULT nextval('reclaim.object_id_seq'),
    bytes          bigint NOT NULL,
    created_at     timestamptz NOT NULL,
    store_id       int NOT NULL,
    dataset_id     int NOT NULL,
    state          text NOT NULL, -- live, condemned or deleting
    key            text COLLATE "C" NOT NULL,
    condemned_at   timestamptz,
    condemned_xid  xid8,
    outlives       bigint[], -- the objects that must be gone before it goes
    deleting_at    timestamptz,
    setback        text, -- the hold from the last attempt: error or lock
    setback_holder text,
    setback_detail text,
    attempts       int,
    tried_at       timestamptz,
    retry_at       timestamptz, -- infinity: handed over to an agent
    reason         text -- why a collection condemned it
) WITH (fillfactor = 50);
CREATE UNIQUE INDEX object_by_key ON reclaim.object (store_id, key);
CREATE INDEX object_by_dataset ON reclaim.object (dataset_id, id);
CREATE INDEX object_queue ON reclaim.object (store_id, condemned_at, id);

CREATE TABLE reclaim.deletion (
    deleted_at   timestamptz NOT NULL,
    condemned_at timestamptz NOT NULL,
    bytes        bigint NOT NULL,
    store_id     int NOT NULL,
    key          text COLLATE "C" NOT NULL,
    dataset      text NOT NULL,
    outcome      text NOT NULL, -- deleted, missing or hidden
    reused       boolean NOT NULL DEFAULT false -- or it never existed: writers may name it
);
CREATE INDEX deletion_by_key ON reclaim.deletion (store_id, key);
CREATE INDEX deletion_by_time ON reclaim.deletion (deleted_at);

CREATE TABLE reclaim.pin (
    store_id int,
    key      text COLLATE "C",
    name     text,
    since    timestamptz NOT NULL,
    until    timestamptz,
    PRIMARY KEY (store_id, key, name)
);
CREATE INDEX pin_by_expiry ON reclaim.pin (until) WHERE until IS NOT NULL;

CREATE TABLE reclaim.suspension (
    store_id int,
    name     text,
    since    timestamptz NOT NULL,
    until    timestamptz,
    PRIMARY KEY (store_id, name)
);

-- Objects marked as deleting in each minute of the last day, for the brake.
CREATE TABLE reclaim.tally (
    store_id int,
    minute   timestamptz,
    objects  bigint NOT NULL,
    PRIMARY KEY (store_id, minute)
);

-- The standing failure of a whole store or dataset.
CREATE TABLE reclaim.failure (
    subject  int PRIMARY KEY,
    hold     text NOT NULL,
    message  text NOT NULL,
    hint     text,
    attempts int NOT NULL,
    since    timestamptz NOT NULL,
    tried_at timestamptz NOT NULL,
    retry_at timestamptz NOT NULL
);

-- What is wrong with a store or a dataset, though work on it goes on.
CREATE TABLE reclaim.problem (
    subject int NOT NULL,
    message text NOT NULL,
    since   timestamptz NOT NULL
);
CREATE INDEX problem_by_subject ON reclaim.problem (subject);

-- In a restored copy, until it is adopted: the tables of ours that had rows
-- when they were dumped. A dump takes these from reclaim.dumped_table_rows().
CREATE TABLE reclaim.dumped_table (name text NOT NULL);
