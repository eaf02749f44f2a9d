\i regress/lib/setup.sql
\i regress/lib/brief.sql
\i regress/lib/partitions.sql
CREATE VIEW stuck AS
SELECT key, state, hold, detail FROM reclaim.objects o,
LATERAL (SELECT hold, detail FROM reclaim_explain(o.store, o.key)) e WHERE state <> 'live' ORDER BY 1, 3;

-- A partition that rows or a view refer to stays condemned, and can be pinned.
CALL test.days('f', 3);
ALTER TABLE f ADD UNIQUE (id, at);
CREATE TABLE notes (f_id bigint, f_at timestamptz, FOREIGN KEY (f_id, f_at) REFERENCES f (id, at) ON DELETE CASCADE);
INSERT INTO notes VALUES (2, '2020-01-02');
CREATE VIEW third AS TABLE f_3;
CALL test.read_topic('f');
CALL reclaim_run('f');
TABLE stuck;
SELECT failures FROM reclaim.status;
SELECT reclaim_pin('f', 'f_2');
DELETE FROM notes;
DROP VIEW third;
CALL reclaim_run('f');
SELECT test.parts('f');
SELECT reclaim_unpin('f', 'f_2');
CALL reclaim_run('f');
SELECT test.parts('f'), failures FROM reclaim.status;

-- What cannot be a hook
CREATE ROLE regress_stranger;
CALL test.days('e', 3);
CALL test.read_topic('e');
CREATE FUNCTION of_text(text) RETURNS void LANGUAGE sql AS '';
CREATE FUNCTION foreign_hook(regclass) RETURNS void LANGUAGE sql AS '';
ALTER FUNCTION foreign_hook OWNER TO regress_stranger;
CREATE PROCEDURE a_procedure(regclass) LANGUAGE sql AS '';
SELECT left(test.refusal(format('reclaim_alter(''e'', ''before_drop'', %L)', hook)), 70)
FROM unnest(ARRAY['nothing', 'of_text', 'of_text(text)', 'a_procedure', 'pg_relation_size', 'foreign_hook']) hook;
SELECT test.refusal($$reclaim_alter('e', 'on_expiry', 'archive')$$);
DROP FUNCTION foreign_hook;
DROP ROLE regress_stranger;

-- A partition goes only once its hook has committed, and that runs once.
CREATE TABLE exported (LIKE e);
CREATE TABLE trouble AS SELECT 'e_2'::regclass AS failing, 'e_3'::regclass AS declined;
CREATE FUNCTION export(part regclass) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('INSERT INTO exported TABLE %s', part);
    IF part IN (SELECT failing FROM trouble) THEN
        RAISE 'the disk is full';
    END IF;
    RETURN part NOT IN (SELECT declined FROM trouble);
END $$;
SELECT reclaim_alter('e', 'before_drop', ' EXPORT ');
SELECT options ->> 'before_drop' FROM reclaim.stores WHERE store = 'e';
CALL reclaim_run('e');
TABLE stuck;
SELECT test.parts('e'), array_agg(id ORDER BY id) FROM exported;
DELETE FROM trouble;
ALTER FUNCTION export RENAME TO renamed;
CALL reclaim_run('e');
TABLE stuck;
ALTER FUNCTION renamed RENAME TO export;
CALL reclaim_run('e');
SELECT test.parts('e'), array_agg(id ORDER BY id) FROM exported;

-- A table that is handed over keeps its rows, and nothing of ours.
CALL test.days('d', 2);
CREATE VIEW second AS TABLE d_2;
CALL test.read_topic('d', options => '{"on_expiry": "Detach"}');
CALL reclaim_run('d');
SELECT test.parts('d');
SELECT key, outcome FROM reclaim.history WHERE store = 'd' ORDER BY 1;
UPDATE d_1 SET body = 'mine' RETURNING id;
SELECT count(*) FROM pg_trigger WHERE tgrelid IN ('d_1'::regclass, 'd_2'::regclass);
\i regress/lib/teardown.sql
