DROP FUNCTION wal_create(text, text, bigint, text, interval, text, boolean, interval, interval);

ALTER TABLE reclaim.wal_file
    ADD fingerprint bigint,
    ADD start_lsn bigint,
    ADD stop_lsn bigint,
    ADD started timestamptz,
    ADD forks bigint[],
    ADD problem text;

-- An archive's segments on one timeline, in which the last listing found no gap.
CREATE TABLE reclaim.wal_run (
    timeline bigint NOT NULL,
    written  timestamptz NOT NULL,
    wal_id   int NOT NULL,
    is_late  boolean NOT NULL, -- see archive/contents.h
    lsns     int8multirange NOT NULL -- less what the purge has deleted since
);
CREATE INDEX wal_run_by_wal ON reclaim.wal_run (wal_id);
