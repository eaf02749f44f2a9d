-- The durably deleting objects of external stores.
CREATE TABLE reclaim.handover (
    object_id    bigint PRIMARY KEY,
    store_id     int NOT NULL,
    available_at timestamptz NOT NULL, -- to claim, after a lease or a back-off
    blocked_by   bigint, -- the last to go of the objects that it must outlive
    freed        bigint  -- once it is gone: its size, or -1 if it was missing
);
CREATE INDEX handover_queue ON reclaim.handover (store_id, available_at, object_id)
    WHERE blocked_by IS NULL AND freed IS NULL;
CREATE INDEX handover_by_blocker ON reclaim.handover (blocked_by)
    WHERE blocked_by IS NOT NULL;

CREATE TABLE reclaim.claim (
    id         bigint PRIMARY KEY,
    store_id   int NOT NULL,
    claimant   text NOT NULL,
    claimed_at timestamptz NOT NULL,
    expires_at timestamptz NOT NULL
);

-- What each claim has yet to confirm.
CREATE TABLE reclaim.claimed (
    claim_id  bigint,
    object_id bigint,
    PRIMARY KEY (claim_id, object_id)
);
CREATE INDEX claimed_by_object ON reclaim.claimed (object_id);
