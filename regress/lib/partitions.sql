\set ECHO none
-- For SQL tests on partitions, after brief.sql: \i regress/lib/partitions.sql

SET client_min_messages = warning;
SET timezone = 'UTC';
SET datestyle = 'ISO';

-- A table with one row in each of its daily partitions NAME_1, NAME_2, ...,
-- from the first of January 2020 on.
CREATE PROCEDURE test.days(name text, days int) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('CREATE TABLE %I (id bigserial, at timestamptz NOT NULL, body text)
                    PARTITION BY RANGE (at)', name);
    FOR day IN 1 .. days LOOP
        EXECUTE format('CREATE TABLE %I PARTITION OF %I FOR VALUES FROM (%L) TO (%L)',
                       name || '_' || day, name, date '2019-12-31' + day, date '2020-01-01' + day);
        EXECUTE format('INSERT INTO %I (at) VALUES (%L)', name, date '2019-12-31' + day);
    END LOOP;
END $$;

-- A store and a topic with the table's name, whose one cursor has read it all.
CREATE PROCEDURE test.read_topic(name text, grace interval = '0', options jsonb = '{}')
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM reclaim_store_create(name, 'partitions', quote_ident(name), grace, options);
    PERFORM topic_create(name, name, cursors => '{c}', id_column => 'id');
    COMMIT;
    PERFORM cursor_ack(name, 'c', topic_horizon(name));
END $$;

CREATE FUNCTION test.parts(parent regclass) RETURNS text LANGUAGE sql
RETURN (SELECT string_agg(inhrelid::regclass::text, ' ' ORDER BY inhrelid)
        FROM pg_inherits WHERE inhparent = parent);

\set ECHO all
