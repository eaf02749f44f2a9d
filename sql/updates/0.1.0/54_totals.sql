ALTER TABLE reclaim.store_state
    ADD live_objects bigint, ADD live_bytes numeric, ADD condemned_objects bigint, ADD condemned_bytes numeric;

-- What transactions have changed since: see model/totals.h.
CREATE TABLE reclaim.total_change (
    objects  bigint NOT NULL,
    bytes    bigint NOT NULL,
    store_id int NOT NULL,
    is_live  boolean NOT NULL
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 2000);
CREATE INDEX total_change_by_store ON reclaim.total_change (store_id);
CREATE INDEX store_state_uncounted ON reclaim.store_state (store_id) WHERE live_objects IS NULL;
