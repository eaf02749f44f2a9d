-- A topic and a keyspace on one table: days become months, and then expire.
\i regress/lib/setup.sql
\i regress/lib/brief.sql
\i regress/lib/partitions.sql
CREATE VIEW bounds AS
SELECT string_agg(substr(lower_bound, 6, 5), ' ' ORDER BY lower_bound) FROM reclaim.regions;
CREATE TABLE e (id bigserial, at date NOT NULL) PARTITION BY RANGE (at);
SELECT format('CREATE TABLE e%s PARTITION OF e FOR VALUES FROM (%L) TO (%L)', n, day, next)
FROM (SELECT n, day, lead(day) OVER (ORDER BY n) AS next
      FROM unnest('{2020-01-30,2020-01-31,2020-02-01,2020-02-15,2020-02-28,2020-03-02,2020-03-03}'::date[])
           WITH ORDINALITY d (day, n)) d WHERE next IS NOT NULL \gexec
INSERT INTO e (at) SELECT date '2020-01-30' + n FROM generate_series(0, 32) n;
SELECT reclaim_store_create('e', 'partitions', 'e', grace => '1 day');
SELECT keyspace_create('months', 'e');
SELECT topic_create('rows', 'e', cursors => '{c}');
SELECT DISTINCT dataset FROM reclaim.objects;
SELECT test.refusal($$topic_create('more', 'e')$$), test.refusal($$keyspace_create('more', 'e')$$);

-- The plan says why it is empty, and leaves out what would be refused.
RESET client_min_messages;
SELECT * FROM region_merge_plan('months');
SELECT reclaim_alter('months', 'min_age', '0');
SELECT * FROM region_merge_plan('months');
SELECT reclaim_alter('months', 'merge_by', '1 month');
SELECT reclaim_alter('months', 'merge_by', 'Month');
CREATE UNIQUE INDEX ON e (id, at);
CREATE TABLE pointer (id bigint, at date, FOREIGN KEY (id, at) REFERENCES e (id, at));
SELECT regions FROM region_merge_plan('months');
DROP TABLE pointer;
SET client_min_messages = warning;
-- e5 reaches into March.
SELECT regions FROM region_merge_plan('months');

-- By size alone, no merge is longer than the retention.
SELECT reclaim_alter('months', 'merge_by', NULL), reclaim_alter('months', 'target_size', '1 GB');
SELECT regions FROM region_merge_plan('months');
SELECT reclaim_alter('rows', 'retention_time', '16 days');
SELECT regions FROM region_merge_plan('months');

-- The old tables are not the topic's to save, and their going drops no id.
CALL reclaim_run();
SELECT reclaim_alter('months', 'merge_by', 'month'), reclaim_alter('months', 'auto_merge', 'on');
CALL reclaim_run();
TABLE bounds;
SELECT cursor_seek('rows', 'c', 0), reclaim_alter('rows', 'retention_time', '17 days');
SELECT key FROM reclaim.objects WHERE state <> 'live' ORDER BY 1;
SELECT reclaim_alter('e', 'grace', '0');
CALL reclaim_run();
SELECT cursor_seek('rows', 'c', 0), count(*) FROM e;
INSERT INTO e VALUES (1, '2020-01-31');
SELECT hold, count(*) FROM reclaim_explain('e') GROUP BY 1;

-- A month goes as a whole, but not while it is being merged.
SELECT cursor_ack('rows', 'c', 10);
CALL reclaim_run();
TABLE bounds;
SELECT region_merge('months', 'e5', 'e6', manual => true) AS m \gset
SELECT region_merge_step(:m);
SELECT region_merge_step(:m);
SELECT cursor_ack('rows', 'c', 33);
CALL reclaim_run();
SELECT key, hold, detail FROM reclaim_explain('e');
SELECT * FROM reclaim_verify('e');

-- Either can be forgotten, and the other goes on.
SELECT reclaim_forget('months');
SELECT reclaim_pin('e', 'e6');
CALL reclaim_run();
SELECT test.parts('e');
SELECT keyspace_create('months', 'e'), reclaim_forget('rows');
CALL reclaim_run();
SELECT dataset, key, state FROM reclaim.objects;
SELECT count(*) FROM pg_trigger WHERE tgname LIKE 'pg_reclaim%';

-- A replaced file that is reported again is saved.
SELECT reclaim_store_create('files', 'directory', test.folder('files'), grace => '1 day');
SELECT keyspace_create('k', 'files'), region_create('k', 'r'), region_add_file('k', 'r', 'f', 'a', 10);
SELECT test.refusal($$reclaim_alter('k', 'merge_by', 'month')$$);
SELECT region_compacted('k', 'r', 'f', '{a}', 'b', 10);
SELECT key FROM region_reclaim('k');
SELECT region_add_file('k', 'r', 'f', 'a', 20);
SELECT test.refusal($$region_add_file('k', 'r', 'f', 'a', 20)$$);
CALL reclaim_run();
SELECT key, state, bytes FROM reclaim.objects WHERE store = 'files' ORDER BY 1;
\i regress/lib/teardown.sql
