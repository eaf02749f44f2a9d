-- Journals on partitions. All of this follows from the partitions' rows.

CREATE TABLE reclaim.journal_table (
    read_before bigint NOT NULL, -- the bound that had been reached at a reset
    id          int PRIMARY KEY, -- the journal's
    signature   text -- how its rows were read; NULL: they must be read again
);

-- The index of live records; table_index.c has the format.
CREATE TABLE reclaim.journal_chunk (
    last_code  bigint,
    journal_id int,
    holdings   bytea NOT NULL,
    PRIMARY KEY (journal_id, last_code)
) WITH (toast_tuple_target = 8000);

-- The first of a partition's rows that make no sense, and how many there are.
CREATE TABLE reclaim.journal_flaw (
    segment_id    bigint,
    count         bigint NOT NULL,
    journal_id    int,
    is_of_history boolean, -- they update or delete a record that is not live
    tid           tid NOT NULL,
    detail        text NOT NULL,
    PRIMARY KEY (journal_id, segment_id, is_of_history)
);
