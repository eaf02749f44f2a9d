ALTER TABLE reclaim.store
    ADD marker_site text,
    ADD grace_from timestamptz NOT NULL DEFAULT '-infinity';
