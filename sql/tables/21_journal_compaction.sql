-- What a pass writes, apart from what writers do, so that neither waits.
CREATE TABLE reclaim.journal_review (
    id       int PRIMARY KEY, -- the journal's
    at_seals bigint NOT NULL -- when to ask again whether a compaction is due
);
