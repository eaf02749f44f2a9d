-- An idle pass does not list the partitions, and still misses no change.
\i regress/lib/setup.sql
\i regress/lib/brief.sql
\i regress/lib/partitions.sql
-- Runs passes until one looks up fewer partitions than there are, in spite of a commit.
CREATE TABLE noise ();
CREATE PROCEDURE settle() LANGUAGE plpgsql AS $$
DECLARE
    lookups bigint;
BEGIN
    FOR try IN 1 .. 10 LOOP
        INSERT INTO noise DEFAULT VALUES;
        COMMIT;
        lookups := pg_stat_get_xact_numscans('reclaim.partition_by_relation'::regclass);
        CALL reclaim_run();
        IF pg_stat_get_xact_numscans('reclaim.partition_by_relation'::regclass) - lookups < 10 THEN
            RETURN;
        END IF;
    END LOOP;
    RAISE 'every pass lists the partitions';
END $$;
CREATE VIEW condemned AS SELECT count(*) FROM reclaim.objects WHERE state <> 'live';

CREATE TABLE t (id serial) PARTITION BY RANGE (id);
DO $$ BEGIN
    FOR n IN 0 .. 69 LOOP
        EXECUTE format('CREATE TABLE t%s PARTITION OF t FOR VALUES FROM (%s) TO (%s)', n, n * 10, n * 10 + 10);
    END LOOP;
END $$;
CREATE TABLE offsets AS SELECT 0 AS id;
INSERT INTO t SELECT FROM generate_series(1, 25);
SELECT reclaim_store_create('t', 'partitions', 't', grace => '1 day', options => '{"premake": 2}');
SELECT topic_create('t', 't'), keyspace_create('k', 't', auto_merge => true);
SELECT cursor_create('t', 'c', query => 'TABLE offsets');
CALL settle();

-- A cursor that passes a partition, and goes back
UPDATE offsets SET id = 25;
CALL reclaim_run();
TABLE condemned;
CALL settle();
UPDATE offsets SET id = 15;
CALL reclaim_run();
TABLE condemned;
-- The sequence
UPDATE offsets SET id = 25;
CALL settle();
SELECT setval('t_id_seq', 30);
CALL reclaim_run();
TABLE condemned;
-- DDL
CALL settle();
ALTER TABLE t9 RENAME TO nine;
CALL reclaim_run();
SELECT key FROM reclaim.objects WHERE key ~ 'nine';
-- The clock, and a setting
SELECT reclaim_alter('t', 'retention_time', '1 hour');
CALL settle();
TABLE condemned;
SELECT reclaim_alter('t', 'retention_time', (clock_timestamp() + '500 ms' - max(closed_at))::text)
FROM reclaim.outbox_partition;
CALL settle();
SELECT pg_sleep_until(max(closed_at) + (SELECT (options ->> 'retention_time')::interval + '1 ms'
                                        FROM reclaim.datasets WHERE kind = 'topic'))
FROM reclaim.outbox_partition;
CALL reclaim_run();
TABLE condemned;
\i regress/lib/teardown.sql
