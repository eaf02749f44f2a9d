CREATE SEQUENCE reclaim.ledger_id_seq;

CREATE TABLE reclaim.ledger (
    id             bigint PRIMARY KEY,
    last_entry     bigint NOT NULL, -- until it is closed: as far as reported
    length         bigint NOT NULL,
    entries_before bigint NOT NULL, -- running totals over its topic
    bytes_before   bigint NOT NULL,
    version        bigint NOT NULL,
    created_at     timestamptz NOT NULL,
    closed_at      timestamptz,
    object_id      bigint, -- only with a key
    topic_id       int,
    owner          reclaim.role_ref, -- only without a topic
    ensemble_size  int NOT NULL,
    write_quorum   int NOT NULL,
    ack_quorum     int NOT NULL,
    in_recovery    boolean NOT NULL,
    replicating    boolean NOT NULL,
    condemned      boolean NOT NULL, -- trimmed, but its bytes are still there
    first_entries  bigint[] NOT NULL, -- of each ensemble, ascending
    members        text[] NOT NULL, -- of each ensemble in turn
    digest         text NOT NULL,
    password       bytea,
    custom         jsonb NOT NULL,
    kept_until     timestamptz -- trimmed, with no key: the end of its bookies' grace
) WITH (fillfactor = 90);
CREATE INDEX ledger_by_topic ON reclaim.ledger (topic_id, condemned, id);
CREATE INDEX ledger_by_object ON reclaim.ledger (object_id);

-- Dumped in place of reclaim.ledger, which the database's owner may not read
-- because of its passwords. It is always empty: a dump takes its rows from
-- reclaim.dumped_ledger_rows(), and a trigger restores them into reclaim.ledger.
CREATE TABLE reclaim.dumped_ledger (LIKE reclaim.ledger);
