---- The writers' side of the protocol
--
-- A writer has its xid before it looks for a fence, and learns the fence's
-- newest state. So either it meets the fence, or the coordinator waits for it
-- to end. One that meets a fence takes the key's lock and queues the key.
-- Marking needs that lock, and passes over what is queued.

-- Keys share 32 advisory locks, because an old snapshot cannot lock a new row.
-- The empty key has its own, and so have the coordinator's requests.
CREATE OR REPLACE FUNCTION reclaim.gc_lock_class() RETURNS int LANGUAGE sql IMMUTABLE RETURN 1919118188;
CREATE OR REPLACE FUNCTION reclaim.gc_lock_of(key text) RETURNS int LANGUAGE sql IMMUTABLE
RETURN CASE key WHEN '' THEN 32 ELSE hashtext(key) & 31 END;

-- Is the key fenced, in this state if one is given? A unique index knows that
-- whatever the snapshot, so try an insert and roll it back.
CREATE OR REPLACE FUNCTION reclaim.gc_probe(collection int, wanted text, in_state text = NULL) RETURNS boolean
LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO reclaim.gc_fence VALUES (collection, wanted, coalesce(in_state, 'probe'))
    ON CONFLICT ON CONSTRAINT gc_fence_by_state DO NOTHING;
    IF NOT FOUND THEN
        RETURN true;
    END IF;
    RAISE SQLSTATE 'RC000';
EXCEPTION
    WHEN SQLSTATE 'RC000' THEN RETURN false;
    WHEN unique_violation THEN RETURN in_state IS NULL;
    WHEN serialization_failure THEN RETURN true; -- the row is newer than the snapshot
END $$;

-- A serializable transaction never reads the fences: that would make it
-- conflict with those that probe them.
CREATE OR REPLACE FUNCTION reclaim.gc_is_fenced(collection int, wanted text) RETURNS boolean
LANGUAGE plpgsql AS $$
BEGIN
    IF current_setting('transaction_isolation') = 'serializable' THEN
        RETURN reclaim.gc_probe(collection, wanted);
    ELSIF current_setting('transaction_isolation') = 'repeatable read' THEN
        IF NOT pg_visible_in_snapshot((SELECT last_value FROM reclaim.gc_last_fencing)::text::xid8,
                                      pg_current_snapshot()) THEN
            RETURN reclaim.gc_probe(collection, wanted);
        END IF;
    END IF;
    RETURN EXISTS (SELECT FROM reclaim.gc_fence WHERE collection_id = collection AND key = wanted);
END $$;

-- A reference to the key appears: rescue the key, or refuse. on_deleted may
-- also be 'reuse', which refuses only while the key is being deleted.
CREATE OR REPLACE FUNCTION reclaim.gc_gain(collection int, gained text, on_deleted text) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    mark text;
BEGIN
    IF NOT reclaim.gc_is_fenced(collection, gained) THEN
        RETURN;
    END IF;
    PERFORM pg_advisory_xact_lock_shared(reclaim.gc_lock_class(), reclaim.gc_lock_of(gained));

    -- In this order, because "deleting" may become "deleted" meanwhile
    mark := CASE WHEN on_deleted = 'allow' THEN NULL
                 WHEN reclaim.gc_probe(collection, gained, 'deleting') THEN 'deleting'
                 WHEN reclaim.gc_probe(collection, gained, 'deleted') THEN 'deleted' END;
    IF mark = 'deleted' AND on_deleted = 'reuse' THEN
        DELETE FROM reclaim.gc_fence WHERE collection_id = collection AND key = gained AND state = 'deleted';
        IF reclaim.gc_probe(collection, gained, 'deleted') THEN
            RAISE serialization_failure USING MESSAGE = format('object "%s" was deleted just now', gained);
        END IF;
    ELSIF mark IS NOT NULL AND NOT EXISTS (SELECT FROM pg_stat_subscription WHERE pid = pg_backend_pid()) THEN
        RAISE foreign_key_violation USING
            MESSAGE = format('cannot refer to object "%s" of collection "%s"', gained,
                             (SELECT name FROM reclaim.gc_collection WHERE id = collection)),
            DETAIL = CASE mark WHEN 'deleting' THEN 'It is being deleted.' ELSE 'It has been deleted.' END,
            HINT = 'Use another key. To use this one again once it is gone, call reclaim.gc_expect() first '
                   'and then upload. To accept such rows, track the source with on_deleted => ''allow''.';
    END IF;
    INSERT INTO reclaim.gc_queue VALUES (collection, gained);
END $$;

-- A row went from the old keys to the new.
CREATE OR REPLACE FUNCTION reclaim.gc_change(
    collection int, old_keys text[], new_keys text[], prefix boolean, on_deleted text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    IF old_keys IS NOT NULL THEN
        INSERT INTO reclaim.gc_queue
        SELECT collection, key FROM (SELECT unnest(old_keys) EXCEPT SELECT unnest(new_keys)) lost (key)
        WHERE reclaim.gc_is_key(key, prefix);
    END IF;
    IF new_keys IS NOT NULL THEN
        PERFORM reclaim.gc_gain(collection, key, on_deleted)
        FROM (SELECT unnest(new_keys) EXCEPT SELECT unnest(old_keys)) gained (key)
        WHERE reclaim.gc_is_key(key, prefix);
    END IF;
END $$;

-- The keys of a row, for a trigger whose own code failed on it. After ALTER
-- TYPE only its cached plan is at fault. If the row really cannot be read, the
-- write goes on, and nothing that was verified before it ends is marked.
CREATE OR REPLACE FUNCTION reclaim.gc_row_keys(source_id int, written anyelement) RETURNS text[]
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    source reclaim.gc_source := (SELECT s FROM reclaim.gc_source s WHERE id = source_id);
    keys text[];
BEGIN
    EXECUTE format('SELECT %s FROM (SELECT ($1).*) t', reclaim.gc_keys_sql(source, source.expression))
    INTO keys USING written;
    RETURN keys;
EXCEPTION WHEN OTHERS THEN
    PERFORM pg_advisory_xact_lock_shared(reclaim.gc_lock_class(), reclaim.gc_lock_of(''));
    INSERT INTO reclaim.gc_queue SELECT id, '' FROM reclaim.gc_collection WHERE id = coalesce(source.collection_id, id);
    RETURN NULL;
END $$;

-- Writes the function of a source's row trigger. That of a plain column sets no
-- search_path, which would slow each write, so the text qualifies every name.
CREATE OR REPLACE FUNCTION reclaim.gc_write_trigger_function(source reclaim.gc_source) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    name text := format('reclaim.%I()', 'gc_watch_' || source.id);
    is_column boolean := source.expression = quote_ident(source.columns[1]);
    old_columns text := (SELECT string_agg(format('OLD.%I', c), ', ') FROM unnest(source.columns) c);
    new_columns text := (SELECT string_agg(format('NEW.%I', c), ', ') FROM unnest(source.columns) c);
    value text := CASE WHEN is_column THEN '%s'
                  ELSE '(SELECT ' || replace(source.expression, '%', '%%') || ' FROM (SELECT %s) t)' END;
    shortcut text := format($code$
        IF TG_OP OPERATOR(pg_catalog.=) 'INSERT' AND
           pg_catalog.current_setting('transaction_isolation') OPERATOR(pg_catalog.=) 'read committed' THEN
            PERFORM FROM reclaim.gc_fence f WHERE f.collection_id OPERATOR(pg_catalog.=) %s
                AND f.key OPERATOR(pg_catalog.=) %s::pg_catalog.text COLLATE pg_catalog."C";
            IF NOT FOUND THEN
                RETURN NULL;
            END IF;
        END IF;$code$, source.collection_id, new_columns);
    body text := format($code$
#variable_conflict use_column
DECLARE
    old_keys pg_catalog.text[];
    new_keys pg_catalog.text[];
BEGIN
    BEGIN%1$s
        IF TG_OP OPERATOR(pg_catalog.=) 'UPDATE' AND pg_catalog.record_image_eq(ROW(%2$s), ROW(%3$s)) THEN
            RETURN NULL;
        END IF;
        old_keys := CASE WHEN TG_OP OPERATOR(pg_catalog.<>) 'INSERT' THEN %4$s END;
        new_keys := CASE WHEN TG_OP OPERATOR(pg_catalog.<>) 'DELETE' THEN %5$s END;
    EXCEPTION WHEN OTHERS THEN
        old_keys := CASE WHEN TG_OP OPERATOR(pg_catalog.<>) 'INSERT' THEN reclaim.gc_row_keys(%6$s, OLD) END;
        new_keys := CASE WHEN TG_OP OPERATOR(pg_catalog.<>) 'DELETE' THEN reclaim.gc_row_keys(%6$s, NEW) END;
    END;
    PERFORM reclaim.gc_change(%7$s, old_keys, new_keys, %8$L, %9$L);
    RETURN NULL;
END$code$,
        CASE WHEN is_column AND source.urls IS NULL AND source.type !~ '^json|]$' THEN shortcut END,
        old_columns, new_columns,
        reclaim.gc_keys_sql(source, format(value, old_columns)),
        reclaim.gc_keys_sql(source, format(value, new_columns)),
        source.id, source.collection_id, source.prefix, source.on_deleted);
BEGIN
    EXECUTE format('CREATE OR REPLACE FUNCTION %s RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER %s AS %L',
                   name, CASE WHEN NOT is_column THEN 'SET search_path = pg_catalog, pg_temp' END, body);
    EXECUTE format('ALTER FUNCTION %s OWNER TO %s', name, reclaim.gc_owner());
    EXECUTE format('REVOKE ALL ON FUNCTION %s FROM PUBLIC', name);
END $$;

-- Queues the keys of a table, and of the tables under it that lack this trigger.
CREATE OR REPLACE FUNCTION reclaim.gc_watch_truncate() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET row_security = off AS $$
DECLARE
    source reclaim.gc_source := (SELECT s FROM reclaim.gc_source s WHERE id = TG_ARGV[0]::int);
    member regclass;
BEGIN
    -- A partition keeps this trigger when it is detached.
    IF NOT EXISTS (SELECT FROM reclaim.gc_tree(source.tbl) t WHERE t = TG_RELID) THEN
        RETURN NULL;
    END IF;
    FOR member IN SELECT t FROM reclaim.gc_tree(TG_RELID) t WHERE t = TG_RELID
                  OR NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = t AND tgname = TG_NAME) LOOP
        EXECUTE format('INSERT INTO reclaim.gc_queue SELECT $1, key FROM (%s) k WHERE reclaim.gc_is_key(key, $2)',
                       reclaim.gc_scan_sql(source, member, 'true'))
        USING source.collection_id, source.prefix;
    END LOOP;
    RETURN NULL;
EXCEPTION WHEN OTHERS THEN
    RAISE WARNING 'the objects that % names are left for a sweep', TG_RELID::regclass USING DETAIL = SQLERRM;
    RETURN NULL;
END $$;
