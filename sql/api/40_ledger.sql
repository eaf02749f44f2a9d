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

CREATE FUNCTION ledger_set_owner(ledger bigint, owner regrole)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION ledger_set_owner IS 'give a ledger that has no topic to another role';

CREATE FUNCTION reclaim.dumped_ledger_rows()
RETURNS SETOF reclaim.dumped_ledger LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION reclaim.dumped_ledger_rows IS 'internal: the ledgers, for pg_dump';

CREATE FUNCTION reclaim.restore_ledger()
RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO reclaim.ledger SELECT NEW.*;
    RETURN NULL;
END
$$;
COMMENT ON FUNCTION reclaim.restore_ledger IS 'internal: puts a dumped ledger in its place';
CREATE OR REPLACE TRIGGER restore BEFORE INSERT ON reclaim.dumped_ledger
FOR EACH ROW EXECUTE FUNCTION reclaim.restore_ledger();
ALTER TABLE reclaim.dumped_ledger ENABLE ALWAYS TRIGGER restore;

CREATE VIEW reclaim.ledgers WITH (security_barrier) AS
SELECT l.id AS ledger, d.name AS topic,
       CASE WHEN l.closed_at IS NOT NULL THEN 'closed'
            WHEN l.in_recovery THEN 'in_recovery' ELSE 'open' END AS state,
       CASE WHEN l.closed_at IS NULL THEN -1 ELSE l.last_entry END AS last_entry,
       CASE WHEN l.closed_at IS NULL THEN 0 ELSE l.length END AS length,
       l.password IS NOT NULL AS has_password, l.version, l.ensemble_size,
       l.write_quorum, l.ack_quorum, l.digest, l.custom, l.created_at, l.closed_at,
       l.last_entry AS progress_entry, l.length AS progress_length, o.key,
       l.condemned, l.replicating,
       coalesce(d.owner, reclaim.if_restored(l.owner)::regrole) AS owner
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
