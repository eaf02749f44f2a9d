---- The coordinator's other requests

-- Moves keys from the queue into a parcel, which may be empty.
CREATE OR REPLACE FUNCTION reclaim.gc_pack_parcel(collection int) RETURNS void LANGUAGE sql AS $$
    WITH taken AS (
        DELETE FROM reclaim.gc_queue
        WHERE ctid = ANY (ARRAY(SELECT ctid FROM reclaim.gc_queue WHERE collection_id = collection LIMIT 20000))
        RETURNING key),
    member AS (
        UPDATE reclaim.gc_member
        SET last_parcel = last_parcel + 1,
            round = CASE WHEN NOT EXISTS (SELECT FROM taken t WHERE key = '' OR EXISTS (
                        SELECT FROM reclaim.gc_fence f
                        WHERE f.collection_id = collection AND f.key = t.key AND state <> 'deleted' OFFSET 0))
                    THEN round END
        WHERE collection_id = collection RETURNING last_parcel)
    INSERT INTO reclaim.gc_parcel SELECT collection, last_parcel, ARRAY(SELECT key FROM taken) FROM member
$$;

-- Ends the uploads whose time is up, and forgets old deletions. The retention
-- is in seconds; -1 is for ever.
CREATE OR REPLACE FUNCTION reclaim.gc_prune(collection int, retention bigint) RETURNS void LANGUAGE sql AS $$
    WITH expired AS (
        DELETE FROM reclaim.gc_hold
        WHERE ctid = ANY (ARRAY(SELECT ctid FROM reclaim.gc_hold
                                WHERE collection_id = collection AND expires_at <= now() LIMIT 20000))
        RETURNING key)
    INSERT INTO reclaim.gc_queue SELECT collection, key FROM expired;
    DELETE FROM reclaim.gc_fence
    WHERE ctid = ANY (ARRAY(SELECT ctid FROM reclaim.gc_fence
                            WHERE collection_id = collection AND retention >= 0
                              AND deleted_at < now() - make_interval(secs => retention)
                            LIMIT 20000 FOR UPDATE SKIP LOCKED));
$$;

-- A parcel is packed whenever the server has written anything since the last
-- sync, so that an earlier copy of it lacks one. An idle server stays idle.
CREATE OR REPLACE FUNCTION reclaim.gc_sync(collection int, received bigint, committed bigint, retention bigint)
RETURNS TABLE (key text, kind text, holder text, detail text, count bigint, since bigint) LANGUAGE plpgsql AS $$
DECLARE
    problem text := reclaim.gc_collection_problem(collection);
    unsent bigint; -- keys; NULL if there is no parcel
BEGIN
    PERFORM reclaim.gc_follow_ddl(s) FROM reclaim.gc_source s WHERE collection_id = collection AND problem IS NULL;
    problem := coalesce(problem, (SELECT min(dangling) FROM reclaim.gc_source WHERE collection_id = collection));

    PERFORM reclaim.gc_take_turn();
    PERFORM reclaim.gc_prune(collection, retention);
    DELETE FROM reclaim.gc_parcel WHERE collection_id = collection AND id <= committed;
    unsent := (SELECT sum(cardinality(keys)) FROM reclaim.gc_parcel WHERE collection_id = collection AND id > received);
    IF coalesce(unsent, 0) = 0 AND EXISTS (SELECT FROM reclaim.gc_queue WHERE collection_id = collection)
       OR unsent IS NULL AND NOT EXISTS (SELECT FROM reclaim.gc_member WHERE collection_id = collection
              AND synced_xid::text::bigint + 1 >= pg_snapshot_xmax(pg_current_snapshot())::text::bigint) THEN
        PERFORM reclaim.gc_pack_parcel(collection);
    END IF;
    UPDATE reclaim.gc_member SET synced_xid = pg_current_xact_id(), synced_at = now()
    WHERE collection_id = collection AND pg_current_xact_id_if_assigned() IS NOT NULL;

    RETURN QUERY
    SELECT coalesce(k, ''), 'loss', NULL, NULL, id, 0::bigint
    FROM reclaim.gc_parcel LEFT JOIN unnest(keys) k ON true WHERE collection_id = collection AND id > received
    UNION ALL SELECT '', 'fences', NULL, NULL, 0, 0
    WHERE EXISTS (SELECT FROM reclaim.gc_fence WHERE collection_id = collection AND state IN ('condemned', 'deleting'))
    UNION ALL SELECT '', 'problem', NULL, problem, 0, 0 WHERE problem IS NOT NULL;
END $$;

CREATE OR REPLACE FUNCTION reclaim.gc_serve(
    collection text, token text, header bigint[], request text, numbers bigint[], keys text[], texts text[])
RETURNS TABLE (key text, kind text, holder text, detail text, count bigint, since bigint)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET lock_timeout = '25ms' SET jit = off
SET row_security = off AS $$
DECLARE
    id int := reclaim.gc_admit(collection, token, header, request);
BEGIN
    CASE request
        WHEN 'join' THEN
            PERFORM reclaim.gc_join(id, token, header[2], texts, keys, numbers[2]);
        WHEN 'release' THEN
            PERFORM reclaim.gc_take_turn();
            UPDATE reclaim.gc_member SET released = true WHERE collection_id = id;
        WHEN 'ping' THEN
            PERFORM reclaim.gc_check_collection(id);
        WHEN 'inquire' THEN
            -- Question 0 is which keys are named, and 1 how often. The others are about links.
            IF numbers[1] IN (0, 1) THEN
                PERFORM reclaim.gc_check_collection(id);
                RETURN QUERY SELECT * FROM reclaim.gc_find(id, keys, numbers[1] = 1, numbers[2] <> 0, numbers[3] <> 0);
            END IF;
        WHEN 'sync' THEN
            RETURN QUERY SELECT * FROM reclaim.gc_sync(id, header[3], header[4], coalesce(numbers[1], -1));
        WHEN 'fences' THEN
            RETURN QUERY
            SELECT f.key, state, NULL, NULL, changed_xid::text::bigint, marked_at
            FROM unnest('{condemned,deleting}'::text[]) wanted,
                 LATERAL (SELECT * FROM reclaim.gc_fence g WHERE collection_id = id AND state = wanted AND g.key > texts[1]
                          ORDER BY g.key LIMIT 5000) f
            ORDER BY f.key LIMIT 5000;
        WHEN 'settle' THEN
            PERFORM reclaim.gc_settle(id, keys, texts, numbers);
        WHEN 'close', 'aliases', 'far aliases' THEN
            NULL; -- it has no sessions or aliases
        WHEN 'stop' THEN
            RAISE feature_not_supported USING MESSAGE = 'it has the SQL kit, which cannot stop the universe';
        ELSE
            RAISE feature_not_supported USING MESSAGE = format(
                'its kit %s does not know the request "%s"; upgrade it with "pg_reclaim kit"',
                reclaim.gc_kit_version(), request);
    END CASE;
END $$;
