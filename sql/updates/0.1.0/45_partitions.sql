-- The view takes this name.
ALTER TABLE reclaim.partitioned RENAME TO partition_store;
ALTER INDEX reclaim.partitioned_pkey RENAME TO partition_store_pkey;

-- Why the last try to make or to seal one of the store's partitions failed.
CREATE TABLE reclaim.partition_setback (
    store_id int,
    action   text, -- premake or seal
    hold     text NOT NULL, -- error or lock
    message  text NOT NULL,
    hint     text,
    since    timestamptz NOT NULL,
    tried_at timestamptz NOT NULL,
    is_stale boolean NOT NULL DEFAULT false, -- a pass has begun since
    PRIMARY KEY (store_id, action)
);

-- The partitions for which before_drop has committed. One that was saved and
-- condemned again has another time, and may have other rows.
CREATE TABLE reclaim.partition_hook (
    id           bigint PRIMARY KEY, -- the object's
    condemned_at timestamptz NOT NULL
);
