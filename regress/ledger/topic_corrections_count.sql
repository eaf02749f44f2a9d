-- A corrected limit saves what the mistake condemned, and nothing else.
\i regress/lib/setup.sql
\i regress/lib/brief.sql
\i regress/lib/partitions.sql
CREATE FUNCTION condemned(name text) RETURNS text LANGUAGE sql
RETURN (SELECT string_agg(key, ' ' ORDER BY key) FROM reclaim.objects WHERE store = name AND state <> 'live');

-- Partitions that closed 40, 20 and 6 days ago
CREATE TABLE t (at date, body text) PARTITION BY RANGE (at);
CREATE TABLE t40 PARTITION OF t FOR VALUES FROM (MINVALUE) TO (current_date - 40);
CREATE TABLE t20 PARTITION OF t FOR VALUES FROM (current_date - 40) TO (current_date - 20);
CREATE TABLE t06 PARTITION OF t FOR VALUES FROM (current_date - 20) TO (current_date - 6);
SELECT reclaim_store_create('t', 'partitions', 't', grace => '1 day');
SELECT topic_create('t', 't', retention_time => '3 days');
CALL reclaim_run();
SELECT condemned('t');
INSERT INTO t VALUES (current_date - 7);
SELECT condemned_at AS first FROM reclaim.objects WHERE key = 'public.t40' \gset
SELECT reclaim_alter('t', 'retention_time', '30 days');
INSERT INTO t VALUES (current_date - 7);
CALL reclaim_run();
SELECT key, condemned_at = :'first' FROM reclaim.objects WHERE state <> 'live';
SELECT tgrelid::regclass FROM pg_trigger WHERE tgname LIKE 'pg_reclaim%';
-- No limit at all, and the store's seal_after
SELECT reclaim_alter('t', 'retention_time', NULL);
SELECT condemned('t');
SELECT reclaim_alter('t', 'retention_time', '3 days');
CALL reclaim_run();
SELECT reclaim_alter('t', 'seal_after', '10 days'), reclaim_alter('t', 'grace', '0');
CALL reclaim_purge();
SELECT test.parts('t');

-- A ttl that skipped unread rows gives them back, unless the consumer went on.
CALL test.days('e', 3);
SELECT reclaim_store_create('e', 'partitions', 'e', grace => '1 day');
SELECT topic_create('e', 'e', cursors => '{idle,busy}', ttl => '1 hour');
SELECT cursor_ack('e', 'idle', 1);
CALL reclaim_run();
SELECT cursor_position('e', 'idle'), condemned('e');
SELECT reclaim_alter('e', 'ttl', '2 hours');
SELECT cursor_position('e', 'idle'), condemned('e');
SELECT nextval('e_id_seq'), cursor_ack('e', 'busy', 4);
SELECT reclaim_alter('e', 'ttl', '500 years');
SELECT cursor_position('e', 'idle'), cursor_position('e', 'busy'), condemned('e');
UPDATE e SET body = 'read' WHERE id = 2;

-- Ledgers that are files
SELECT reclaim_store_create('f', 'directory', test.folder('f'), grace => '1 day');
SELECT topic_create('f', 'f', retention_time => '3 days');
SELECT count(ledger_close(ledger_create('{a}', 1, 1, 'f', 'age' || age), 9, 10,
                          closed_at => now() - age::int * interval '1 day'))
FROM unnest('{40,20,06,00}'::text[]) age;
CALL reclaim_run();
SELECT condemned('f');
SELECT condemned_at AS first FROM reclaim.objects WHERE key = 'age40' \gset
SELECT reclaim_alter('f', 'retention_time', '30 days');
CALL reclaim_run();
SELECT key, condemned_at = :'first' FROM reclaim.objects WHERE store = 'f' AND state <> 'live';
-- Eviction
SELECT cursor_create('f', 'c'), reclaim_alter('f', 'retention_time', NULL),
       reclaim_alter('f', 'backlog_policy', 'evict'), reclaim_alter('f', 'backlog_bytes', '12');
CALL reclaim_run();
SELECT backlog_entries, condemned('f') FROM reclaim.cursors WHERE topic = 'f';
SELECT reclaim_alter('f', 'backlog_bytes', '12 MB');
SELECT backlog_entries, condemned('f') FROM reclaim.cursors WHERE topic = 'f';
SELECT * FROM reclaim_verify('f') WHERE problem <> 'missing';

-- Ledgers in entry logs: "0.log" has the oldest, "1.log" the next two.
SELECT reclaim_store_create('b', 'directory', test.folder('b'), grace => '1 day');
CALL test.write_files('b', '{0.log,1.log}');
SELECT bookie_create('b', 'b'), topic_create('k', retention_time => '3 days');
SELECT count(ledger_close(ledger_create('{b}', 1, 1, 'k'), 9, 10, closed_at => now() - age * interval '1 day'))
FROM unnest('{40,20,10,6,0}'::int[]) age;
SELECT bookie_report('b', '0.log', '{"5": 10}'), bookie_report('b', '1.log', '{"6": 10, "7": 10}');
CREATE VIEW k AS
SELECT array_agg(ledger ORDER BY ledger) FILTER (WHERE NOT condemned) AS live,
       array_agg(ledger ORDER BY ledger) FILTER (WHERE condemned) AS trimmed, condemned('b')
FROM reclaim.ledgers WHERE topic = 'k';
CALL reclaim_run();
TABLE k;
SELECT reclaim_alter('k', 'retention_time', '15 days');
CALL reclaim_run();
TABLE k;
-- A ledger whose bytes are gone, or were left out of a compaction, stays lost.
SELECT reclaim_alter('b', 'grace', '0');
SELECT bookie_compacted('b', '{1.log}', '2.log', '{"7": 10}');
CALL reclaim_run();
SELECT reclaim_alter('k', 'retention_time', '1 year');
TABLE k;
SELECT * FROM reclaim_verify('b') WHERE problem <> 'missing';
\i regress/lib/teardown.sql
