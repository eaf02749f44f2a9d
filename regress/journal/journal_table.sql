-- A table's partitions go by the two criteria, and sparse ones are rewritten.
\i regress/lib/setup.sql
\i regress/lib/brief.sql
SET client_min_messages = warning;

CREATE TABLE log (seq bigint GENERATED ALWAYS AS IDENTITY, id text, op text, value int)
PARTITION BY RANGE (seq);
SELECT format('CREATE TABLE log_%s PARTITION OF log FOR VALUES FROM (%s) TO (%s)', n, 4 * n - 3, 4 * n + 1)
FROM generate_series(1, 9) n \gexec
SELECT reclaim_store_create('parts', 'partitions', 'log', grace => '1 hour');
SELECT journal_create('j', 'parts', 'id', 'op', options => '{"add_ops": "add, I", "delete_ops": "D,delete"}');

-- write('add a', ...) fills the next partition with four rows.
CREATE PROCEDURE write(VARIADIC rows text[]) LANGUAGE sql AS $$
    INSERT INTO log (op, id) SELECT split_part(r, ' ', 1), split_part(r, ' ', 2) FROM unnest(rows) r
$$;
CREATE VIEW holds AS
SELECT key, hold, holder, detail FROM reclaim_explain('parts') WHERE hold NOT IN ('open', 'grace');
CREATE VIEW contents AS
SELECT string_agg(concat_ws(' ', seq, op, id), ', ' ORDER BY seq) FROM log GROUP BY tableoid ORDER BY min(seq);

CALL write('add a', 'I b', 'update a', 'd a');
CALL write('delete b', 'add c', 'put e', 'add stuck');
CALL write('delete c', 'put e', 'put e', 'update stuck');
CALL write('delete e', 'add f', 'delete f', 'put g');
CALL write('put g');

-- A dry run reads the partitions too, and leaves no trace.
TABLE holds;
SELECT key FROM journal_reclaim('j', dry_run => true);
SELECT count(*) FROM pg_trigger WHERE tgrelid::regclass::text LIKE 'log%';
SELECT key FROM journal_reclaim('j');
TABLE holds;
SELECT segment, records, positives, live_positives, state FROM reclaim.journal_segments ORDER BY place;

-- Finished partitions are sealed, and the current one has no trigger.
SELECT DISTINCT tgrelid::regclass FROM pg_trigger WHERE tgrelid::regclass::text LIKE 'log%' ORDER BY 1;
\set VERBOSITY sqlstate
DELETE FROM log WHERE id = 'stuck';
\set VERBOSITY default

-- While log_1 is in the table, the delete in log_2 must be too.
CALL journal_compact('j');
TABLE contents;
SELECT reclaim_alter('parts', 'grace', '0');
CALL reclaim_run();

-- A pin and a suspension hold.
SELECT reclaim_suspend('parts');
CALL journal_compact('j');
SELECT reclaim_resume('parts'), reclaim_pin('parts', 'log_2');
CALL journal_compact('j');
TABLE contents;
SELECT reclaim_unpin('parts', 'log_2');

SELECT reclaim_alter('j', 'compact_live_share', '0.4');
CALL journal_compact('j');
TABLE contents;
CALL reclaim_run();
SELECT key FROM reclaim.history ORDER BY key;

-- The new partition goes like any other.
CALL write('delete stuck', 'delete g', 'add h');
CALL write('delete h');
CALL reclaim_run();
TABLE contents;
SELECT * FROM reclaim_verify('parts');

-- What is for files is refused, and the other way round.
SELECT reclaim_store_create('files', 'directory', test.folder('files')), journal_create('f', 'files');
SELECT test.refusal(call) FROM unnest(ARRAY[
    $$journal_add('j', 'x', 1)$$, $$journal_seal('j')$$, $$journal_compaction_plan('j')$$,
    $$journal_unseal('j', 'log_1')$$, $$journal_unseal('j', NULL)$$, $$journal_unseal('f', 'x')$$,
    $$journal_create('g', 'files', 'id', 'op')$$, $$reclaim_alter('f', 'add_ops', 'I')$$,
    $$reclaim_alter('j', 'put_ops', 'i')$$, $$reclaim_alter('j', 'id_column', 'nope')$$,
    $$reclaim_alter('j', 'id_column', 'ctid')$$, $$reclaim_alter('j', 'op_column', NULL)$$]) AS call;
CALL journal_compact('f');

SELECT reclaim_forget('j');
SELECT count(*) FROM pg_trigger WHERE tgrelid::regclass::text LIKE 'log%';
SELECT count(*) FROM reclaim.journal_chunk;

-- By time, with subpartitions, many scattered ids, and an owner from whom rows are hidden
CREATE ROLE regress_journal_owner;
GRANT CREATE ON SCHEMA public TO regress_journal_owner;
SET ROLE regress_journal_owner;
CREATE TABLE event (at timestamptz, id uuid, op "char", shard int, pad char(300) DEFAULT '') PARTITION BY RANGE (at);
SELECT format('CREATE TABLE event_%s PARTITION OF event FOR VALUES FROM (%L) TO (%L) %s',
              y, make_date(y, 1, 1), make_date(y + 1, 1, 1), CASE y WHEN 2004 THEN 'PARTITION BY LIST (shard)' END)
FROM generate_series(2001, 2004) y \gexec
CREATE TABLE event_2004_0 PARTITION OF event_2004 FOR VALUES IN (0);
CREATE TABLE event_2004_1 PARTITION OF event_2004 DEFAULT;
INSERT INTO event SELECT make_date(y, 1, 1), md5(i::text)::uuid, op, i % 2
FROM (VALUES (2001, 'i', 1, 6000), (2002, 'd', 2, 3000), (2002, 'i', 6001, 7000), (2003, 'd', 3001, 6990),
             (2004, 'd', 6991, 6995), (2004, 'u', 1, 1)) v (y, op, first, last), generate_series(first, last) i;
ALTER TABLE event ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
SELECT reclaim_store_create('events', 'partitions', 'event', grace => '0');
SELECT journal_create('e', 'events', 'id', 'op', options =>
    '{"add_ops": "i", "update_ops": "u", "delete_ops": "d", "compact_min_segments": 3}');
SELECT count(*) FROM journal_reclaim('e');
SELECT segment, records, positives, live_positives FROM reclaim.journal_segments ORDER BY place;
SELECT * FROM reclaim_verify('events');

-- A pass compacts when it is due, and leaves a subpartitioned one as it is.
CALL reclaim_run('events');
RESET ROLE;
SELECT extract(year FROM at), op, count(*) FROM event GROUP BY 1, 2 ORDER BY 1, 2;
SELECT records, live_positives FROM reclaim.journal_segments ORDER BY place;
SELECT * FROM reclaim_verify('events');
SELECT reclaim_forget('e'), reclaim_forget('events');
DROP OWNED BY regress_journal_owner;
DROP ROLE regress_journal_owner;

\i regress/lib/teardown.sql
