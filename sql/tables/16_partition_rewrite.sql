-- Partitions that are becoming one.
CREATE TABLE reclaim.rewrite (
    id              bigint PRIMARY KEY,
    phase           int NOT NULL, -- a RewritePhase
    target          reclaim.table_ref, -- the new table
    -- The unique indexes that no partitioned index stands behind.
    own_uniques     text[] NOT NULL,
    finder          text, -- the index by which a row is found in the new table
    store_id        int NOT NULL,
    sources         reclaim.table_ref[] NOT NULL,
    is_filtered     boolean NOT NULL,
    default_checked reclaim.table_ref, -- the DEFAULT partition, once it has our CHECK
    -- The DDL that is to come, each statement with its Stage.
    statements      text[] NOT NULL,
    stages          bigint[] NOT NULL,
    -- Digests of the tables' catalog rows, to tell if anybody did DDL.
    sources_digest  text NOT NULL,
    target_digest   text NOT NULL,
    -- A snapshot that sees this transaction may read the new table.
    complete_xid    xid8
);
CREATE SEQUENCE reclaim.rewrite_id_seq;

-- Rows that the new table has yet to gain (+1) or to lose (-1). An image is a
-- tuple in this server's own layout; no other passes the digests to read it, so
-- dumps leave the table out.
CREATE TABLE reclaim.rewrite_change (
    rewrite_id bigint NOT NULL,
    xid        xid8 NOT NULL,
    sign       int NOT NULL,
    image      bytea NOT NULL
);
CREATE INDEX rewrite_change_by_xid ON reclaim.rewrite_change (rewrite_id, xid);
