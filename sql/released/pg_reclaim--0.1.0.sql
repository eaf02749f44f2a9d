\echo Use "CREATE EXTENSION pg_reclaim" to load this file. \quit

-- Only the views in this schema are public interface. The C functions check
-- the caller's rights, and then work on the tables as the schema's owner.
CREATE SCHEMA reclaim;
GRANT USAGE ON SCHEMA reclaim TO PUBLIC;
COMMENT ON SCHEMA reclaim IS 'metadata and views of pg_reclaim';

-- Drawn here and left out of dumps, so that a restored copy can tell.
CREATE TABLE reclaim.installation (id uuid PRIMARY KEY);
INSERT INTO reclaim.installation VALUES (gen_random_uuid());


-- Stores and datasets share their ids, so that one column can name either.
CREATE SEQUENCE reclaim.subject_id_seq AS int;

CREATE TABLE reclaim.store (
    id           int PRIMARY KEY DEFAULT nextval('reclaim.subject_id_seq'),
    name         text NOT NULL UNIQUE,
    kind         text NOT NULL,
    location     text,
    owner        regrole NOT NULL,
    grace        interval NOT NULL,
    options      jsonb NOT NULL,
    token        uuid NOT NULL DEFAULT gen_random_uuid(),
    installation text NOT NULL,
    site         text NOT NULL,
    site_key     text, -- the hash of that site's pg_reclaim.site_file
    since        bigint NOT NULL DEFAULT 0, -- the marker_counter when it was bound
    created_at   timestamptz NOT NULL DEFAULT now()
);

-- What the purge writes, apart from what users do, so that neither waits.
CREATE TABLE reclaim.store_state (
    store_id         int PRIMARY KEY,
    -- No deleting object was condemned after this.
    deleting_through timestamptz NOT NULL DEFAULT '-infinity',
    marker_counter   bigint NOT NULL DEFAULT 0,
    freed_objects    bigint NOT NULL DEFAULT 0,
    freed_bytes      numeric NOT NULL DEFAULT 0,
    last_run         timestamptz
);

CREATE TABLE reclaim.dataset (
    id         int PRIMARY KEY DEFAULT nextval('reclaim.subject_id_seq'),
    name       text NOT NULL UNIQUE,
    kind       text NOT NULL,
    rule       text NOT NULL,
    store_id   int,
    owner      regrole, -- only without a store
    options    jsonb NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    installation text -- only without a store
);
CREATE INDEX dataset_by_store ON reclaim.dataset (store_id);
CREATE INDEX dataset_by_kind ON reclaim.dataset (kind);

CREATE SEQUENCE reclaim.object_id_seq;

-- object.h knows the order of the columns up to "deleting_at". The fill factor
-- leaves room for a HOT update of every row, when it is marked as deleting.
CREATE TABLE reclaim.object (
    id             bigint PRIMARY KEY DEFAULT nextval('reclaim.object_id_seq'),
    bytes          bigint NOT NULL,
    created_at     timestamptz NOT NULL,
    store_id       int NOT NULL,
    dataset_id     int NOT NULL,
    state          text NOT NULL, -- live, condemned or deleting
    key            text COLLATE "C" NOT NULL,
    condemned_at   timestamptz,
    condemned_xid  xid8,
    outlives       bigint[], -- the objects that must be gone before it goes
    deleting_at    timestamptz,
    setback        text, -- the hold from the last attempt: error or lock
    setback_holder text,
    setback_detail text,
    attempts       int,
    tried_at       timestamptz,
    retry_at       timestamptz -- infinity: handed over to an agent
) WITH (fillfactor = 50);
CREATE UNIQUE INDEX object_by_key ON reclaim.object (store_id, key);
CREATE INDEX object_by_dataset ON reclaim.object (dataset_id, id);
CREATE INDEX object_queue ON reclaim.object (store_id, condemned_at, id);

-- history.c knows the order of the columns.
CREATE TABLE reclaim.deletion (
    deleted_at   timestamptz NOT NULL,
    condemned_at timestamptz NOT NULL,
    bytes        bigint NOT NULL,
    store_id     int NOT NULL,
    key          text COLLATE "C" NOT NULL,
    dataset      text NOT NULL,
    outcome      text NOT NULL, -- deleted, missing or hidden
    reused       boolean NOT NULL DEFAULT false -- see object_announce_reuse()
);
CREATE INDEX deletion_by_key ON reclaim.deletion (store_id, key);
CREATE INDEX deletion_by_time ON reclaim.deletion (deleted_at);

CREATE TABLE reclaim.pin (
    store_id int,
    key      text COLLATE "C",
    name     text,
    since    timestamptz NOT NULL,
    until    timestamptz,
    PRIMARY KEY (store_id, key, name)
);
CREATE INDEX pin_by_expiry ON reclaim.pin (until) WHERE until IS NOT NULL;

CREATE TABLE reclaim.suspension (
    store_id int,
    name     text,
    since    timestamptz NOT NULL,
    until    timestamptz,
    PRIMARY KEY (store_id, name)
);

-- Objects marked as deleting in each minute of the last day, for the brake.
CREATE TABLE reclaim.tally (
    store_id int,
    minute   timestamptz,
    objects  bigint NOT NULL,
    PRIMARY KEY (store_id, minute)
);

-- The standing failure of a whole store or dataset.
CREATE TABLE reclaim.failure (
    subject  int PRIMARY KEY,
    hold     text NOT NULL,
    message  text NOT NULL,
    hint     text,
    attempts int NOT NULL,
    since    timestamptz NOT NULL,
    tried_at timestamptz NOT NULL,
    retry_at timestamptz NOT NULL
);


CREATE FUNCTION reclaim_store_create(
    store text, kind text, location text = NULL, grace interval = '7 days',
    options jsonb = '{}', owner regrole = NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION reclaim_store_create IS 'declare a place where bytes live';

CREATE FUNCTION reclaim_alter(name text, setting text, value text)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION reclaim_alter IS
    'change a setting of a store or a dataset; NULL restores its default';

CREATE FUNCTION reclaim_forget(name text)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION reclaim_forget IS
    'drop the metadata of a dataset or an empty store; deletes no bytes';

CREATE FUNCTION reclaim_pin(
    store text, key text, name text = 'manual', until timestamptz = NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION reclaim_pin IS 'keep an object, whatever its rule says';

CREATE FUNCTION reclaim_unpin(store text, key text, name text = 'manual')
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION reclaim_unpin IS 'lift a pin';

CREATE FUNCTION reclaim_suspend(
    store text, name text = 'manual', until timestamptz = NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION reclaim_suspend IS 'stop new deletions in a store';

CREATE FUNCTION reclaim_resume(store text, name text = 'manual')
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION reclaim_resume IS 'lift a suspension';

CREATE FUNCTION reclaim_explain(store text, key text = NULL)
RETURNS TABLE (key text, hold text, holder text, since timestamptz,
               detail text, hint text)
LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION reclaim_explain IS 'say why each object is still there';

CREATE FUNCTION reclaim_map(dataset text)
RETURNS SETOF text LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION reclaim_map IS
    'draw a bar for each object, live against dead, with its holder';

CREATE PROCEDURE reclaim_purge(store text = NULL)
LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON PROCEDURE reclaim_purge(text) IS
    'delete what is due, and report in a notice';

CREATE PROCEDURE reclaim_purge(
    store text, INOUT objects bigint, INOUT bytes bigint, INOUT failures bigint)
LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON PROCEDURE reclaim_purge(text, bigint, bigint, bigint) IS
    'delete what is due, and report in a row';

CREATE PROCEDURE reclaim_run(store text = NULL)
LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON PROCEDURE reclaim_run(text) IS
    'apply every rule and purge, and report in a notice';

CREATE PROCEDURE reclaim_run(
    store text, INOUT objects bigint, INOUT bytes bigint, INOUT failures bigint)
LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON PROCEDURE reclaim_run(text, bigint, bigint, bigint) IS
    'apply every rule and purge, and report in a row';


CREATE FUNCTION reclaim.fixed(length interval)
RETURNS interval LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN make_interval(secs => extract(epoch FROM length)::float8);
COMMENT ON FUNCTION reclaim.fixed IS
    'internal: an interval in seconds, which no calendar or time zone changes';

CREATE FUNCTION reclaim.may_see(owner regrole)
RETURNS boolean LANGUAGE sql STABLE PARALLEL SAFE
RETURN pg_has_role(owner::oid, 'USAGE') OR pg_has_role('pg_monitor', 'USAGE');
COMMENT ON FUNCTION reclaim.may_see IS
    'internal: whether the views show the user what this role owns';

CREATE FUNCTION reclaim.store_holds(store_id int)
RETURNS TABLE (hold text, holder text, bytes bigint, since timestamptz)
LANGUAGE c AS 'MODULE_PATHNAME', 'reclaim_store_holds';
COMMENT ON FUNCTION reclaim.store_holds IS 'internal: the rows of reclaim.holds';

CREATE FUNCTION reclaim.store_suspension(store_id int)
RETURNS text LANGUAGE c AS 'MODULE_PATHNAME', 'reclaim_store_suspension';
COMMENT ON FUNCTION reclaim.store_suspension IS
    'internal: why a store is suspended';

CREATE FUNCTION reclaim.dataset_suspension(dataset_id int)
RETURNS text LANGUAGE c AS 'MODULE_PATHNAME', 'reclaim_dataset_suspension';
COMMENT ON FUNCTION reclaim.dataset_suspension IS
    'internal: why a dataset''s rule is suspended';

CREATE FUNCTION reclaim.seats()
RETURNS TABLE (pid int, kind text, started timestamptz, last_pass timestamptz,
               activity text, store_id int, dataset_id int, done bigint,
               total bigint)
LANGUAGE c ROWS 4 AS 'MODULE_PATHNAME', 'reclaim_seats';
COMMENT ON FUNCTION reclaim.seats IS 'internal: the rows of reclaim.workers';

-- Every public view starts from one of these two, and is a security barrier.

CREATE VIEW reclaim.visible_store AS
SELECT id, name, kind, location, owner, grace, options, created_at
FROM reclaim.store
WHERE reclaim.may_see(owner);
COMMENT ON VIEW reclaim.visible_store IS 'internal: the stores that the user may see';

CREATE VIEW reclaim.visible_dataset AS
SELECT d.id, d.name, d.kind, d.rule, d.store_id, s.name AS store,
       coalesce(s.owner, d.owner) AS owner, d.options, d.created_at
FROM reclaim.dataset d
LEFT JOIN reclaim.store s ON s.id = d.store_id
WHERE reclaim.may_see(coalesce(s.owner, d.owner));
COMMENT ON VIEW reclaim.visible_dataset IS
    'internal: the datasets that the user may see';

CREATE VIEW reclaim.stores WITH (security_barrier) AS
SELECT name AS store, kind, location, owner, grace, options, created_at
FROM reclaim.visible_store;
COMMENT ON VIEW reclaim.stores IS 'the places where bytes live';

CREATE VIEW reclaim.datasets WITH (security_barrier) AS
SELECT d.name AS dataset, d.kind, d.rule, d.store, d.owner, d.options,
       d.created_at, f.message AS last_error, f.since AS failing_since,
       reclaim.dataset_suspension(d.id) AS suspension
FROM reclaim.visible_dataset d
LEFT JOIN reclaim.failure f ON f.subject = d.id;
COMMENT ON VIEW reclaim.datasets IS 'the datasets, with their rules and settings';

CREATE VIEW reclaim.objects WITH (security_barrier) AS
SELECT s.name AS store, o.key, d.name AS dataset, o.state, o.bytes,
       o.condemned_at, o.condemned_at + reclaim.fixed(s.grace) AS delete_after,
       o.created_at, coalesce(o.attempts, 0) AS attempts,
       o.setback_detail AS last_error, nullif(o.retry_at, 'infinity') AS retry_at
FROM reclaim.visible_store s
JOIN reclaim.object o ON o.store_id = s.id
JOIN reclaim.dataset d ON d.id = o.dataset_id;
COMMENT ON VIEW reclaim.objects IS 'the known objects: live, condemned or deleting';

CREATE VIEW reclaim.history WITH (security_barrier) AS
SELECT s.name AS store, h.key, h.dataset, h.outcome, h.bytes, h.condemned_at,
       h.deleted_at
FROM reclaim.visible_store s
JOIN reclaim.deletion h ON h.store_id = s.id;
COMMENT ON VIEW reclaim.history IS
    'the objects deleted within pg_reclaim.history_retention';

CREATE VIEW reclaim.pins WITH (security_barrier) AS
SELECT s.name AS store, p.key, p.name, p.since, p.until
FROM reclaim.visible_store s
JOIN reclaim.pin p ON p.store_id = s.id
WHERE p.until IS NULL OR p.until > clock_timestamp();
COMMENT ON VIEW reclaim.pins IS 'the pins in force';

CREATE VIEW reclaim.holds WITH (security_barrier) AS
SELECT s.name AS store, h.hold, h.holder, count(*) AS objects,
       sum(h.bytes) AS bytes, min(h.since) AS oldest
FROM reclaim.visible_store s, reclaim.store_holds(s.id) h
GROUP BY 1, 2, 3
ORDER BY bytes DESC, objects DESC, 1, 2, 3;
COMMENT ON VIEW reclaim.holds IS 'where the space is stuck, largest first';

CREATE VIEW reclaim.status WITH (security_barrier) AS
SELECT s.name AS store, s.kind, o.live_objects, o.live_bytes,
       o.condemned_objects, o.condemned_bytes, t.freed_objects, t.freed_bytes,
       CASE WHEN o.first_condemned + reclaim.fixed(s.grace) <= clock_timestamp()
            THEN o.first_condemned + reclaim.fixed(s.grace)
       END AS oldest_overdue,
       o.failures + f.failures AS failures,
       reclaim.store_suspension(s.id) AS suspension,
       greatest(t.last_run, (SELECT max(last_pass) FROM reclaim.seats() w
                             WHERE w.kind = 'worker')) AS last_run,
       coalesce(f.last_error, o.last_error) AS last_error
FROM reclaim.visible_store s
JOIN reclaim.store_state t ON t.store_id = s.id,
LATERAL (
    SELECT count(*) FILTER (WHERE state = 'live') AS live_objects,
           coalesce(sum(bytes) FILTER (WHERE state = 'live'), 0) AS live_bytes,
           count(*) FILTER (WHERE state <> 'live') AS condemned_objects,
           coalesce(sum(bytes) FILTER (WHERE state <> 'live'), 0) AS condemned_bytes,
           min(condemned_at) AS first_condemned,
           count(*) FILTER (WHERE setback = 'error') AS failures,
           min(setback_detail) FILTER (WHERE setback = 'error') AS last_error
    FROM reclaim.object WHERE store_id = s.id) o,
LATERAL (
    SELECT count(*) AS failures,
           (array_agg(message ORDER BY tried_at DESC))[1] AS last_error
    FROM reclaim.failure
    WHERE hold = 'error'
      AND (subject = s.id OR subject IN (SELECT id FROM reclaim.dataset
                                         WHERE store_id = s.id))) f;
COMMENT ON VIEW reclaim.status IS 'the health and the totals of each store';

CREATE VIEW reclaim.workers WITH (security_barrier) AS
SELECT w.pid, w.kind, w.started, w.last_pass, w.activity,
       coalesce(s.name, d.store) AS store, d.name AS dataset,
       CASE WHEN coalesce(s.id, d.id) IS NOT NULL THEN w.done END AS done,
       CASE WHEN coalesce(s.id, d.id) IS NOT NULL THEN w.total END AS total
FROM reclaim.seats() w
LEFT JOIN reclaim.visible_store s ON s.id = w.store_id
LEFT JOIN reclaim.visible_dataset d ON d.id = w.dataset_id;
COMMENT ON VIEW reclaim.workers IS
    'what this database''s worker and running CALLs are doing';


CREATE FUNCTION reclaim_verify(
    store text, min_age interval = '0', listing regclass = NULL)
RETURNS TABLE (key text, problem text, bytes bigint)
LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION reclaim_verify IS
    'report orphans, missing objects and broken invariants; changes nothing';

CREATE FUNCTION reclaim_store_adopt(
    store text, force boolean = false, location text = NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION reclaim_store_adopt IS
    'let this copy of the database delete from a store, and stop its former owner';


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

CREATE FUNCTION reclaim_claim(
    store text, max_objects int = 1000, lease interval = '5 min',
    claimant text = NULL)
RETURNS TABLE (claim bigint, key text) LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION reclaim_claim IS
    'take objects of an external store to delete, in any order';

CREATE FUNCTION reclaim_confirm(
    claim bigint, keys text[], error text = NULL, bytes bigint[] = NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION reclaim_confirm IS
    'report claimed objects as durably deleted, or as failed';

CREATE FUNCTION reclaim_revoke(claim bigint)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION reclaim_revoke IS
    'end a claim whose holder is known to have stopped';

CREATE FUNCTION reclaim.agent_marker(store text)
RETURNS text LANGUAGE c AS 'MODULE_PATHNAME', 'reclaim_agent_marker';
COMMENT ON FUNCTION reclaim.agent_marker IS
    'internal: what pg_reclaim_agent compares with the marker of an external store';

CREATE VIEW reclaim.claims WITH (security_barrier) AS
SELECT s.name AS store, c.id AS claim, c.claimant, c.claimed_at, c.expires_at,
       (SELECT count(*) FROM reclaim.claimed WHERE claim_id = c.id) AS objects
FROM reclaim.visible_store s
JOIN reclaim.claim c ON c.store_id = s.id;
COMMENT ON VIEW reclaim.claims IS 'the claims that are neither confirmed nor revoked';

CREATE VIEW reclaim.handovers WITH (security_barrier) AS
SELECT s.name AS store, o.key, o.bytes,
       CASE WHEN h.freed IS NOT NULL THEN 'gone'
            WHEN h.blocked_by IS NOT NULL THEN 'blocked'
            WHEN h.available_at <= clock_timestamp() THEN 'ready'
            WHEN c.claims <> '{}' THEN 'claimed'
            ELSE 'failed'
       END AS state,
       c.claims, o.condemned_at
FROM reclaim.visible_store s
JOIN reclaim.handover h ON h.store_id = s.id
JOIN reclaim.object o ON o.id = h.object_id,
LATERAL (SELECT ARRAY(SELECT claim_id FROM reclaim.claimed
                      WHERE object_id = h.object_id ORDER BY 1) AS claims) c;
COMMENT ON VIEW reclaim.handovers IS 'the objects that wait for an agent';

CREATE TABLE reclaim.partitioned (
    store_id int PRIMARY KEY,
    relation regclass NOT NULL,
    -- The keys of dropped partitions, which DEFAULT must not take in.
    dropped  int8multirange NOT NULL DEFAULT '{}'
);

-- The table behind each object. trigger.c knows the order of the columns.
CREATE TABLE reclaim.partition (
    id         bigint PRIMARY KEY, -- the object's
    rewrite_id bigint,
    seal       int NOT NULL DEFAULT 0, -- a Seal
    is_retired boolean NOT NULL DEFAULT false, -- a rewrite has detached it
    store_id   int NOT NULL,
    relation   regclass, -- NULL: somebody else has dropped it
    lower_key  bigint NOT NULL,
    upper_key  bigint NOT NULL,
    blocks     bigint NOT NULL, -- of its heap, when it was last measured
    seen_detaching boolean NOT NULL DEFAULT false -- halfway, in an earlier pass
);
CREATE UNIQUE INDEX partition_by_relation ON reclaim.partition (store_id, relation);

CREATE FUNCTION reclaim.partition_trigger()
RETURNS trigger LANGUAGE c AS 'MODULE_PATHNAME', 'reclaim_partition_trigger';
COMMENT ON FUNCTION reclaim.partition_trigger IS
    'internal: refuse writes to a sealed partition, and mirror those to one that is being copied';

CREATE FUNCTION reclaim.default_trigger()
RETURNS trigger LANGUAGE c AS 'MODULE_PATHNAME', 'reclaim_default_trigger';
COMMENT ON FUNCTION reclaim.default_trigger IS
    'internal: keep rows for dropped partitions out of the DEFAULT one';

-- Partitions that are becoming one. mirror.c knows the leading columns.
CREATE TABLE reclaim.rewrite (
    id              bigint PRIMARY KEY,
    phase           int NOT NULL, -- a RewritePhase
    target          regclass, -- the new table
    -- The unique indexes that no partitioned index stands behind.
    own_uniques     text[] NOT NULL,
    finder          text, -- the index by which a row is found in the new table
    store_id        int NOT NULL,
    sources         regclass[] NOT NULL,
    is_filtered     boolean NOT NULL,
    default_checked regclass, -- the DEFAULT partition, once it has our CHECK
    -- The DDL that is to come, each statement with its Stage.
    statements      text[] NOT NULL,
    stages          bigint[] NOT NULL,
    -- Digests of the tables' catalog rows, to tell if anybody did DDL.
    sources_digest  text NOT NULL,
    target_digest   text NOT NULL,
    -- A snapshot that sees this transaction may read the new table.
    complete_xid    xid8
);
CREATE SEQUENCE reclaim.rewrite_id_seq;

-- Rows that the new table has yet to gain (+1) or to lose (-1). An image is a
-- tuple in this server's own layout; no other passes the digests to read it.
CREATE TABLE reclaim.rewrite_change (
    rewrite_id bigint NOT NULL,
    xid        xid8 NOT NULL,
    sign       int NOT NULL,
    image      bytea NOT NULL
);
CREATE INDEX rewrite_change_by_xid ON reclaim.rewrite_change (rewrite_id, xid);

CREATE FUNCTION reclaim.row_hash(record)
RETURNS int LANGUAGE c IMMUTABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'reclaim_row_hash';
COMMENT ON FUNCTION reclaim.row_hash IS
    'internal: what finds a row in a new partition that has no unique key';


-- The C code knows the order of the columns in these tables.

CREATE TABLE reclaim.journal (
    id           int PRIMARY KEY, -- the dataset's
    style        text, -- records or counts, once the writer has shown which; or rows
    open_segment bigint,
    looks_ahead  boolean NOT NULL DEFAULT false, -- a negative has had a later target
    seals        bigint NOT NULL DEFAULT 0
);

CREATE TABLE reclaim.journal_segment (
    id         bigint PRIMARY KEY, -- the object's
    place      bigint NOT NULL, -- in the journal's order
    records    bigint NOT NULL,
    positives  bigint NOT NULL,
    cancelled  bigint NOT NULL, -- by negatives in sealed segments
    live_bytes bigint NOT NULL, -- likewise
    journal_id int NOT NULL,
    sealed     boolean NOT NULL
) WITH (fillfactor = 80);
CREATE INDEX journal_segment_by_place ON reclaim.journal_segment (journal_id, place);

-- Drawn under a journal's lock, so it rises with that journal's history.
CREATE SEQUENCE reclaim.journal_change_seq;

-- How many of the target's positives a segment cancels, and their size. Even
-- with a count of 0, the segment must outlive the target.
CREATE TABLE reclaim.journal_negative (
    segment_id bigint,
    target_id  bigint,
    count      bigint NOT NULL,
    bytes      bigint NOT NULL,
    changed    bigint NOT NULL, -- from journal_change_seq
    ends_tx    boolean NOT NULL, -- it commits or rolls back records of the target
    PRIMARY KEY (segment_id, target_id)
) WITH (fillfactor = 80);
CREATE INDEX journal_negative_by_target
    ON reclaim.journal_negative (target_id, segment_id);

-- The index of live records; bucket.c has the format.
CREATE TABLE reclaim.journal_bucket (
    first_id   bigint,
    journal_id int,
    shares     bytea NOT NULL,
    PRIMARY KEY (journal_id, first_id)
) WITH (fillfactor = 70);

-- What one call has added to a transaction that is still unfinished.
CREATE TABLE reclaim.journal_tx_part (
    tx         bigint,
    segment_id bigint,
    serial     bigint, -- from journal_change_seq
    bytes      bigint NOT NULL,
    created_at timestamptz NOT NULL,
    journal_id int,
    pins       boolean NOT NULL, -- it gave the segment the extra positive
    prepares   boolean NOT NULL,
    records    bigint[] NOT NULL, -- op, id and bytes of each in turn
    PRIMARY KEY (journal_id, tx, segment_id, serial)
);

-- Segments to judge in the next pass. With no unique key, adding never waits.
CREATE TABLE reclaim.journal_spent (
    segment_id bigint NOT NULL,
    place      bigint NOT NULL,
    journal_id int NOT NULL
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000);
CREATE INDEX journal_spent_by_place ON reclaim.journal_spent (journal_id, place);

CREATE FUNCTION journal_create(
    journal text, store text, id_column text = NULL, op_column text = NULL,
    order_column text = NULL, options jsonb = '{}')
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION journal_create IS 'declare a journal, whose segments are in a store';

CREATE FUNCTION journal_append(
    journal text, segment text, ops text[], record_ids bigint[],
    bytes int[] = NULL, txs bigint[] = NULL, first_position bigint = NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION journal_append IS 'report records that were written to a segment';

CREATE FUNCTION journal_add(journal text, segment text, record_id bigint, bytes int = 0)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION journal_add IS 'report a new record';

CREATE FUNCTION journal_update(journal text, segment text, record_id bigint, bytes int = 0)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION journal_update IS 'report a change to a live record';

CREATE FUNCTION journal_delete(journal text, segment text, record_id bigint, bytes int = 0)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION journal_delete IS 'report the deletion of a live record';

CREATE FUNCTION journal_report(
    journal text, segment text, positives bigint, negatives jsonb = '{}',
    bytes bigint = NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION journal_report IS 'report the counts of a finished segment';

CREATE FUNCTION journal_seal(journal text)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION journal_seal IS 'seal the open segment';

CREATE FUNCTION journal_reclaim(name text = NULL, dry_run boolean = false)
RETURNS TABLE (dataset text, store text, key text, bytes bigint)
LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION journal_reclaim IS
    'condemn the segments that no record needs, and start a purge';

CREATE VIEW reclaim.journal_segments WITH (security_barrier) AS
SELECT d.name AS journal, o.key AS segment, s.sealed, s.records, s.positives,
       o.bytes, s.live_bytes - coalesce(n.bytes, 0) AS live_bytes,
       s.positives - s.cancelled - coalesce(n.count, 0) AS live_positives,
       s.place, o.state, o.created_at
FROM reclaim.visible_dataset d
JOIN reclaim.journal j ON j.id = d.id
JOIN reclaim.journal_segment s ON s.journal_id = d.id
JOIN reclaim.object o ON o.id = s.id
LEFT JOIN reclaim.journal_negative n
       ON n.segment_id = j.open_segment AND n.target_id = s.id;
COMMENT ON VIEW reclaim.journal_segments IS
    'the segments of each journal; "place" gives their order';

CREATE VIEW reclaim.journal_transactions WITH (security_barrier) AS
SELECT d.name AS journal, p.tx, bool_or(p.prepares) AS prepared,
       (sum(cardinality(p.records)) / 3)::bigint AS records, sum(p.bytes)::bigint AS bytes,
       count(DISTINCT p.segment_id) AS segments, min(p.created_at) AS started_at
FROM reclaim.visible_dataset d
JOIN reclaim.journal_tx_part p ON p.journal_id = d.id
GROUP BY d.name, p.tx;
COMMENT ON VIEW reclaim.journal_transactions IS
    'the journal transactions that are neither committed nor rolled back';


-- What a pass writes, apart from what writers do, so that neither waits.
CREATE TABLE reclaim.journal_review (
    id       int PRIMARY KEY, -- the journal's
    at_seals bigint NOT NULL -- when to ask again whether a compaction is due
);

CREATE FUNCTION journal_compaction_plan(journal text, force boolean = false)
RETURNS TABLE (segment text, bytes bigint, live_bytes bigint, record_ids bigint[],
               txs bigint[], as_of bigint)
LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION journal_compaction_plan IS
    'the segments to rewrite and what to keep of each, if a compaction is due';

CREATE FUNCTION journal_compacted(
    journal text, inputs text[], output text, as_of bigint = NULL, bytes bigint = NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION journal_compacted IS
    'put a compaction''s output in the place of its inputs, and condemn them';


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

CREATE FUNCTION journal_unseal(journal text, segment text)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION journal_unseal IS
    'let this transaction change a sealed partition, and have the journal read again';

CREATE PROCEDURE journal_compact(journal text)
LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON PROCEDURE journal_compact IS
    'rewrite the sparse partitions of a journal''s table, while it is in use';

-- The C code knows the order of the columns in these tables. An entry that is
-- not in memory is filed under the family ''.

CREATE TABLE reclaim.wal (
    id           int PRIMARY KEY, -- the dataset's
    open_segment bigint
);

-- A held segment watches one thing that holds it, and is not judged again until
-- that has moved past watch_seq. See judge.c.
CREATE TABLE reclaim.wal_segment (
    id           bigint PRIMARY KEY, -- the object's
    wal_id       int NOT NULL,
    stage        text NOT NULL, -- open, due, held, retained or spent
    sealed_at    timestamptz,
    watch_holder bigint, -- a region or a retention
    watch_family text COLLATE "C",
    watch_seq    bigint,
    ids          int8range -- from its lowest id to its highest, once it is spent
);
CREATE INDEX wal_segment_by_stage ON reclaim.wal_segment (wal_id, stage, id);
CREATE INDEX wal_segment_by_watch
    ON reclaim.wal_segment (watch_holder, watch_family, watch_seq);

-- Regions and retentions share their ids, so that a segment can watch either.
CREATE SEQUENCE reclaim.wal_holder_id_seq;

-- Appends lock a row FOR KEY SHARE, and all that changes its families FOR NO KEY
-- UPDATE. Neither writes it, so it gathers no dead versions.
CREATE TABLE reclaim.wal_region (
    id        bigint PRIMARY KEY DEFAULT nextval('reclaim.wal_holder_id_seq'),
    first_seq bigint NOT NULL DEFAULT 0, -- lower ids were its parents'
    wal_id    int NOT NULL,
    shut      boolean NOT NULL DEFAULT false,
    name      text COLLATE "C" NOT NULL
);
CREATE UNIQUE INDEX wal_region_by_name ON reclaim.wal_region (wal_id, name);

-- Appends only insert here. A flush, or the worker, later folds the rows into
-- wal_family and wal_mark.
CREATE TABLE reclaim.wal_edit (
    segment_id bigint NOT NULL,
    region_id  bigint NOT NULL,
    lowest     bigint NOT NULL,
    highest    bigint NOT NULL,
    since      timestamptz NOT NULL,
    wal_id     int NOT NULL,
    family     text COLLATE "C" NOT NULL
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 10000);
CREATE INDEX wal_edit_by_region ON reclaim.wal_edit (wal_id, region_id, since);
CREATE INDEX wal_edit_by_segment ON reclaim.wal_edit (segment_id, region_id, family);

CREATE TABLE reclaim.wal_family (
    wal_id           int,
    region_id        bigint,
    family           text COLLATE "C",
    lowest           bigint,
    flushing         bigint,
    highest          bigint,
    flushing_through bigint, -- the highest id that the running flush covers
    in_flush         boolean NOT NULL DEFAULT false,
    closed           boolean NOT NULL DEFAULT false,
    PRIMARY KEY (wal_id, region_id, family)
) WITH (fillfactor = 70);

-- A family's ids in one segment.
CREATE TABLE reclaim.wal_mark (
    segment_id bigint,
    region_id  bigint,
    lowest     bigint NOT NULL,
    highest    bigint NOT NULL,
    since      timestamptz NOT NULL,
    family     text COLLATE "C",
    PRIMARY KEY (segment_id, region_id, family)
) WITH (fillfactor = 80);

CREATE TABLE reclaim.wal_flush (
    region_id    bigint PRIMARY KEY,
    started_at   timestamptz NOT NULL,
    wal_id       int NOT NULL,
    all_families boolean NOT NULL,
    slow         boolean NOT NULL DEFAULT false
);
CREATE INDEX wal_flush_by_age ON reclaim.wal_flush (wal_id, slow, started_at);

-- Edits hold more than max_segments, from this segment to that. Whatever holds
-- the oldest is asked to flush.
CREATE TABLE reclaim.wal_excess (
    wal_id int PRIMARY KEY,
    oldest bigint NOT NULL,
    newest bigint NOT NULL,
    since  timestamptz NOT NULL
);

-- A merge waits for this region's flush.
CREATE TABLE reclaim.wal_request (
    wal_id    int,
    region_id bigint,
    since     timestamptz NOT NULL,
    PRIMARY KEY (wal_id, region_id)
);

CREATE TABLE reclaim.wal_retention (
    id       bigint NOT NULL UNIQUE DEFAULT nextval('reclaim.wal_holder_id_seq'),
    from_seq bigint NOT NULL,
    to_seq   bigint,
    since    timestamptz NOT NULL,
    wal_id   int,
    holder   text,
    PRIMARY KEY (wal_id, holder)
) WITH (fillfactor = 50);

-- The ids that went with deleted segments.
CREATE TABLE reclaim.wal_gone (
    wal_id int PRIMARY KEY,
    ids    int8multirange NOT NULL
);

-- The holders that have moved since the last pass; 0 stands for a setting. With
-- no unique key, adding never waits.
CREATE TABLE reclaim.wal_change (
    holder bigint NOT NULL,
    wal_id int NOT NULL
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000);
CREATE INDEX wal_change_by_wal ON reclaim.wal_change (wal_id, holder);

-- A file of an archive of PostgreSQL's WAL. Its ids are LSNs.
CREATE TABLE reclaim.wal_file (
    id       bigint PRIMARY KEY, -- the object's
    timeline bigint NOT NULL,
    lowest   bigint, -- NULL for a history file
    highest  bigint,
    modified timestamptz NOT NULL,
    wal_id   int NOT NULL,
    spent    boolean NOT NULL DEFAULT false,
    form     text NOT NULL -- segment, partial, label or history
);
CREATE INDEX wal_file_by_place ON reclaim.wal_file (wal_id, spent, lowest, id);
CREATE INDEX wal_file_by_name ON reclaim.wal_file (wal_id, form, timeline, lowest);
CREATE INDEX wal_file_by_time ON reclaim.wal_file (wal_id, modified);

CREATE FUNCTION wal_create(
    wal text, store text, max_segments bigint = 32, format text = NULL,
    slow_flush interval = NULL, segment_size text = NULL, slots boolean = NULL,
    recovery_window interval = NULL, list_interval interval = NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION wal_create IS
    'declare a write-ahead log, or an archive of PostgreSQL''s, in a store';

CREATE FUNCTION wal_append(
    wal text, segment text, region text, families text[], seq bigint,
    in_memory boolean = true)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION wal_append IS 'report an edit that was written to a segment';

CREATE FUNCTION wal_append_many(
    wal text, segment text, regions text[], families text[], seqs bigint[],
    in_memory boolean[] = NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION wal_append_many IS 'report edits, of one family each';

CREATE FUNCTION wal_roll(wal text, segment text = NULL, bytes bigint = NULL)
RETURNS TABLE (region text, highest bigint) LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION wal_roll IS
    'seal the open segment, whose size is "bytes", and perhaps name the next';

CREATE FUNCTION wal_flush_start(wal text, region text, families text[] = NULL)
RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION wal_flush_start IS
    'begin a flush, and return the lowest id that it leaves unflushed';

CREATE FUNCTION wal_flush_start_at(wal text, region text, seqs jsonb)
RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION wal_flush_start_at IS
    'begin a flush of each named family''s edits below an id';

CREATE FUNCTION wal_flush_complete(wal text, region text, max_flushed bigint = NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION wal_flush_complete IS 'report that a region''s flush is durable';

CREATE FUNCTION wal_flush_abort(wal text, region text)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION wal_flush_abort IS 'report that a region''s flush was given up';

CREATE FUNCTION wal_flushed(wal text, region text, through bigint)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION wal_flushed IS 'report that a region''s edits up to an id are durable';

CREATE FUNCTION wal_update_store(
    wal text, region text, family text, seq bigint, only_if_greater boolean = true)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION wal_update_store IS
    'set a family''s lowest id after a compaction in memory';

CREATE FUNCTION wal_region_close(wal text, region text, force boolean = false)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION wal_region_close IS 'clear a region, until its next append';

CREATE FUNCTION wal_lowest(wal text, region text, family text = NULL)
RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION wal_lowest IS 'the lowest id that is unflushed or being flushed';

CREATE FUNCTION wal_all_lower(wal text, seqs jsonb)
RETURNS boolean LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION wal_all_lower IS
    'whether each region''s given id is below its lowest';

CREATE FUNCTION wal_find_lower(wal text, seqs jsonb)
RETURNS TABLE (region text, family text) LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION wal_find_lower IS
    'the families whose lowest unflushed id is at or below their region''s given id';

CREATE FUNCTION wal_flush_needed(wal text)
RETURNS TABLE (region text, family text) LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION wal_flush_needed IS
    'what must start flushing to free the oldest held segment, or for a merge';

CREATE FUNCTION wal_retain(wal text, holder text, from_seq bigint, to_seq bigint = NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION wal_retain IS 'keep the segments that have a range of ids';

CREATE FUNCTION wal_retain_lsn(wal text, holder text, from_lsn pg_lsn, to_lsn pg_lsn = NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION wal_retain_lsn IS 'keep the files of an archive that have a range of LSNs';

CREATE FUNCTION wal_release(wal text, holder text)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION wal_release IS 'let go of what a holder retains';

CREATE FUNCTION wal_reclaim(name text = NULL, dry_run boolean = false)
RETURNS TABLE (dataset text, store text, key text, bytes bigint)
LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION wal_reclaim IS
    'condemn the segments that nothing needs, and start a purge';

-- Whoever reads through these two cannot tell whether an edit has been folded.

CREATE VIEW reclaim.wal_family_now AS
SELECT wal_id, region_id, family, min(lowest) AS lowest, min(flushing) AS flushing,
       max(highest) AS highest, max(flushing_through) AS flushing_through,
       bool_or(in_flush) AS in_flush, bool_and(closed) AS closed
FROM (SELECT * FROM reclaim.wal_family
      UNION ALL
      SELECT wal_id, region_id, family, CASE WHEN family <> '' THEN lowest END,
             NULL::bigint, highest, NULL::bigint, false, false
      FROM reclaim.wal_edit) f
GROUP BY wal_id, region_id, family;
COMMENT ON VIEW reclaim.wal_family_now IS 'internal: each family, with its newest edits';

CREATE VIEW reclaim.wal_mark_now AS
SELECT segment_id, region_id, family, min(lowest) AS lowest, max(highest) AS highest,
       min(since) AS since
FROM (SELECT segment_id, region_id, family, lowest, highest, since FROM reclaim.wal_mark
      UNION ALL
      SELECT segment_id, region_id, family, lowest, highest, since FROM reclaim.wal_edit) m
GROUP BY segment_id, region_id, family;
COMMENT ON VIEW reclaim.wal_mark_now IS
    'internal: each family''s ids in each segment, with the newest edits';

CREATE VIEW reclaim.wal_must_flush AS
SELECT m.segment_id, r.name AS region, f.family, f.lowest
FROM reclaim.wal_mark_now m,
LATERAL (SELECT * FROM reclaim.wal_region WHERE id = m.region_id OFFSET 0) r,
LATERAL (SELECT * FROM reclaim.wal_family_now
         WHERE wal_id = r.wal_id AND region_id = r.id OFFSET 0) f
WHERE m.family IN ('', f.family) AND f.lowest <= m.highest;
COMMENT ON VIEW reclaim.wal_must_flush IS
    'internal: the families that hold each segment and are not flushing it';

CREATE VIEW reclaim.wal_must_flush_to_merge AS
SELECT q.wal_id, r.name AS region, f.family, f.lowest, q.since
FROM reclaim.wal_request q,
LATERAL (SELECT * FROM reclaim.wal_region WHERE id = q.region_id OFFSET 0) r,
LATERAL (SELECT * FROM reclaim.wal_family_now
         WHERE wal_id = q.wal_id AND region_id = q.region_id OFFSET 0) f
WHERE f.lowest <= f.highest;
COMMENT ON VIEW reclaim.wal_must_flush_to_merge IS
    'internal: the families that a merge waits for and that are not flushing';

CREATE VIEW reclaim.wal_families WITH (security_barrier) AS
SELECT d.name AS wal, r.name AS region, f.family, f.lowest, f.flushing, f.highest
FROM reclaim.visible_dataset d
JOIN reclaim.wal_region r ON r.wal_id = d.id,
LATERAL (SELECT * FROM reclaim.wal_family_now
         WHERE wal_id = d.id AND region_id = r.id OFFSET 0) f
WHERE f.family <> '' AND NOT f.closed;
COMMENT ON VIEW reclaim.wal_families IS
    'each family''s lowest unflushed id, lowest id being flushed, and highest id';

CREATE VIEW reclaim.wal_regions WITH (security_barrier) AS
SELECT d.name AS wal, r.name AS region,
       CASE WHEN r.shut THEN 'shut' WHEN f.closed THEN 'closed' ELSE 'open' END AS state,
       f.lowest, f.flushing, f.highest, greatest(r.first_seq, f.highest + 1) AS next_seq,
       u.started_at AS flushing_since, coalesce(u.slow, false) AS flush_is_slow
FROM reclaim.visible_dataset d
JOIN reclaim.wal_region r ON r.wal_id = d.id
LEFT JOIN reclaim.wal_flush u ON u.region_id = r.id,
LATERAL (SELECT min(lowest) AS lowest, min(flushing) AS flushing,
                max(highest) AS highest, bool_and(closed) AS closed
         FROM reclaim.wal_family_now WHERE wal_id = d.id AND region_id = r.id) f;
COMMENT ON VIEW reclaim.wal_regions IS 'each region''s ids, and its running flush';

CREATE VIEW reclaim.wal_segments WITH (security_barrier) AS
SELECT d.name AS wal, o.key AS segment, s.stage <> 'open' AS sealed, m.lowest,
       m.highest, o.bytes, o.state, s.id AS place, o.created_at, s.sealed_at
FROM reclaim.visible_dataset d
JOIN reclaim.wal_segment s ON s.wal_id = d.id
JOIN reclaim.object o ON o.id = s.id,
LATERAL (SELECT min(lowest) AS lowest, max(highest) AS highest
         FROM reclaim.wal_mark_now WHERE segment_id = s.id) m;
COMMENT ON VIEW reclaim.wal_segments IS
    'the segments of each wal; "place" gives their order';

CREATE VIEW reclaim.wal_flush_requests WITH (security_barrier) AS
SELECT d.name AS wal, q.region, q.family, text 'max_segments' AS reason, q.lowest, e.since
FROM reclaim.visible_dataset d
JOIN reclaim.wal_excess e ON e.wal_id = d.id,
LATERAL (SELECT DISTINCT * FROM reclaim.wal_must_flush WHERE segment_id = e.oldest OFFSET 0) q
UNION ALL
SELECT d.name, q.region, q.family, 'merge', q.lowest, q.since
FROM reclaim.visible_dataset d
JOIN reclaim.wal_must_flush_to_merge q ON q.wal_id = d.id;
COMMENT ON VIEW reclaim.wal_flush_requests IS 'the families that are asked to flush';

CREATE VIEW reclaim.wal_holders WITH (security_barrier) AS
SELECT d.name AS wal, h.holder, h.from_seq, h.to_seq, a.origin + h.from_seq AS from_lsn,
       a.origin + h.to_seq AS to_lsn, h.since
FROM reclaim.visible_dataset d
JOIN reclaim.wal_retention h ON h.wal_id = d.id
LEFT JOIN (VALUES (pg_lsn '0/0')) a (origin) ON d.options ? 'format';
COMMENT ON VIEW reclaim.wal_holders IS 'the ranges that standbys and backups retain';

CREATE VIEW reclaim.wal_files WITH (security_barrier) AS
SELECT d.name AS wal, o.key, f.form, f.timeline, pg_lsn '0/0' + f.lowest AS first_lsn,
       pg_lsn '0/0' + f.highest AS last_lsn, o.bytes, f.modified, o.state
FROM reclaim.visible_dataset d
JOIN reclaim.wal_file f ON f.wal_id = d.id
JOIN reclaim.object o ON o.id = f.id;
COMMENT ON VIEW reclaim.wal_files IS 'the files of each archive, as it was last listed';


CREATE SEQUENCE reclaim.ledger_id_seq;

-- metadata.c knows the order of the columns.
CREATE TABLE reclaim.ledger (
    id             bigint PRIMARY KEY,
    last_entry     bigint NOT NULL, -- until it is closed: as far as reported
    length         bigint NOT NULL,
    entries_before bigint NOT NULL, -- running totals over its topic
    bytes_before   bigint NOT NULL,
    version        bigint NOT NULL,
    created_at     timestamptz NOT NULL,
    closed_at      timestamptz,
    object_id      bigint, -- only with a key
    topic_id       int,
    owner          regrole, -- only without a topic
    ensemble_size  int NOT NULL,
    write_quorum   int NOT NULL,
    ack_quorum     int NOT NULL,
    in_recovery    boolean NOT NULL,
    replicating    boolean NOT NULL,
    condemned      boolean NOT NULL, -- trimmed, but its object is still there
    first_entries  bigint[] NOT NULL, -- of each ensemble, ascending
    members        text[] NOT NULL, -- of each ensemble in turn
    digest         text NOT NULL,
    password       bytea,
    custom         jsonb NOT NULL
) WITH (fillfactor = 90);
CREATE INDEX ledger_by_topic ON reclaim.ledger (topic_id, condemned, id);
CREATE INDEX ledger_by_object ON reclaim.ledger (object_id);

CREATE FUNCTION ledger_create(
    ensemble text[], write_quorum int, ack_quorum int, topic text = NULL,
    key text = NULL, digest text = 'crc32', password bytea = NULL,
    custom jsonb = '{}')
RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION ledger_create IS 'open a new ledger, and return its id';

CREATE FUNCTION ledger_progress(ledger bigint, last_entry bigint, length bigint)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION ledger_progress IS 'report how far an open ledger has got';

CREATE FUNCTION ledger_change_ensemble(
    ledger bigint, first_entry bigint, ensemble text[], version bigint = NULL)
RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION ledger_change_ensemble IS
    'write an open ledger to other bookies from an entry on; returns the new version';

CREATE FUNCTION ledger_recover(ledger bigint, version bigint = NULL)
RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION ledger_recover IS
    'fence off the writer of an open ledger; returns the new version';

CREATE FUNCTION ledger_close(
    ledger bigint, last_entry bigint, length bigint, version bigint = NULL,
    closed_at timestamptz = NULL)
RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION ledger_close IS 'fix the end of a ledger; returns the new version';

CREATE FUNCTION ledger_replicating(ledger bigint, replicating boolean = true)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION ledger_replicating IS
    'keep every copy of a ledger while it is being re-replicated';

CREATE FUNCTION ledger_replace_bookie(
    ledger bigint, old_bookie text, new_bookie text, version bigint = NULL)
RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION ledger_replace_bookie IS
    'record that another bookie has taken over a copy; returns the new version';

CREATE FUNCTION ledger_delete(ledger bigint)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION ledger_delete IS 'drop the metadata of a ledger, and queue its bytes';

CREATE FUNCTION ledger_ensemble_at(ledger bigint, entry bigint)
RETURNS text[] LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION ledger_ensemble_at IS 'the ensemble of an entry';

CREATE FUNCTION ledger_write_set(ledger bigint, entry bigint)
RETURNS text[] LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION ledger_write_set IS 'the bookies that an entry is written to';

CREATE FUNCTION ledger_password(ledger bigint)
RETURNS bytea LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION ledger_password IS 'the password of a ledger, for its owner';

CREATE VIEW reclaim.ledgers WITH (security_barrier) AS
SELECT l.id AS ledger, d.name AS topic,
       CASE WHEN l.closed_at IS NOT NULL THEN 'closed'
            WHEN l.in_recovery THEN 'in_recovery' ELSE 'open' END AS state,
       CASE WHEN l.closed_at IS NULL THEN -1 ELSE l.last_entry END AS last_entry,
       CASE WHEN l.closed_at IS NULL THEN 0 ELSE l.length END AS length,
       l.password IS NOT NULL AS has_password, l.version, l.ensemble_size,
       l.write_quorum, l.ack_quorum, l.digest, l.custom, l.created_at, l.closed_at,
       l.last_entry AS progress_entry, l.length AS progress_length, o.key,
       l.condemned, l.replicating, coalesce(d.owner, l.owner) AS owner
FROM reclaim.ledger l
LEFT JOIN reclaim.visible_dataset d ON d.id = l.topic_id
LEFT JOIN reclaim.object o ON o.id = l.object_id
WHERE d.id IS NOT NULL OR l.topic_id IS NULL AND reclaim.may_see(l.owner);
COMMENT ON VIEW reclaim.ledgers IS 'the metadata of each ledger, but for its password';

CREATE VIEW reclaim.ledger_ensembles WITH (security_barrier) AS
SELECT l.id AS ledger, e.first_entry,
       l.members[(e.n - 1) * l.ensemble_size + 1 : e.n * l.ensemble_size] AS ensemble
FROM reclaim.ledger l
LEFT JOIN reclaim.visible_dataset d ON d.id = l.topic_id,
unnest(l.first_entries) WITH ORDINALITY e (first_entry, n)
WHERE d.id IS NOT NULL OR l.topic_id IS NULL AND reclaim.may_see(l.owner);
COMMENT ON VIEW reclaim.ledger_ensembles IS
    'the bookies of each ledger, from each first entry on';


-- The C code knows the order of the columns in these tables.

-- Locking a row is the right to add to the topic, or to its set of cursors.
CREATE TABLE reclaim.topic (
    id            int PRIMARY KEY, -- the dataset's
    cursors       int NOT NULL, -- how many, so that a half-done restore shows
    newest_ledger bigint
);

-- The mark: all up to this entry is acknowledged. On partitions the ledger is
-- 0, and the entry is an id.
CREATE TABLE reclaim.topic_cursor (
    ledger_id bigint NOT NULL,
    entry     bigint NOT NULL,
    singles   bigint NOT NULL, -- its rows in topic_single
    moved_at  timestamptz NOT NULL,
    topic_id  int,
    name      text COLLATE "C",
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

CREATE FUNCTION topic_create(
    topic text, store text = NULL, retention_time interval = NULL,
    retention_bytes bigint = NULL, cursors text[] = '{}', ttl interval = NULL,
    backlog_bytes bigint = NULL, backlog_policy text = 'refuse',
    id_column text = NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION topic_create IS 'declare a topic, of ledgers or on a partitioned table';

CREATE FUNCTION topic_rollover_due(topic text)
RETURNS boolean LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION topic_rollover_due IS
    'whether the writer should close the open ledger and start another';

CREATE FUNCTION topic_reclaim(name text = NULL, dry_run boolean = false)
RETURNS TABLE (dataset text, store text, key text, bytes bigint)
LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION topic_reclaim IS
    'trim what every cursor has passed and retention has let go, and start a purge';

CREATE FUNCTION cursor_create(topic text, cursor text)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION cursor_create IS 'add a consumer, before the oldest entry';

CREATE FUNCTION cursor_drop(topic text, cursor text)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION cursor_drop IS 'remove a consumer, and so its hold';

CREATE FUNCTION cursor_ack(
    topic text, cursor text, ledger bigint, entry bigint, cumulative boolean = true)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION cursor_ack(text, text, bigint, bigint, boolean) IS
    'acknowledge all up to an entry, or that entry alone';

CREATE FUNCTION cursor_seek(topic text, cursor text, ledger bigint, entry bigint)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION cursor_seek(text, text, bigint, bigint) IS
    'move a cursor either way, so that it reads on after this entry';

CREATE FUNCTION reclaim.cursor_backlog(
    topic_id int, ledger bigint, entry bigint,
    OUT entries bigint, OUT bytes bigint, OUT since timestamptz)
RETURNS SETOF record LANGUAGE c ROWS 1 AS 'MODULE_PATHNAME', 'reclaim_cursor_backlog';
COMMENT ON FUNCTION reclaim.cursor_backlog IS 'internal: what lies beyond a mark';

CREATE VIEW reclaim.cursors WITH (security_barrier) AS
SELECT d.name AS topic, c.name AS cursor, nullif(c.ledger_id, 0) AS ledger,
       CASE WHEN c.ledger_id <> 0 THEN c.entry END AS entry,
       CASE WHEN s.kind = 'partitions' THEN c.entry END AS id,
       b.entries - c.singles AS backlog_entries,
       b.bytes AS backlog_bytes, clock_timestamp() - b.since AS backlog_age,
       c.singles AS single_acks, c.moved_at
FROM reclaim.visible_dataset d
LEFT JOIN reclaim.store s ON s.id = d.store_id
JOIN reclaim.topic_cursor c ON c.topic_id = d.id
LEFT JOIN reclaim.cursor_backlog(d.id, c.ledger_id, c.entry) b ON true;
COMMENT ON VIEW reclaim.cursors IS 'the mark and the backlog of each cursor';


-- How many bytes of a ledger an entry log holds.
CREATE TABLE reclaim.bookie_share (
    log_id    bigint, -- the object's
    ledger_id bigint,
    bytes     bigint NOT NULL,
    bookie_id int NOT NULL,
    PRIMARY KEY (log_id, ledger_id)
);
CREATE INDEX bookie_share_by_ledger ON reclaim.bookie_share (ledger_id);

-- Entry logs to judge in the next pass. With no unique key, adding never waits.
CREATE TABLE reclaim.bookie_due (
    log_id    bigint NOT NULL,
    bookie_id int NOT NULL
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000);
CREATE INDEX bookie_due_by_bookie ON reclaim.bookie_due (bookie_id, log_id);

CREATE FUNCTION bookie_create(bookie text, store text)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION bookie_create IS 'declare a bookie, whose entry logs are in a store';

CREATE FUNCTION bookie_report(bookie text, entry_log text, ledgers jsonb)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION bookie_report IS
    'report a finished entry log, with the bytes of each ledger in it';

CREATE FUNCTION bookie_compaction_plan(bookie text, major boolean = false)
RETURNS TABLE (entry_log text, bytes bigint, live_bytes bigint,
               live_share float8, ledgers jsonb)
LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION bookie_compaction_plan IS
    'the entry logs worth compacting, emptiest first, with the ledgers to copy';

CREATE FUNCTION bookie_compacted(bookie text, inputs text[], output text, ledgers jsonb)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION bookie_compacted IS
    'report a new entry log that holds all that is live in some old ones';

CREATE FUNCTION bookie_reclaim(name text = NULL, dry_run boolean = false)
RETURNS TABLE (dataset text, store text, key text, bytes bigint)
LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION bookie_reclaim IS
    'condemn the entry logs with no live ledger, and start a purge';

-- The one definition of a ledger that is live on a bookie.
CREATE VIEW reclaim.live_share AS
SELECT s.log_id, s.ledger_id, s.bytes, l.topic_id, l.created_at
FROM reclaim.bookie_share s
JOIN reclaim.dataset b ON b.id = s.bookie_id
JOIN reclaim.ledger l ON l.id = s.ledger_id
WHERE l.closed_at IS NULL OR l.replicating OR b.name = ANY (l.members);
COMMENT ON VIEW reclaim.live_share IS 'internal: the live ledgers of each entry log';

CREATE VIEW reclaim.entry_logs WITH (security_barrier) AS
SELECT d.name AS bookie, o.key AS entry_log, o.state, o.bytes, s.live_bytes,
       s.live_ledgers, o.created_at
FROM reclaim.visible_dataset d
JOIN reclaim.object o ON o.dataset_id = d.id,
LATERAL (SELECT coalesce(sum(bytes), 0)::bigint AS live_bytes, count(*) AS live_ledgers
         FROM reclaim.live_share WHERE log_id = o.id) s
WHERE d.kind = 'bookie';
COMMENT ON VIEW reclaim.entry_logs IS 'the entry logs of each bookie, live against dead';


-- A topic on partitions.
CREATE TABLE reclaim.outbox (
    id           int PRIMARY KEY, -- the dataset's
    sequence     regclass NOT NULL,
    start        bigint NOT NULL, -- below every id
    gone_through bigint NOT NULL -- the highest id that was dropped
);

-- What is known of a finished partition.
CREATE TABLE reclaim.outbox_partition (
    id        bigint PRIMARY KEY, -- the object's
    first_id  bigint, -- NULL: it is empty
    last_id   bigint,
    closed_at timestamptz NOT NULL,
    topic_id  int NOT NULL,
    is_final  boolean NOT NULL -- the ids were read after it was sealed
);
CREATE INDEX outbox_partition_by_topic ON reclaim.outbox_partition (topic_id, id);

-- No row at or below this id may be inserted, except by the holders. frontier.c
-- knows the order of the columns. With no unique key, adding never waits.
CREATE TABLE reclaim.outbox_fence (
    topic_id int NOT NULL,
    is_quota boolean NOT NULL, -- not a horizon: the backlog is full
    id       bigint NOT NULL,
    holders  bigint[] NOT NULL -- virtual transaction ids; none: it is a horizon
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000);
CREATE INDEX outbox_fence_by_id ON reclaim.outbox_fence (topic_id, id);

-- Stable, so that an index can use it. It is the same for a whole statement.
CREATE FUNCTION topic_horizon(topic text)
RETURNS bigint LANGUAGE c STABLE AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION topic_horizon IS
    'the id up to which the caller sees every row that will ever commit';

CREATE FUNCTION cursor_ack(topic text, cursor text, id bigint)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'cursor_ack_id';
COMMENT ON FUNCTION cursor_ack(text, text, bigint) IS 'acknowledge all rows up to an id';

CREATE FUNCTION cursor_seek(topic text, cursor text, id bigint)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'cursor_seek_id';
COMMENT ON FUNCTION cursor_seek(text, text, bigint) IS
    'move a cursor either way, so that it reads on after this id';

CREATE FUNCTION cursor_position(topic text, cursor text)
RETURNS bigint LANGUAGE c STABLE AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION cursor_position IS 'the last id that a cursor has acknowledged';

CREATE FUNCTION reclaim.id_trigger()
RETURNS trigger LANGUAGE c AS 'MODULE_PATHNAME', 'reclaim_id_trigger';
COMMENT ON FUNCTION reclaim.id_trigger IS
    'internal: refuse a row whose id a consumer may have passed';


CREATE TABLE reclaim.gc_collection (
    id          int PRIMARY KEY, -- the dataset's
    identity    uuid NOT NULL DEFAULT gen_random_uuid(), -- as nodes know it
    epoch       bigint NOT NULL DEFAULT 0, -- rises when a copy takes over
    session_tag int NOT NULL, -- in its sessions' ids; the same on all nodes
    swept_at    timestamptz, -- by the worker
    sweep_error text
);

-- How far the writers that were open at each fence have been waited out.
CREATE TABLE reclaim.gc_barrier (
    collection_id int PRIMARY KEY,
    settled_below xid8 NOT NULL, -- fences with a lower xid need no more waiting
    pending_below xid8 NOT NULL, -- and so will these,
    writers_below xid8 NOT NULL  -- once every xid below this has ended
);

-- An expression is kept as text. As part of a trigger it would stand in the
-- way of DROP COLUMN and ALTER TYPE.
CREATE TABLE reclaim.gc_source (
    id            serial PRIMARY KEY,
    collection_id int NOT NULL,
    tbl           regclass, -- NULL once it is dropped
    expression    text NOT NULL,
    columns       text[] NOT NULL,
    dropped       text, -- the name of the table or column that went
    dropped_at    timestamptz
);
CREATE INDEX gc_source_by_collection ON reclaim.gc_source (collection_id);
CREATE INDEX gc_source_by_table ON reclaim.gc_source (tbl);

-- Keys that lost a reference, or gained one while fenced. With no unique key,
-- adding never waits. The empty key says that the fences are void.
CREATE TABLE reclaim.gc_queue (
    collection_id int NOT NULL,
    key           text COLLATE "C" NOT NULL
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 10000);
CREATE INDEX gc_queue_by_key ON reclaim.gc_queue (collection_id, key);

-- Keys that are lost once this partition has left its table.
CREATE TABLE reclaim.gc_departure (
    collection_id int NOT NULL,
    partition     regclass NOT NULL,
    keys          text[] NOT NULL
);
CREATE INDEX gc_departure_by_collection ON reclaim.gc_departure (collection_id);

-- The fences of a collection without a store. With one, they are its objects.
-- node_fence.c knows the order of the columns. Marking is a HOT update.
CREATE TABLE reclaim.gc_fence (
    collection_id int,
    key           text COLLATE "C",
    state         text NOT NULL, -- condemned, deleting or deleted
    fenced_xid    xid8 NOT NULL,
    changed_xid   xid8 NOT NULL, -- so that a late request cannot undo a mark
    since         timestamptz NOT NULL, -- deleting: by the coordinator's clock
    deleted_at    timestamptz NOT NULL DEFAULT 'infinity',
    PRIMARY KEY (collection_id, key)
) WITH (fillfactor = 50);
CREATE INDEX gc_fence_by_deletion ON reclaim.gc_fence (collection_id, deleted_at, key);

CREATE TABLE reclaim.gc_session (
    id            bigint PRIMARY KEY,
    collection_id int NOT NULL,
    purpose       text NOT NULL, -- session or upload
    ttl           interval, -- NULL: it was opened on another node
    opened_at     timestamptz NOT NULL,
    renewed_at    timestamptz NOT NULL,
    expires_at    timestamptz NOT NULL,
    closed        boolean NOT NULL DEFAULT false,
    closed_xid    xid8,
    announced     boolean NOT NULL DEFAULT false -- all nodes know it is closed
);
CREATE INDEX gc_session_by_news ON reclaim.gc_session (collection_id, purpose, announced);
CREATE INDEX gc_session_by_expiry ON reclaim.gc_session (collection_id, expires_at);

CREATE TABLE reclaim.gc_hold (
    collection_id int NOT NULL,
    session_id    bigint NOT NULL,
    key           text COLLATE "C" NOT NULL
);
CREATE INDEX gc_hold_by_key ON reclaim.gc_hold (collection_id, key);
CREATE INDEX gc_hold_by_session ON reclaim.gc_hold (session_id, key);

CREATE TABLE reclaim.gc_alias (
    collection_id int,
    alias         text COLLATE "C",
    key           text COLLATE "C" NOT NULL,
    since         timestamptz NOT NULL,
    PRIMARY KEY (collection_id, alias)
);
CREATE INDEX gc_alias_by_key ON reclaim.gc_alias (collection_id, key);

CREATE TABLE reclaim.gc_link (
    collection_id int,
    from_key      text COLLATE "C",
    to_key        text COLLATE "C",
    PRIMARY KEY (collection_id, from_key, to_key)
);
CREATE INDEX gc_link_by_target ON reclaim.gc_link (collection_id, to_key);

CREATE FUNCTION gc_create(collection text, store text = NULL, parent_key text = NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION gc_create IS
    'declare a collection, whose objects go when nothing refers to them';

CREATE FUNCTION gc_track(collection text, tbl regclass, source text)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION gc_track IS 'declare a column or an expression that names objects';

CREATE FUNCTION gc_untrack(collection text, tbl regclass, source text = NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION gc_untrack(text, regclass, text) IS
    'stop tracking a source, or all of a table''s; condemns nothing';

CREATE FUNCTION gc_untrack(collection text, tbl text, source text = NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'gc_untrack_by_name';
COMMENT ON FUNCTION gc_untrack(text, text, text) IS
    'the same, for a table that may have been dropped';

CREATE FUNCTION gc_session_open(collection text, ttl interval = '1 hour')
RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION gc_session_open IS 'start a session, which holds keys until it ends';

CREATE FUNCTION gc_session_hold(session bigint, keys text[])
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION gc_session_hold IS 'keep objects for as long as a session lasts';

CREATE FUNCTION gc_session_release(session bigint, keys text[])
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION gc_session_release IS 'let go of objects that a session holds';

CREATE FUNCTION gc_session_renew(session bigint)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION gc_session_renew IS 'start a session''s lease again';

CREATE FUNCTION gc_session_close(session bigint)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION gc_session_close IS 'end a session, and let go of all that it holds';

CREATE FUNCTION gc_expect(collection text, keys text[], ttl interval = '1 day')
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION gc_expect IS
    'announce uploads, which go unless something refers to them in time';

CREATE FUNCTION gc_alias(collection text, alias text, key text)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION gc_alias IS 'keep an object under a name, or point the name elsewhere';

CREATE FUNCTION gc_unalias(collection text, alias text)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION gc_unalias IS 'remove an alias';

CREATE FUNCTION gc_link(collection text, from_key text, to_keys text[])
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION gc_link IS 'record that an object refers to others';

CREATE FUNCTION gc_unlink(collection text, from_key text, to_keys text[] = NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION gc_unlink IS 'remove links from an object; NULL removes them all';

CREATE FUNCTION gc_references(collection text, key text)
RETURNS TABLE (node text, source text, count bigint)
LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION gc_references IS 'count what refers to an object';

CREATE FUNCTION gc_sweep_orphans(
    collection text, dry_run boolean = true, force boolean = false)
RETURNS TABLE (dataset text, store text, key text, bytes bigint)
LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION gc_sweep_orphans IS
    'list the store, and report or condemn what nothing refers to';

CREATE FUNCTION gc_reclaim(name text = NULL, dry_run boolean = false)
RETURNS TABLE (dataset text, store text, key text, bytes bigint)
LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION gc_reclaim IS
    'condemn the objects that lost their last reference, and start a purge';

CREATE FUNCTION reclaim.gc_watch()
RETURNS trigger LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION reclaim.gc_watch IS 'internal: the trigger on a tracked table';

CREATE FUNCTION reclaim.gc_watch_ddl()
RETURNS event_trigger LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION reclaim.gc_watch_ddl IS 'internal: follows DDL on tracked tables';

CREATE FUNCTION reclaim.gc_source_problem(source_id int)
RETURNS text LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION reclaim.gc_source_problem IS
    'internal: why a source suspends its collection';

CREATE EVENT TRIGGER pg_reclaim_gc_start ON ddl_command_start
WHEN TAG IN ('ALTER TABLE', 'ALTER FUNCTION', 'ALTER ROUTINE', 'ALTER OPERATOR',
             'ALTER SCHEMA', 'ALTER TYPE', 'ALTER DOMAIN', 'ALTER COLLATION')
EXECUTE FUNCTION reclaim.gc_watch_ddl();
CREATE EVENT TRIGGER pg_reclaim_gc_end ON ddl_command_end
WHEN TAG IN ('ALTER TABLE', 'ALTER FUNCTION', 'ALTER ROUTINE', 'ALTER OPERATOR',
             'ALTER SCHEMA', 'ALTER TYPE', 'ALTER DOMAIN', 'ALTER COLLATION',
             'CREATE TABLE', 'CREATE SCHEMA')
EXECUTE FUNCTION reclaim.gc_watch_ddl();
CREATE EVENT TRIGGER pg_reclaim_gc_drop ON sql_drop
EXECUTE FUNCTION reclaim.gc_watch_ddl();
ALTER EVENT TRIGGER pg_reclaim_gc_start ENABLE ALWAYS;
ALTER EVENT TRIGGER pg_reclaim_gc_end ENABLE ALWAYS;
ALTER EVENT TRIGGER pg_reclaim_gc_drop ENABLE ALWAYS;

CREATE VIEW reclaim.collections WITH (security_barrier) AS
SELECT d.name AS collection, d.store, d.options ->> 'parent_key' AS parent_key,
       (SELECT count(*) FROM reclaim.gc_queue q
        WHERE q.collection_id = d.id AND q.key > '') AS queued,
       c.swept_at, c.sweep_error
FROM reclaim.visible_dataset d
JOIN reclaim.gc_collection c ON c.id = d.id;
COMMENT ON VIEW reclaim.collections IS 'each collection''s backlog and scheduled sweep';

CREATE VIEW reclaim.tracked WITH (security_barrier) AS
SELECT d.name AS collection, s.tbl, s.expression AS source,
       reclaim.gc_source_problem(s.id) AS problem
FROM reclaim.visible_dataset d
JOIN reclaim.gc_source s ON s.collection_id = d.id;
COMMENT ON VIEW reclaim.tracked IS 'the columns and expressions that name objects';

CREATE VIEW reclaim.sessions WITH (security_barrier) AS
SELECT d.name AS collection, s.id AS session, s.purpose, s.ttl, s.opened_at,
       CASE WHEN s.ttl IS NOT NULL THEN s.expires_at END AS expires_at,
       (SELECT count(DISTINCT h.key) FROM reclaim.gc_hold h
        WHERE h.session_id = s.id) AS keys
FROM reclaim.visible_dataset d
JOIN reclaim.gc_session s ON s.collection_id = d.id
WHERE NOT s.closed;
COMMENT ON VIEW reclaim.sessions IS 'the open sessions and announced uploads';

CREATE VIEW reclaim.links WITH (security_barrier) AS
SELECT d.name AS collection, l.from_key, l.to_key
FROM reclaim.visible_dataset d
JOIN reclaim.gc_link l ON l.collection_id = d.id;
COMMENT ON VIEW reclaim.links IS 'which objects refer to which';


-- On the coordinator: its nodes.
CREATE TABLE reclaim.gc_node (
    collection_id int,
    server        text,
    token         uuid NOT NULL, -- the node's row of gc_member has it too
    added_at      timestamptz NOT NULL DEFAULT now(),
    received      bigint NOT NULL DEFAULT 0, -- the last of its parcels that we have
    received_xid  xid8, -- until this commits,
    committed     bigint NOT NULL DEFAULT 0, -- it may drop only up to this one
    PRIMARY KEY (collection_id, server)
);

-- On a node: whom it serves, and where it was when it joined.
CREATE TABLE reclaim.gc_member (
    collection_id int PRIMARY KEY,
    coordinator   uuid NOT NULL,
    epoch         bigint NOT NULL,
    token         uuid NOT NULL,
    installation  text NOT NULL,
    site          text NOT NULL,
    site_key      text,
    released      boolean NOT NULL DEFAULT false, -- free to serve another
    last_parcel   bigint NOT NULL DEFAULT 0,
    round         bigint -- of the last request to fence
);

-- Keys from a node's queue, kept until the coordinator has committed them.
CREATE TABLE reclaim.gc_parcel (
    collection_id int,
    id            bigint,
    keys          text[] NOT NULL,
    PRIMARY KEY (collection_id, id)
);

-- Copies of the other nodes' aliases. They hold nothing.
CREATE TABLE reclaim.gc_far_alias (
    collection_id int NOT NULL,
    node          text NOT NULL,
    alias         text COLLATE "C" NOT NULL,
    key           text COLLATE "C" NOT NULL
);
CREATE INDEX gc_far_alias_by_key ON reclaim.gc_far_alias (collection_id, key);
CREATE INDEX gc_far_alias_by_name ON reclaim.gc_far_alias (collection_id, alias);

CREATE TABLE reclaim.gc_count (
    collection_id int,
    key           text COLLATE "C",
    count         bigint NOT NULL,
    counted_at    timestamptz NOT NULL,
    PRIMARY KEY (collection_id, key)
);

CREATE TABLE reclaim.gc_pause (
    collection_id int,
    node          text,
    stopped_at    timestamptz NOT NULL,
    pause         interval NOT NULL,
    stopping      interval NOT NULL,
    counting      interval NOT NULL
);
CREATE INDEX gc_pause_by_collection ON reclaim.gc_pause (collection_id);

CREATE FUNCTION gc_node_add(collection text, server name)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION gc_node_add IS 'count the references on a foreign server too';

CREATE FUNCTION gc_node_remove(collection text, server name)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION gc_node_remove IS 'stop counting the references on a node';

CREATE FUNCTION gc_node_leave(collection text)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION gc_node_leave IS 'on a node: stop answering its coordinator';

CREATE PROCEDURE gc_stop_the_universe(collection text, max_pause interval = '100 ms')
LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON PROCEDURE gc_stop_the_universe IS
    'count the references on all nodes as of one instant, and condemn the unreachable';

-- What a coordinator calls on its nodes; node.h describes the arguments.
CREATE FUNCTION reclaim.gc_serve(
    collection text, token text, header bigint[], request text, numbers bigint[],
    keys text[], texts text[])
RETURNS TABLE (key text, kind text, holder text, detail text, count bigint, since bigint)
LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION reclaim.gc_serve IS 'internal: answers a coordinator';

CREATE PROCEDURE reclaim.gc_serve_in_steps(
    collection text, token text, header bigint[], request text, numbers bigint[],
    keys text[], texts text[], INOUT agreed text = NULL)
LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON PROCEDURE reclaim.gc_serve_in_steps IS 'internal: fences or marks for a coordinator';

CREATE FUNCTION reclaim.gc_node_states(collection_id int)
RETURNS TABLE (node text, error text) LANGUAGE c ROWS 3 AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION reclaim.gc_node_states IS 'internal: asks each node how it is';

CREATE VIEW reclaim.nodes WITH (security_barrier) AS
SELECT d.name AS collection, n.server AS node,
       CASE WHEN s.error IS NULL THEN 'up' ELSE 'down' END AS state, s.error, n.added_at
FROM reclaim.visible_dataset d
CROSS JOIN reclaim.gc_node_states(d.id) s
JOIN reclaim.gc_node n ON n.collection_id = d.id AND n.server = s.node;
COMMENT ON VIEW reclaim.nodes IS 'the nodes of each collection, and whether they answer now';

CREATE VIEW reclaim.aliases WITH (security_barrier) AS
SELECT d.name AS collection, a.alias, a.key, a.node, a.since
FROM reclaim.visible_dataset d
JOIN (SELECT collection_id, alias, key, 'local' AS node, since FROM reclaim.gc_alias
      UNION ALL
      SELECT collection_id, alias, key, node, NULL FROM reclaim.gc_far_alias) a
  ON a.collection_id = d.id;
COMMENT ON VIEW reclaim.aliases IS 'the names that keep objects, on all nodes';

CREATE VIEW reclaim.counts WITH (security_barrier) AS
SELECT d.name AS collection, c.key, c.count, c.counted_at
FROM reclaim.visible_dataset d
JOIN reclaim.gc_count c ON c.collection_id = d.id;
COMMENT ON VIEW reclaim.counts IS
    'the references on all nodes, when the universe was last stopped';

CREATE VIEW reclaim.pauses WITH (security_barrier) AS
SELECT d.name AS collection, p.node, p.stopped_at, p.pause, p.stopping, p.counting
FROM reclaim.visible_dataset d
JOIN reclaim.gc_pause p ON p.collection_id = d.id;
COMMENT ON VIEW reclaim.pauses IS 'how long the last stop of the universe took each node';


CREATE TABLE reclaim.keyspace (
    id     int PRIMARY KEY, -- the dataset's
    wal_id int
);
CREATE INDEX keyspace_by_wal ON reclaim.keyspace (wal_id);

-- The regions of files. Partitions are found in the catalog instead.
CREATE SEQUENCE reclaim.region_id_seq;
CREATE TABLE reclaim.region (
    id          bigint PRIMARY KEY DEFAULT nextval('reclaim.region_id_seq'),
    keyspace_id int NOT NULL,
    name        text COLLATE "C" NOT NULL,
    start_key   bytea NOT NULL, -- empty: unbounded
    end_key     bytea, -- NULL: unbounded
    state       text NOT NULL DEFAULT 'open',
    merge_id    bigint, -- the unfinished merge that it is part of
    first_seq   bigint, -- in the wal, if a merge made it
    created_at  timestamptz NOT NULL DEFAULT clock_timestamp()
);
CREATE UNIQUE INDEX region_by_name ON reclaim.region (keyspace_id, name);
CREATE UNIQUE INDEX region_by_start ON reclaim.region (keyspace_id, start_key);

-- A row for each live object. Condemning the object deletes it.
CREATE TABLE reclaim.region_file (
    id          bigint PRIMARY KEY, -- the object's
    keyspace_id int NOT NULL,
    region_id   bigint, -- NULL: a compaction has replaced it
    family      text COLLATE "C" NOT NULL,
    parent      text COLLATE "C" -- of a reference: the region that wrote the file
);
CREATE INDEX region_file_by_region ON reclaim.region_file (region_id);
CREATE INDEX region_file_replaced ON reclaim.region_file (keyspace_id, id)
    WHERE region_id IS NULL;

CREATE SEQUENCE reclaim.merge_id_seq;
CREATE TABLE reclaim.merge (
    id          bigint PRIMARY KEY,
    keyspace_id int NOT NULL,
    region_ids  bigint[] NOT NULL, -- in key order; on partitions, their objects
    regions     text[] NOT NULL,
    merged      text COLLATE "C", -- NULL: the normalizer's request was refused
    manual      boolean NOT NULL,
    stage       text NOT NULL, -- see merge.h
    steps       int NOT NULL DEFAULT 0, -- taken, and not undone
    rewrite_id  bigint,
    waiting_for text,
    error       text,
    sqlstate    text,
    started_at  timestamptz NOT NULL DEFAULT clock_timestamp(),
    moved_at    timestamptz NOT NULL DEFAULT clock_timestamp(),
    finished_at timestamptz
);
CREATE INDEX merge_by_end ON reclaim.merge (keyspace_id, finished_at);

CREATE TABLE reclaim.merge_step (
    merge_id  bigint,
    place     int,
    name      text NOT NULL,
    done_at   timestamptz NOT NULL,
    undone_at timestamptz,
    PRIMARY KEY (merge_id, place)
);

-- The merges that are fit to be taken up. Whoever drives one removes its row,
-- and puts it back when pausing. A crash or a failover empties the table. So a
-- merge with neither a driver nor a row was interrupted.
CREATE UNLOGGED TABLE reclaim.merge_parked (merge_id bigint PRIMARY KEY);


CREATE FUNCTION keyspace_create(
    keyspace text, store text, wal text = NULL, hook regprocedure = NULL,
    merge_timeout interval = NULL, auto_merge boolean = NULL,
    target_size text = NULL, min_age interval = NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION keyspace_create IS
    'declare a keyspace, whose regions are sets of files or partitions';

CREATE FUNCTION region_create(
    keyspace text, region text, start_key bytea = NULL, end_key bytea = NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION region_create IS 'declare a region; a NULL key is unbounded';

CREATE FUNCTION region_add_file(
    keyspace text, region text, family text, key text, bytes bigint)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION region_add_file IS 'report a new file of a region';

CREATE FUNCTION region_compacted(
    keyspace text, region text, family text, inputs text[], output text,
    bytes bigint)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION region_compacted IS
    'report a new file that replaces some of a region''s files or references';

CREATE FUNCTION region_merge(
    keyspace text, region_a text, region_b text, forcible boolean = false,
    merged text = NULL, manual boolean = false)
RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION region_merge IS 'check and record a merge of two regions';

CREATE FUNCTION region_merge_range(
    keyspace text, first_region text, last_region text, merged text = NULL,
    forcible boolean = false, manual boolean = false)
RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION region_merge_range IS
    'check and record a merge of two regions and all between them';

CREATE FUNCTION region_merge_step(merge bigint)
RETURNS text LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION region_merge_step IS
    'take the next step of a manual merge, and return its name';

CREATE FUNCTION region_merge_rollback(merge bigint)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION region_merge_rollback IS
    'undo a merge that has not passed its point of no return';

CREATE PROCEDURE region_merge_wait(merge bigint)
LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON PROCEDURE region_merge_wait IS
    'see a merge to its end, and raise an error if that is a rollback';

CREATE FUNCTION region_merge_plan(keyspace text)
RETURNS TABLE (first_region text, last_region text, regions text[], bytes bigint)
LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION region_merge_plan IS 'propose merges of small neighbours';

CREATE FUNCTION region_reclaim(name text = NULL, dry_run boolean = false)
RETURNS TABLE (dataset text, store text, key text, bytes bigint)
LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION region_reclaim IS
    'condemn the files that compactions have replaced, and start a purge';


CREATE FUNCTION reclaim.keyspace_regions(keyspace_id int)
RETURNS TABLE (region text, state text, start_key bytea, end_key bytea,
               lower_bound text, upper_bound text, bytes bigint, files bigint,
               reference_files bigint, merge bigint, first_seq bigint,
               created_at timestamptz)
LANGUAGE c AS 'MODULE_PATHNAME', 'reclaim_keyspace_regions';
COMMENT ON FUNCTION reclaim.keyspace_regions IS 'internal: the rows of reclaim.regions';

CREATE VIEW reclaim.regions WITH (security_barrier) AS
SELECT d.name AS keyspace, r.*
FROM reclaim.visible_dataset d, reclaim.keyspace_regions(d.id) r
WHERE d.kind = 'keyspace';
COMMENT ON VIEW reclaim.regions IS 'the regions of each keyspace';

CREATE VIEW reclaim.region_files WITH (security_barrier) AS
SELECT d.name AS keyspace, r.name AS region, f.family, o.key, o.bytes, f.parent,
       o.created_at
FROM reclaim.visible_dataset d
JOIN reclaim.region r ON r.keyspace_id = d.id
JOIN reclaim.region_file f ON f.region_id = r.id
JOIN reclaim.object o ON o.id = f.id;
COMMENT ON VIEW reclaim.region_files IS
    'the files that each region reads; one with a "parent" is a reference';

CREATE VIEW reclaim.merges WITH (security_barrier) AS
SELECT m.id AS merge, d.name AS keyspace,
       (SELECT name FROM reclaim.merge_step WHERE merge_id = m.id
        ORDER BY place DESC LIMIT 1) AS step,
       CASE WHEN m.finished_at IS NOT NULL THEN m.stage END AS outcome,
       m.regions, m.merged, m.manual, m.waiting_for, m.error, m.started_at,
       m.finished_at
FROM reclaim.visible_dataset d
JOIN reclaim.merge m ON m.keyspace_id = d.id;
COMMENT ON VIEW reclaim.merges IS
    'the merges under way, and those within pg_reclaim.history_retention';

CREATE VIEW reclaim.merge_steps WITH (security_barrier) AS
SELECT m.id AS merge, d.name AS keyspace, s.place, s.name AS step, s.done_at,
       s.undone_at
FROM reclaim.visible_dataset d
JOIN reclaim.merge m ON m.keyspace_id = d.id
JOIN reclaim.merge_step s ON s.merge_id = m.id;
COMMENT ON VIEW reclaim.merge_steps IS 'the journal of each merge';


-- What holds for every table and view above.
DO $$
DECLARE
    each record;
    grantee text;
BEGIN
    FOR each IN
        SELECT c.oid::regclass AS name, c.relkind, c.relacl,
               'security_barrier=true' = ANY (c.reloptions) AS is_public,
               EXISTS (SELECT FROM pg_index
                       WHERE indrelid = c.oid AND indisprimary) AS has_key
        FROM pg_class c
        WHERE c.relnamespace = 'reclaim'::regnamespace
          AND c.relkind IN ('r', 'S', 'v')
    LOOP
        -- Default privileges must not open our tables to anyone.
        FOR grantee IN
            SELECT DISTINCT CASE a.grantee WHEN 0 THEN 'PUBLIC'
                            ELSE a.grantee::regrole::text END
            FROM aclexplode(each.relacl) a WHERE a.grantee <> a.grantor
        LOOP
            EXECUTE format('REVOKE ALL ON %s FROM %s', each.name, grantee);
        END LOOP;

        IF each.is_public THEN
            EXECUTE format('GRANT SELECT ON %s TO PUBLIC', each.name);
        END IF;

        IF each.relkind <> 'v' AND each.name <> 'reclaim.installation'::regclass THEN
            PERFORM pg_extension_config_dump(each.name, '');
        END IF;

        -- Or a publication FOR ALL TABLES would make our deletes fail.
        IF each.relkind = 'r' AND NOT each.has_key THEN
            EXECUTE format('ALTER TABLE %s REPLICA IDENTITY FULL', each.name);
        END IF;
    END LOOP;
END
$$;
