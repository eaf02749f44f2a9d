-- Replicated rows that a trigger of ours would have refused. With no unique
-- key, an apply worker never waits to add one.
CREATE TABLE reclaim.conflict (
    subject int NOT NULL, -- a store, or a dataset without one
    tbl     text NOT NULL,
    problem text NOT NULL,
    key     text,
    since   timestamptz NOT NULL
);
CREATE INDEX conflict_by_subject ON reclaim.conflict (subject);
