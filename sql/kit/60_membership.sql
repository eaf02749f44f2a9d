---- Which coordinator a collection serves

CREATE OR REPLACE FUNCTION reclaim.gc_refuse(reason text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    RAISE object_not_in_prerequisite_state USING MESSAGE = reason;
END $$;

CREATE OR REPLACE FUNCTION reclaim.gc_collection_id(collection text) RETURNS int LANGUAGE plpgsql STABLE AS $$
DECLARE
    found_id int := (SELECT id FROM reclaim.gc_collection WHERE name = collection);
BEGIN
    IF found_id IS NULL THEN
        RAISE undefined_object USING MESSAGE = format('collection "%s" does not exist', collection),
            HINT = 'Create it with reclaim.gc_create(). The view reclaim.collections lists the collections.';
    END IF;
    RETURN found_id;
END $$;

-- The requests that write take turns, and commit durably. No writer wants this lock.
CREATE OR REPLACE FUNCTION reclaim.gc_take_turn() RETURNS void LANGUAGE sql SET lock_timeout = '5s' AS $$
    SELECT set_config('synchronous_commit', 'on', true);
    SELECT pg_advisory_xact_lock(reclaim.gc_lock_class(), 33);
$$;

-- This differs in a database made from a dump or a template.
CREATE OR REPLACE FUNCTION reclaim.gc_site() RETURNS text LANGUAGE sql STABLE
RETURN (SELECT format('database %s table %s', oid, 'reclaim.gc_member'::regclass::oid)
        FROM pg_database WHERE datname = current_database());

-- Refuses all but our coordinator, and returns the collection's id. A copy of
-- the node refuses that too: it lacks the rows that the node has gained since.
-- A physical copy is known by the parcels that it lacks.
--
-- The header has the protocol's version, the coordinator's epoch, and the last
-- parcels that it has received and committed.
CREATE OR REPLACE FUNCTION reclaim.gc_admit(collection text, token text, header bigint[], request text) RETURNS int
LANGUAGE plpgsql AS $$
DECLARE
    id int;
    member reclaim.gc_member;
BEGIN
    IF header[1] IS DISTINCT FROM 1 OR cardinality(header) <> 4 THEN
        RAISE feature_not_supported USING
            MESSAGE = format('its kit %s is incompatible with the coordinator', reclaim.gc_kit_version());
    ELSIF pg_is_in_recovery() THEN
        PERFORM reclaim.gc_refuse('it is a standby');
    ELSIF current_setting('transaction_isolation') <> 'read committed' THEN
        PERFORM reclaim.gc_refuse('the connection''s default_transaction_isolation must be "read committed"; '
                                  'restart "pg_reclaim serve", or set it in the foreign server''s "options"');
    END IF;
    id := reclaim.gc_collection_id(collection);
    IF request = 'join' THEN
        RETURN id;
    END IF;

    SELECT * INTO member FROM reclaim.gc_member m WHERE collection_id = id AND m.token = gc_admit.token;
    IF NOT FOUND THEN
        PERFORM reclaim.gc_refuse('it is not a member of this collection');
    ELSIF header[2] < member.epoch THEN
        PERFORM reclaim.gc_refuse('it serves a copy of this coordinator that has taken over');
    ELSIF member.site <> reclaim.gc_site() THEN
        PERFORM reclaim.gc_refuse('it is a restored copy of the node');
    ELSIF member.last_parcel < header[3] THEN
        PERFORM reclaim.gc_refuse('it is a clone of the node, or was restored to an earlier time');
    ELSIF header[2] > member.epoch OR member.released THEN
        PERFORM reclaim.gc_take_turn();
        UPDATE reclaim.gc_member SET epoch = greatest(epoch, header[2]), released = false WHERE collection_id = id;
    END IF;
    RETURN id;
END $$;

CREATE OR REPLACE FUNCTION reclaim.gc_check_collection(collection int) RETURNS void LANGUAGE sql AS $$
    SELECT reclaim.gc_refuse('its collection is suspended: ' || problem)
    FROM reclaim.gc_collection_problem(collection) problem WHERE problem IS NOT NULL
$$;

-- Drops the fences of a former coordinator, and keeps the unsent losses.
CREATE OR REPLACE FUNCTION reclaim.gc_forget_coordinator(collection int) RETURNS void LANGUAGE sql AS $$
    SELECT reclaim.gc_take_turn();
    WITH unsent AS (DELETE FROM reclaim.gc_parcel WHERE collection_id = collection RETURNING keys)
    INSERT INTO reclaim.gc_queue SELECT collection, unnest(keys) FROM unsent;
    DELETE FROM reclaim.gc_fence WHERE collection_id = collection AND state IN ('condemned', 'deleting', 'folder');
    DELETE FROM reclaim.gc_member WHERE collection_id = collection;
$$;

-- The texts are the coordinator's identity, its site, and the tokens of its other nodes.
CREATE OR REPLACE FUNCTION reclaim.gc_join(
    collection int, token text, epoch bigint, texts text[], being_deleted text[], marked_at bigint)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    member reclaim.gc_member;
BEGIN
    PERFORM reclaim.gc_take_turn();
    SELECT * INTO member FROM reclaim.gc_member WHERE collection_id = collection;
    IF member.token = ANY (texts) THEN
        PERFORM reclaim.gc_refuse('it is a node already, or a copy of one, under another name');
    ELSIF NOT member.released AND member.coordinator <> texts[1] THEN
        PERFORM reclaim.gc_refuse('it serves another coordinator; if that is gone, call reclaim.gc_node_leave() on the node');
    END IF;
    PERFORM reclaim.gc_forget_coordinator(collection);
    INSERT INTO reclaim.gc_member VALUES (collection, texts[1], epoch, token, reclaim.gc_site());
    PERFORM setval('reclaim.gc_last_fencing', pg_current_xact_id()::text::bigint);
    INSERT INTO reclaim.gc_fence
    SELECT collection, k, 'deleting', NULL, pg_current_xact_id(), marked_at FROM unnest(being_deleted) k
    ON CONFLICT DO NOTHING;
END $$;
