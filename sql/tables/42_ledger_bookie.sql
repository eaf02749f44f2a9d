-- How many bytes of a ledger an entry log holds.
CREATE TABLE reclaim.bookie_share (
    log_id    bigint, -- the object's
    ledger_id bigint,
    bytes     bigint NOT NULL,
    bookie_id int NOT NULL,
    PRIMARY KEY (log_id, ledger_id)
);
CREATE INDEX bookie_share_by_ledger ON reclaim.bookie_share (ledger_id);

-- Entry logs to judge in the next pass. With no unique key, adding never waits.
CREATE TABLE reclaim.bookie_due (
    log_id    bigint NOT NULL,
    bookie_id int NOT NULL
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000);
CREATE INDEX bookie_due_by_bookie ON reclaim.bookie_due (bookie_id, log_id);
