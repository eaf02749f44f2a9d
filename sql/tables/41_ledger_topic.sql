-- Locking a row is the right to add to the topic, or to its set of cursors.
CREATE TABLE reclaim.topic (
    id            int PRIMARY KEY, -- the dataset's
    cursors       int NOT NULL, -- how many, so that a half-done restore shows
    newest_ledger bigint
);

-- The mark: all up to this entry is acknowledged. On partitions the ledger is
-- 0, and the entry is an id. A cursor on a slot has the highest id there is.
CREATE TABLE reclaim.topic_cursor (
    ledger_id bigint NOT NULL,
    entry     bigint NOT NULL,
    singles   bigint NOT NULL, -- its rows in topic_single
    moved_at  timestamptz NOT NULL,
    topic_id  int,
    name      text COLLATE "C",
    -- Where its consumer is, while ttl or eviction has moved the mark beyond that
    own_ledger    bigint,
    own_entry     bigint,
    owner         reclaim.role_ref,
    slot          text,
    query         text,
    query_role    reclaim.role_ref, -- as which the query runs
    problem       text, -- why the last pass could not tell where it is
    problem_since timestamptz,
    PRIMARY KEY (topic_id, name)
) WITH (fillfactor = 50);

-- Entries beyond a cursor's mark that were acknowledged singly.
CREATE TABLE reclaim.topic_single (
    ledger_id bigint,
    entry     bigint,
    topic_id  int,
    cursor    text COLLATE "C",
    PRIMARY KEY (topic_id, cursor, ledger_id, entry)
);

-- When to judge a topic. With no unique key, adding never waits.
CREATE TABLE reclaim.topic_due (
    due_at   timestamptz NOT NULL, -- -infinity: it has changed
    topic_id int NOT NULL
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000);
CREATE INDEX topic_due_by_time ON reclaim.topic_due (due_at);
CREATE INDEX topic_due_by_topic ON reclaim.topic_due (topic_id, due_at);
