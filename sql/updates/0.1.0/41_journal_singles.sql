-- The same for records that were added far apart: each is a bucket of one id.
CREATE TABLE reclaim.journal_single (
    first_id   bigint,
    journal_id int,
    shares     bytea NOT NULL,
    PRIMARY KEY (journal_id, first_id)
);
