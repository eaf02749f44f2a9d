\i regress/lib/setup.sql
\pset tuples_only on
\pset format unaligned
SET client_min_messages = warning;
SELECT reclaim_store_create('files', 'directory', test.folder('files'), grace => '0');

-- Adds a ledger of 10 entries and 100 bytes, which is open if it has no age.
CREATE FUNCTION add(topic text, age interval = '0') RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    key text := topic || (SELECT last_value + is_called::int FROM reclaim.ledger_id_seq);
    id bigint := ledger_create('{b}', 1, 1, topic, key);
BEGIN
    CALL test.write_files('files', ARRAY[key]);
    PERFORM ledger_progress(id, 9, 100);
    PERFORM ledger_close(id, 9, 100, closed_at => now() - age) WHERE age IS NOT NULL;
    RETURN id;
END $$;
CREATE FUNCTION mark(t text, c text) RETURNS text LANGUAGE sql RETURN (
    SELECT format('%s:%s, %s singles, %s entries and %s bytes behind',
                  ledger, entry, single_acks, backlog_entries, backlog_bytes)
    FROM reclaim.cursors WHERE topic = t AND cursor = c);

-- With no cursor and no limit, everything stays.
SELECT topic_create('a', 'files');
SELECT add('a', '2 days'), add('a'), add('a'), add('a');
CALL reclaim_run();
SELECT key, hold, detail FROM reclaim_explain('files');
SELECT key, hold, detail FROM unnest('{a1,a3,a4,a5}'::text[]) k, reclaim_explain('files', k);

-- The slowest cursor decides, at a ledger's last entry.
SELECT cursor_create('a', 'x'), cursor_create('a', 'y');
SELECT mark('a', 'y'), backlog_age > '47 hours' FROM reclaim.cursors WHERE cursor = 'y';
SELECT cursor_ack('a', 'x', 4, 9), cursor_ack('a', 'y', 1, 8);
SELECT mark('a', 'y'), mark('a', 'x');
SELECT count(*) FROM topic_reclaim();
SELECT hold, holder, detail FROM reclaim_explain('files', 'a1');

-- Single acknowledgements move the mark when the gap closes.
SELECT count(cursor_ack('a', 'y', 2, e, false)) FROM unnest('{0,1,1,3,7}'::int[]) e;
SELECT mark('a', 'y');
SELECT cursor_ack('a', 'y', 1, 9, false), mark('a', 'y');
SELECT cursor_ack('a', 'y', 2, 6), mark('a', 'y');
SELECT * FROM topic_reclaim(dry_run => true);
SELECT cursor_ack('a', 'y', 3, 9);
BEGIN;
SELECT key FROM topic_reclaim();
ROLLBACK;
SELECT count(*) FROM reclaim.ledgers WHERE condemned;

-- Moving back, or a new cursor, saves what is only condemned.
SELECT key FROM topic_reclaim();
SELECT cursor_ack('a', 'y', 4, 5, false), cursor_seek('a', 'y', 3, -1), mark('a', 'y');
SELECT key, state FROM reclaim.objects ORDER BY 1;
SELECT cursor_create('a', 'z'), mark('a', 'z');
CALL reclaim_run();
SELECT test.files('files');

-- But not across a ledger that is gone.
SELECT reclaim_pin('files', 'a1'), cursor_drop('a', 'z');
CALL reclaim_run();
SELECT test.files('files');
SELECT cursor_seek('a', 'y', 1, -1);
SELECT cursor_seek('a', 'y', 2, -1);
SELECT cursor_create('a', 'z'), mark('a', 'z'), cursor_drop('a', 'z');
SELECT reclaim_unpin('files', 'a1');

-- A closed newest ledger stays, until there is another.
SELECT cursor_ack('a', 'y', 4, 9), cursor_ack('a', 'y', 2, 0);
CALL reclaim_run();
SELECT key, hold, detail FROM reclaim_explain('files');
SELECT add('a', NULL), add('a');
CALL reclaim_run();
SELECT test.files('files');

-- No cursor passes a ledger that may still grow.
SELECT cursor_ack('a', 'x', 5, 10);
SELECT cursor_ack('a', 'x', 6, 0);
SELECT cursor_ack('a', 'x', 5, 9), cursor_ack('a', 'x', 6, 0, false), mark('a', 'x');
SELECT ledger_close(5, 11, 120), mark('a', 'x');
SELECT * FROM reclaim_verify('files');

-- Forgetting deletes no bytes.
SELECT reclaim_forget('a');
CALL reclaim_run();
SELECT test.files('files'), count(*) FROM reclaim.ledgers;
CALL test.shell('rm files/a*');

-- Trimming stops at the first survivor.
SELECT topic_create('b', 'files', retention_time => '1 day');
SELECT add('b', '3 days'), add('b', '1 hour'), add('b', '2 days'), add('b'), add('b'), add('b', NULL);
CALL reclaim_run();
SELECT key, hold, holder FROM reclaim_explain('files');
-- Nothing is due until the survivor expires.
SELECT due_at - now() BETWEEN '22 hours' AND '23 hours' FROM reclaim.topic_due;

-- Either limit is enough, and the open ledger counts.
SELECT reclaim_alter('b', 'retention_bytes', '301');
SELECT key FROM topic_reclaim();
SELECT ledger_progress(12, 10, 200);
SELECT count(*) FROM topic_reclaim();
SELECT ledger_progress(12, 11, 201);
SELECT key FROM topic_reclaim();

-- Deleting by hand minds the cursors, and not retention.
CALL reclaim_purge();
SELECT add('b'), ledger_close(12, 11, 201), reclaim_alter('b', 'retention_bytes', NULL);
CALL reclaim_run();
SELECT cursor_create('b', 'c');
SELECT ledger_delete(12);
SELECT ledger_delete(13);
SELECT cursor_ack('b', 'c', 12, 11), ledger_delete(12), cursor_seek('b', 'c', 11, -1), mark('b', 'c');
CALL reclaim_run();
SELECT test.files('files');
SELECT * FROM reclaim_verify('files');

-- TTL only moves cursors.
SELECT topic_create('c', 'files', retention_time => '1 year', cursors => '{c}', ttl => '1 day');
SELECT add('c', '3 days'), add('c', '2 days'), add('c', '1 hour'), add('c', NULL);
SELECT count(*), mark('c', 'c') FROM topic_reclaim('c');
SELECT cursor_seek('c', 'c', 14, -1), reclaim_alter('c', 'retention_time', NULL);
SELECT key, mark('c', 'c') FROM topic_reclaim('c', dry_run => true);
SELECT key FROM topic_reclaim('c');

-- A full backlog refuses the writer, but lets it close.
SELECT topic_create('d', 'files', cursors => '{c}', backlog_bytes => 200);
SELECT add('d'), add('d', NULL);
SELECT ledger_progress(19, 10, 110);
SELECT ledger_close(19, 9, 100);
\set VERBOSITY terse
SELECT add('d');
SELECT cursor_ack('d', 'c', 18, 0), add('d', NULL);
-- Or it moves the slowest cursor until the backlog is within 90%.
SELECT reclaim_alter('d', 'backlog_policy', 'evict');
SELECT key, mark('d', 'c') FROM topic_reclaim('d');
SELECT ledger_progress(20, 10, 119);
SELECT count(*), mark('d', 'c') FROM topic_reclaim('d');

-- Rollover
SELECT ledger_progress(20, 49999, 119), topic_rollover_due('d');
SELECT reclaim_alter('d', 'rollover_min_time', '0'), topic_rollover_due('d');
SELECT reclaim_alter('d', 'rollover_entries', '50001'), topic_rollover_due('d');
SELECT ledger_progress(20, 49999, 2147483648), topic_rollover_due('d');
SELECT reclaim_alter('d', 'rollover_bytes', '3 GB'), topic_rollover_due('d');
SELECT reclaim_alter('d', 'rollover_time', '1 us'), topic_rollover_due('d');

-- A topic with no store is not trimmed while a restore has yet to load its cursors.
SELECT topic_create('e', retention_time => '0', cursors => '{c}');
SELECT ledger_close(ledger_create('{b}', 1, 1, 'e'), 0, 1) FROM generate_series(1, 2);
DELETE FROM reclaim.topic_cursor WHERE topic_id = (SELECT max(id) FROM reclaim.topic);
CALL reclaim_run();
SELECT count(*) FROM reclaim.ledgers WHERE topic = 'e';

-- Bad input
SELECT topic_create('f', retention_time => '-1 day');
SELECT topic_create('f', retention_bytes => -1);
SELECT topic_create('f', ttl => '-1 day');
SELECT topic_create('f', backlog_bytes => -1);
SELECT topic_create('f', backlog_policy => 'drop');
SELECT topic_create('f', cursors => '{c,c}');
SELECT topic_create('f', cursors => '{NULL}');
SELECT ledger_create('{b}', 1, 1, 'e', key => 'k');
SELECT ledger_create('{b}', 1, 1, 'd', key => '../k');
SELECT ledger_create('{b}', 1, 1, 'd', key => 'd20');
SELECT ledger_progress(20, 49999, 9223372036854775807);
SELECT cursor_ack('d', 'nobody', 20, 0);
SELECT cursor_ack('d', 'c', 17, 0);
SELECT cursor_ack('d', 'c', 999, 0);
SELECT cursor_ack('d', 'c', 20, -2);
SELECT cursor_ack('d', 'c', 20);
SELECT topic_horizon('d');
SELECT count(*) FROM reclaim.datasets WHERE dataset = 'f';
\i regress/lib/teardown.sql
