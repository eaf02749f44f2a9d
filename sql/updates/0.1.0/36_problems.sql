-- What is wrong with a store or a dataset, though work on it goes on.
CREATE TABLE reclaim.problem (
    subject int NOT NULL,
    message text NOT NULL,
    since   timestamptz NOT NULL
);
CREATE INDEX problem_by_subject ON reclaim.problem (subject);
