DROP FUNCTION cursor_create(text, text);

ALTER TABLE reclaim.topic_cursor
    ADD own_ledger bigint,
    ADD own_entry bigint,
    ADD owner reclaim.role_ref,
    ADD slot text,
    ADD query text,
    ADD query_role reclaim.role_ref,
    ADD problem text,
    ADD problem_since timestamptz;
ALTER TABLE reclaim.outbox ALTER sequence DROP NOT NULL;
ALTER TABLE reclaim.outbox_partition
    ADD has_ids boolean NOT NULL DEFAULT true,
    ADD last_lsn pg_lsn NOT NULL DEFAULT pg_current_wal_insert_lsn();
ALTER TABLE reclaim.ledger ADD kept_until timestamptz;
ALTER TABLE reclaim.dumped_ledger ADD kept_until timestamptz;
