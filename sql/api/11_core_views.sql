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

CREATE FUNCTION reclaim.if_restored(reference oid)
RETURNS oid LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN nullif(reference, 1::oid); -- NOT_RESTORED in base/ref_types.h
COMMENT ON FUNCTION reclaim.if_restored IS
    'internal: NULL for a table or role that a restore did not find';

CREATE FUNCTION reclaim.store_holds(store_id int)
RETURNS TABLE (hold text, holder text, bytes bigint, since timestamptz)
LANGUAGE c AS 'MODULE_PATHNAME', 'reclaim_store_holds';
COMMENT ON FUNCTION reclaim.store_holds IS 'internal: the rows of reclaim.holds';

CREATE FUNCTION reclaim.oldest_store_holds(store_id int)
RETURNS TABLE (hold text, holder text, bytes bigint, since timestamptz)
LANGUAGE c AS 'MODULE_PATHNAME', 'reclaim_oldest_store_holds';
COMMENT ON FUNCTION reclaim.oldest_store_holds IS 'internal: the rows of reclaim.oldest_holds';

CREATE FUNCTION reclaim.own_changes(store_id int)
RETURNS TABLE (is_live boolean, objects bigint, bytes bigint)
LANGUAGE c ROWS 1 AS 'MODULE_PATHNAME', 'reclaim_own_changes';
COMMENT ON FUNCTION reclaim.own_changes IS
    'internal: what this transaction has changed of a store''s totals';

-- In reclaim.status itself, these two would raise its estimated cost with the
-- number of objects, until the server spent most of a second compiling it.
CREATE FUNCTION reclaim.count_objects(store_id int)
RETURNS TABLE (live_objects bigint, live_bytes numeric, condemned_objects bigint, condemned_bytes numeric)
LANGUAGE c ROWS 1 AS 'MODULE_PATHNAME', 'reclaim_count_objects';
COMMENT ON FUNCTION reclaim.count_objects IS 'internal: a store''s row of reclaim.counted_totals';

CREATE FUNCTION reclaim.count_failures(store_id int)
RETURNS TABLE (failures bigint, last_error text)
LANGUAGE c ROWS 1 AS 'MODULE_PATHNAME', 'reclaim_count_failures';
COMMENT ON FUNCTION reclaim.count_failures IS 'internal: how many of a store''s objects could not be deleted';

CREATE FUNCTION reclaim.store_problems(store_id int)
RETURNS TABLE (since timestamptz, message text)
LANGUAGE c ROWS 1 AS 'MODULE_PATHNAME', 'reclaim_store_problems';
COMMENT ON FUNCTION reclaim.store_problems IS 'internal: what is wrong with a store now';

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
SELECT id, name, kind, location, reclaim.if_restored(owner)::regrole AS owner,
       grace, options, created_at, grace_from
FROM reclaim.store
WHERE reclaim.may_see(owner);
COMMENT ON VIEW reclaim.visible_store IS 'internal: the stores that the user may see';

CREATE VIEW reclaim.visible_dataset AS
SELECT d.id, d.name, d.kind, d.rule, d.store_id, s.name AS store,
       reclaim.if_restored(coalesce(s.owner, d.owner))::regrole AS owner,
       d.options, d.created_at
FROM reclaim.dataset d
LEFT JOIN reclaim.store s ON s.id = d.store_id
WHERE reclaim.may_see(coalesce(s.owner, d.owner));
COMMENT ON VIEW reclaim.visible_dataset IS
    'internal: the datasets that the user may see';

CREATE VIEW reclaim.standing_error AS
SELECT subject, since,
       format('a replicated row of %s %s: see reclaim.conflicts', tbl, problem) AS message
FROM reclaim.conflict
UNION ALL
SELECT subject, since, message FROM reclaim.problem;
COMMENT ON VIEW reclaim.standing_error IS 'internal: each conflict and problem as a failure';

CREATE VIEW reclaim.stores WITH (security_barrier) AS
SELECT name AS store, kind, location, owner, grace, options, created_at
FROM reclaim.visible_store;
COMMENT ON VIEW reclaim.stores IS 'the places where bytes live';

CREATE VIEW reclaim.datasets WITH (security_barrier) AS
SELECT d.name AS dataset, d.kind, d.rule, d.store, d.owner, d.options,
       d.created_at, coalesce(f.message, c.message) AS last_error,
       coalesce(f.since, c.since) AS failing_since,
       reclaim.dataset_suspension(d.id) AS suspension
FROM reclaim.visible_dataset d
LEFT JOIN reclaim.failure f ON f.subject = d.id
LEFT JOIN LATERAL (SELECT * FROM reclaim.standing_error
                   WHERE subject IN (d.id, d.store_id) ORDER BY since LIMIT 1) c ON true;
COMMENT ON VIEW reclaim.datasets IS 'the datasets, with their rules and settings';

CREATE VIEW reclaim.objects WITH (security_barrier) AS
SELECT s.name AS store, o.key, d.name AS dataset, o.state, o.bytes,
       o.condemned_at,
       CASE WHEN o.condemned_at IS NOT NULL
            THEN greatest(o.condemned_at, s.grace_from) + reclaim.fixed(s.grace)
       END AS delete_after,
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

CREATE VIEW reclaim.oldest_holds WITH (security_barrier) AS
SELECT s.name AS store, h.hold, h.holder, count(*) AS objects,
       sum(h.bytes) AS bytes, min(h.since) AS oldest
FROM reclaim.visible_store s, reclaim.oldest_store_holds(s.id) h
GROUP BY 1, 2, 3
ORDER BY bytes DESC, objects DESC, 1, 2, 3;
COMMENT ON VIEW reclaim.oldest_holds IS
    'the same for each dataset''s 5,000 oldest live objects and as many condemned ones, in bounded time';

CREATE VIEW reclaim.counted_totals AS
SELECT s.id AS store_id, o.* FROM reclaim.store s, LATERAL (
    SELECT count(*) FILTER (WHERE state = 'live') AS live_objects,
           coalesce(sum(bytes) FILTER (WHERE state = 'live'), 0) AS live_bytes,
           count(*) FILTER (WHERE state <> 'live') AS condemned_objects,
           coalesce(sum(bytes) FILTER (WHERE state <> 'live'), 0) AS condemned_bytes
    FROM reclaim.object WHERE store_id = s.id) o;
COMMENT ON VIEW reclaim.counted_totals IS 'internal: each store''s totals, by reading its objects';

CREATE VIEW reclaim.kept_totals AS
SELECT t.store_id, (t.live_objects + c.live)::bigint AS live_objects,
       t.live_bytes + c.live_size AS live_bytes,
       (t.condemned_objects + c.other)::bigint AS condemned_objects,
       t.condemned_bytes + c.other_size AS condemned_bytes
FROM reclaim.store_state t, LATERAL (
    SELECT coalesce(sum(objects) FILTER (WHERE is_live), 0) AS live,
           coalesce(sum(bytes) FILTER (WHERE is_live), 0) AS live_size,
           coalesce(sum(objects) FILTER (WHERE NOT is_live), 0) AS other,
           coalesce(sum(bytes) FILTER (WHERE NOT is_live), 0) AS other_size
    FROM (SELECT is_live, objects, bytes FROM reclaim.total_change WHERE store_id = t.store_id
          UNION ALL SELECT * FROM reclaim.own_changes(t.store_id)) changes) c
WHERE t.live_objects IS NOT NULL;
COMMENT ON VIEW reclaim.kept_totals IS 'internal: the same with no such reading, where they are kept';

CREATE VIEW reclaim.status WITH (security_barrier) AS
SELECT s.name AS store, s.kind, n.live_objects, n.live_bytes,
       n.condemned_objects, n.condemned_bytes, t.freed_objects, t.freed_bytes,
       (SELECT due FROM (SELECT greatest(condemned_at, s.grace_from) + reclaim.fixed(s.grace)
                         FROM reclaim.object WHERE store_id = s.id AND condemned_at IS NOT NULL
                         ORDER BY condemned_at LIMIT 1) first (due)
        WHERE due <= clock_timestamp()) AS oldest_overdue,
       o.failures + f.failures AS failures,
       reclaim.store_suspension(s.id) AS suspension,
       greatest(t.last_run, (SELECT max(last_pass) FROM reclaim.seats() w
                             WHERE w.kind = 'worker')) AS last_run,
       coalesce(f.last_error, o.last_error) AS last_error
FROM reclaim.visible_store s
JOIN reclaim.store_state t ON t.store_id = s.id,
LATERAL (
    SELECT * FROM reclaim.kept_totals WHERE store_id = s.id
    UNION ALL SELECT s.id, * FROM reclaim.count_objects(s.id) WHERE t.live_objects IS NULL) n,
reclaim.count_failures(s.id) o,
LATERAL (
    SELECT count(*) AS failures,
           (array_agg(message ORDER BY tried_at DESC))[1] AS last_error
    FROM (SELECT subject, tried_at, message FROM reclaim.failure WHERE hold = 'error'
          UNION ALL TABLE reclaim.standing_error
          UNION ALL SELECT s.id, coalesce(since, '-infinity'), message
                    FROM reclaim.store_problems(s.id)) e
    WHERE subject = s.id OR subject IN (SELECT id FROM reclaim.dataset
                                        WHERE store_id = s.id)) f;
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
