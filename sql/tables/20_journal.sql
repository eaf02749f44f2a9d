CREATE TABLE reclaim.journal (
    id           int PRIMARY KEY, -- the dataset's
    style        text, -- records or counts, once the writer has shown which; or rows
    open_segment bigint,
    looks_ahead  boolean NOT NULL DEFAULT false, -- a negative has had a later target
    seals        bigint NOT NULL DEFAULT 0
);

CREATE TABLE reclaim.journal_segment (
    id         bigint PRIMARY KEY, -- the object's
    place      bigint NOT NULL, -- in the journal's order
    records    bigint NOT NULL,
    positives  bigint NOT NULL,
    cancelled  bigint NOT NULL, -- by negatives in sealed segments
    live_bytes bigint NOT NULL, -- likewise
    journal_id int NOT NULL,
    sealed     boolean NOT NULL
) WITH (fillfactor = 80);
CREATE INDEX journal_segment_by_place ON reclaim.journal_segment (journal_id, place);

-- Drawn under a journal's lock, so it rises with that journal's history.
CREATE SEQUENCE reclaim.journal_change_seq;

-- How many of the target's positives a segment cancels, and their size. Even
-- with a count of 0, the segment must outlive the target.
CREATE TABLE reclaim.journal_negative (
    segment_id bigint,
    target_id  bigint,
    count      bigint NOT NULL,
    bytes      bigint NOT NULL,
    changed    bigint NOT NULL, -- from journal_change_seq
    ends_tx    boolean NOT NULL, -- it commits or rolls back records of the target
    PRIMARY KEY (segment_id, target_id)
) WITH (fillfactor = 80);
CREATE INDEX journal_negative_by_target
    ON reclaim.journal_negative (target_id, segment_id);

-- The index of live records; bucket.c has the format.
CREATE TABLE reclaim.journal_bucket (
    first_id   bigint,
    journal_id int,
    shares     bytea NOT NULL,
    PRIMARY KEY (journal_id, first_id)
) WITH (fillfactor = 70);

-- The same for records that were added far apart: each is a bucket of one id.
CREATE TABLE reclaim.journal_single (
    first_id   bigint,
    journal_id int,
    shares     bytea NOT NULL,
    PRIMARY KEY (journal_id, first_id)
);

-- What one call has added to a transaction that is still unfinished.
CREATE TABLE reclaim.journal_tx_part (
    tx         bigint,
    segment_id bigint,
    serial     bigint, -- from journal_change_seq
    bytes      bigint NOT NULL,
    created_at timestamptz NOT NULL,
    journal_id int,
    pins       boolean NOT NULL, -- it gave the segment the extra positive
    prepares   boolean NOT NULL,
    records    bigint[] NOT NULL, -- op, id and bytes of each in turn
    PRIMARY KEY (journal_id, tx, segment_id, serial)
);

-- Segments to judge in the next pass. With no unique key, adding never waits.
CREATE TABLE reclaim.journal_spent (
    segment_id bigint NOT NULL,
    place      bigint NOT NULL,
    journal_id int NOT NULL
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000);
CREATE INDEX journal_spent_by_place ON reclaim.journal_spent (journal_id, place);
