---- Putting fences up, marking, and settling them
--
-- The coordinator gives up on a node that is silent, so any request may also
-- run late, after newer ones. None may do harm then.

-- Each key with the values by which a row can name it
CREATE OR REPLACE FUNCTION reclaim.gc_names(collection int, keys text[]) RETURNS TABLE (key text, name text)
LANGUAGE sql STABLE AS $$
    SELECT k, k FROM unnest(keys) k
    UNION ALL
    SELECT k, f FROM unnest(keys) k, reclaim.gc_folders(k) f
    WHERE EXISTS (SELECT FROM reclaim.gc_source WHERE collection_id = collection AND prefix)
$$;

-- If a late request overwrites the round, the present one marks nothing.
CREATE OR REPLACE FUNCTION reclaim.gc_put_up_fences(collection int, keys text[], new_round bigint) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    xid xid8 := pg_current_xact_id();
BEGIN
    UPDATE reclaim.gc_member SET round = new_round, digest = reclaim.gc_digest(collection)
    WHERE collection_id = collection;
    PERFORM reclaim.gc_check_collection(collection);
    PERFORM setval('reclaim.gc_last_fencing', xid::text::bigint);

    -- A row is locked while gc_expect() frees its key for reuse.
    UPDATE reclaim.gc_fence
    SET changed_xid = xid, deleted_at = NULL,
        noted_xid = CASE WHEN state <> 'deleted' THEN noted_xid END,
        state = CASE WHEN state <> 'deleted' THEN state ELSE 'condemned' END
    WHERE ctid = ANY (ARRAY(SELECT ctid FROM reclaim.gc_fence
                            WHERE collection_id = collection AND key = ANY (keys) FOR UPDATE SKIP LOCKED));
    INSERT INTO reclaim.gc_fence
    SELECT DISTINCT collection, name, CASE name WHEN n.key THEN 'condemned' ELSE 'folder' END, NULL::xid8, xid
    FROM reclaim.gc_names(collection, keys) n
    WHERE NOT EXISTS (SELECT FROM reclaim.gc_fence f WHERE collection_id = collection AND f.key = name OFFSET 0);
END $$;

-- Follows a fencing, whose commit our xid is later than: the caller took its turn first.
CREATE OR REPLACE FUNCTION reclaim.gc_note_fences(collection int) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    UPDATE reclaim.gc_fence SET noted_xid = pg_current_xact_id()
    WHERE collection_id = collection AND state IN ('condemned', 'deleting', 'folder') AND noted_xid IS NULL;

    -- The writers' plans, made for a small table, must not outlast it.
    IF (SELECT pg_relation_size(oid) / current_setting('block_size')::int > 2 * relpages + 4
        FROM pg_class WHERE oid = 'reclaim.gc_fence'::regclass) THEN
        ANALYZE (SKIP_LOCKED) reclaim.gc_fence;
    END IF;
END $$;

-- Every lower xid of this database has ended, prepared ones too. With
-- for_snapshots, no snapshot here or on a standby is older either.
CREATE OR REPLACE FUNCTION reclaim.gc_horizon(for_snapshots boolean) RETURNS xid8 LANGUAGE sql AS $$
    WITH now AS (SELECT s, pg_snapshot_xmax(s) AS next FROM pg_current_snapshot() s),
    snapshots (xmin) AS (
        SELECT backend_xmin FROM pg_stat_activity
        WHERE coalesce(datname = current_database(), true) AND usesysid IS NOT NULL AND pid <> pg_backend_pid()
          AND pid NOT IN (SELECT pid FROM pg_stat_progress_vacuum)
        UNION ALL SELECT xmin FROM pg_replication_slots)
    SELECT least(
        next,
        (SELECT min(x) FROM pg_snapshot_xip(s) x
         WHERE NOT EXISTS (SELECT FROM pg_stat_activity WHERE backend_xid = x::xid AND datname <> current_database())
           AND NOT EXISTS (SELECT FROM pg_prepared_xacts WHERE transaction = x::xid AND database <> current_database())),
        (SELECT (next::text::bigint + age(next::xid) - max(age(xmin)))::text::xid8 FROM snapshots WHERE for_snapshots))
    FROM now
$$;

-- The keys whose fences stand, and were noted before the horizon
CREATE OR REPLACE FUNCTION reclaim.gc_standing(collection int, keys text[], horizon xid8) RETURNS text[]
LANGUAGE sql STABLE
RETURN ARRAY(SELECT n.key FROM reclaim.gc_names(collection, keys) n
             LEFT JOIN reclaim.gc_fence f ON collection_id = collection AND f.key = name
             GROUP BY 1 HAVING every((state <> 'deleted' AND noted_xid < horizon) IS TRUE));

-- Marks the keys that no writer has rescued, and returns them. A rescue is
-- behind its lock until it commits, and then in the queue. Once it leaves the
-- queue, the round is over.
CREATE OR REPLACE FUNCTION reclaim.gc_mark(collection int, keys text[], this_round bigint) RETURNS text[]
LANGUAGE plpgsql AS $$
DECLARE
    names text[] := ARRAY(SELECT name FROM reclaim.gc_names(collection, keys) UNION SELECT '');
    rescued text[];
    busy int[];
BEGIN
    -- In this order, so that DDL cannot commit between the two unseen
    IF reclaim.gc_is_changing(collection) THEN
        RETURN '{}';
    ELSIF NOT EXISTS (SELECT FROM reclaim.gc_member WHERE collection_id = collection
                      AND round = this_round AND digest = reclaim.gc_digest(collection)) THEN
        RETURN '{}';
    END IF;
    keys := reclaim.gc_standing(collection, keys, pg_current_xact_id());

    busy := ARRAY(SELECT n FROM (SELECT DISTINCT reclaim.gc_lock_of(unnest(names)) OFFSET 0) l (n)
                  WHERE NOT pg_try_advisory_xact_lock(reclaim.gc_lock_class(), n));
    rescued := ARRAY(SELECT name FROM unnest(names) name
                     WHERE reclaim.gc_lock_of(name) = ANY (busy)
                        OR EXISTS (SELECT FROM reclaim.gc_queue WHERE collection_id = collection AND key = name OFFSET 0));
    IF '' = ANY (rescued) THEN
        RETURN '{}';
    END IF;
    keys := ARRAY(SELECT key FROM reclaim.gc_names(collection, keys) GROUP BY 1 HAVING every(name <> ALL (rescued)));
    UPDATE reclaim.gc_fence SET state = 'deleting', marked_at = this_round, changed_xid = pg_current_xact_id()
    WHERE collection_id = collection AND key = ANY (keys);
    RETURN keys;
END $$;

-- For each key: its new state, and the changed_xid that the coordinator saw
CREATE OR REPLACE FUNCTION reclaim.gc_settle(collection int, keys text[], states text[], seen bigint[]) RETURNS void
LANGUAGE sql AS $$
    SELECT reclaim.gc_take_turn();
    UPDATE reclaim.gc_fence f SET state = s.state, deleted_at = CASE s.state WHEN 'deleted' THEN now() END
    FROM unnest(keys, states, seen) s (key, state, xid)
    WHERE collection_id = collection AND f.key = s.key AND changed_xid = s.xid::text::xid8
      AND s.state <> 'none' AND f.state <> 'deleted';
    DELETE FROM reclaim.gc_fence f USING unnest(keys, states, seen) s (key, state, xid)
    WHERE collection_id = collection AND f.key = s.key AND changed_xid = s.xid::text::xid8
      AND s.state = 'none' AND f.state <> 'deleted';

    -- '0' is the byte after '/'.
    DELETE FROM reclaim.gc_fence f
    WHERE collection_id = collection AND state = 'folder' AND NOT EXISTS (
        SELECT FROM reclaim.gc_fence k WHERE k.collection_id = collection AND k.state IN ('condemned', 'deleting')
          AND k.key > f.key AND k.key < left(f.key, -1) || '0' OFFSET 0);
$$;

-- One transaction of gc_serve_in_steps(). The numbers are the round, which is
-- also the coordinator's time, and whether to wait for snapshots.
CREATE OR REPLACE FUNCTION reclaim.gc_step(
    step text, collection text, token text, header bigint[], numbers bigint[], keys text[]) RETURNS text[]
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET lock_timeout = '25ms' SET jit = off
SET plan_cache_mode = force_custom_plan SET enable_seqscan = off AS $$
DECLARE
    id int;
BEGIN
    PERFORM reclaim.gc_take_turn();
    id := reclaim.gc_admit(collection, token, header, step);
    CASE step
        WHEN 'fence' THEN PERFORM reclaim.gc_put_up_fences(id, keys, numbers[1]);
        WHEN 'note' THEN PERFORM reclaim.gc_note_fences(id);
        WHEN 'wait' THEN RETURN reclaim.gc_standing(id, keys, reclaim.gc_horizon(numbers[2] <> 0));
        WHEN 'mark' THEN RETURN reclaim.gc_mark(id, keys, numbers[1]);
        ELSE RAISE protocol_violation USING MESSAGE = format('unknown step "%s"', step);
    END CASE;
    RETURN NULL;
END $$;

-- The reply has a letter for each key.
CREATE OR REPLACE FUNCTION reclaim.gc_reply(keys text[], agreed text[]) RETURNS text LANGUAGE sql IMMUTABLE
RETURN (SELECT string_agg(CASE WHEN k IN (SELECT unnest(agreed)) THEN 'y' ELSE 'n' END, '' ORDER BY n)
        FROM unnest(keys) WITH ORDINALITY u (k, n));

-- A procedure that commits can have no settings of its own.
CREATE OR REPLACE PROCEDURE reclaim.gc_serve_in_steps(
    collection text, token text, header bigint[], request text, numbers bigint[],
    keys text[], texts text[], INOUT agreed text = NULL)
LANGUAGE plpgsql AS $$
DECLARE
    granted text[] := reclaim.gc_step(request, collection, token, header, numbers, keys);
BEGIN
    COMMIT;
    IF request = 'fence' THEN
        PERFORM reclaim.gc_step('note', collection, token, header, numbers, keys);

        -- Ordinary transactions end within this time.
        FOR attempt IN 1 .. 6 LOOP
            COMMIT;
            granted := reclaim.gc_step('wait', collection, token, header, numbers, keys);
            EXIT WHEN cardinality(granted) = cardinality(keys);
            PERFORM pg_sleep(0.003 * attempt);
        END LOOP;
    END IF;
    agreed := reclaim.gc_reply(keys, granted);
END $$;
