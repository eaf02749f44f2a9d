\i regress/lib/setup.sql
\i regress/lib/brief.sql
SELECT reclaim_store_create('files', 'directory', test.folder('files'), grace => '0');
SELECT wal_create('w', 'files'), wal_create('pg', 'files', format => 'postgres');
SELECT wal_append('w', '1', 'idle', '{x}', 5), wal_append('w', '2', 'busy', '{x}', 7);
SELECT wal_flush_start('w', 'busy');
CREATE VIEW state AS
SELECT (SELECT array_agg(r ORDER BY r) FROM reclaim.wal_regions r)::text ||
       (SELECT array_agg(f ORDER BY f) FROM reclaim.wal_families f)::text ||
       (SELECT array_agg(s ORDER BY s) FROM reclaim.wal_segments s)::text ||
       (SELECT count(*) FROM reclaim.wal_holders) AS text;
CREATE TABLE before AS TABLE state;

-- What would release unflushed edits
SELECT wal_flush_start('w', 'busy', '{y}');
SELECT wal_flush_complete('w', 'idle');
SELECT wal_update_store('w', 'idle', 'x', 6);
SELECT wal_region_close('w', 'idle');
SELECT wal_append('w', '1', 'idle', '{x}', 6);

SELECT call, test.refusal(call) FROM regexp_split_to_table(btrim($$
wal_flush_start_at('w', 'busy', '{"x": 1}')
wal_flush_abort('w', 'idle')
wal_update_store('w', 'idle', 'y', 0)
wal_region_close('w', 'busy')
wal_roll('w', '1')
wal_roll('w', '../3')
wal_roll('w', '3', -1)
wal_append('w', '3', 'idle', '{x}', -1)
wal_append('w', '3', 'idle', '{x}', 9223372036854775807)
wal_append('w', '3', 'idle', '{}', 6)
wal_append('w', '3', 'idle', '{x,NULL}', 6)
wal_append('w', '3', 'idle', '{""}', 6)
wal_append('w', '3', 'idle', array_fill(text 'x', '{1001}'), 6)
wal_append('w', '3', '', '{x}', 6)
wal_append('w', '3', repeat('r', 201), '{x}', 6)
wal_append('w', repeat('s', 5000), 'idle', '{x}', 6)
wal_append('none', '3', 'idle', '{x}', 6)
wal_append('pg', '3', 'idle', '{x}', 6)
wal_append_many('w', '3', '{a,b}', '{x}', '{1,2}')
wal_append_many('w', '3', '{a,b}', '{x,x}', '{1,-2}')
wal_append_many('w', '3', '{a,b}', '{x,""}', '{1,2}')
wal_append_many('w', '3', '{a,b}', '{x,x}', '{1,2}', '{true,NULL}')
wal_flush_start('w', 'idle', '{}')
wal_flush_start_at('w', 'idle', '{}')
wal_flush_start_at('w', 'idle', '[1]')
wal_flush_start_at('w', 'idle', '{"x": -1}')
wal_flush_start_at('w', 'idle', '{"x": 1.5}')
wal_flush_start_at('w', 'idle', '{"x": "1"}')
wal_flush_start_at('w', 'idle', '{"x": 1e30}')
wal_flush_complete('w', 'busy', -1)
wal_flushed('w', 'idle', -1)
wal_flush_start('w', 'none')
wal_flush_complete('w', 'none')
wal_flush_abort('w', 'none')
wal_flushed('w', 'none', 1)
wal_update_store('w', 'none', 'x', 1)
wal_region_close('w', 'none')
wal_lowest('w', 'none')
wal_all_lower('w', '{"none": 1}')
wal_find_lower('w', '{"none": 1}')
wal_retain('w', 'h', -1)
wal_retain('w', 'h', 2, 1)
wal_retain('pg', 'h', 1)
wal_retain_lsn('w', 'h', '0/1')
wal_retain_lsn('pg', 'h', 'FFFFFFFF/0')
wal_create('w', 'files')
wal_create('v', 'files', -1)
wal_create('v', 'files', format => 'hbase')
wal_create('v', 'files', format => 'postgres')
wal_create('v', 'files', format => 'postgres', segment_size => '3MB')
wal_create('v', 'files', recovery_window => '1 day')
reclaim_alter('w', 'slots', 'true')
reclaim_alter('w', 'format', 'postgres')
reclaim_alter('pg', 'segment_size', NULL)
$$, E'\n'), '\n') call;
SELECT text = (TABLE before) FROM state;

-- A NULL in each argument in turn is refused, except in these.
CREATE TABLE good (function text, args text[]);
INSERT INTO good
SELECT line[1], line[2:] FROM regexp_split_to_table(btrim($$
wal_create v files 32
wal_append w 2 idle {x} 6 true
wal_append_many w 2 {idle} {x} {6} {true}
wal_roll w 3 1
wal_flush_start w idle {x}
wal_flush_start_at w idle {"x":5}
wal_flush_complete w busy 7
wal_flush_abort w busy
wal_flushed w idle 5
wal_update_store w idle x 5 true
wal_region_close w idle true
wal_lowest w idle x
wal_all_lower w {}
wal_find_lower w {}
wal_flush_needed w
wal_retain w h 1 2
wal_retain_lsn pg h 0/1 0/2
wal_release w h
wal_reclaim w true
$$, E'\n'), '\n') text, string_to_array(text, ' ') line;
CREATE FUNCTION outcome(function text, args text[]) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('SELECT %s(%s)', function,
                   (SELECT string_agg(quote_nullable(a), ', ') FROM unnest(args) a));
    RAISE SQLSTATE 'DONE0';
EXCEPTION WHEN OTHERS THEN
    RETURN SQLSTATE;
END $$;
SELECT function, n, outcome
FROM good, generate_subscripts(args, 1) n,
     outcome(function, args[:n - 1] || NULL::text || args[n + 1:])
WHERE outcome <> '22004';

-- A stranger may call nothing and sees nothing.
CREATE ROLE regress_wal_stranger;
GRANT SELECT ON good TO regress_wal_stranger;
SET ROLE regress_wal_stranger;
SELECT outcome(function, args), count(*) FROM good GROUP BY 1;
SELECT count(*) FROM reclaim.wal_regions, reclaim.wal_segments;
RESET ROLE;

-- An owner needs no other right.
SELECT reclaim_alter('files', 'owner', 'regress_wal_stranger');
SET ROLE regress_wal_stranger;
SET client_min_messages = error;
SELECT outcome(function, args), count(*) FROM good GROUP BY 1;
SELECT count(*) FROM reclaim.wal_families;
RESET ROLE;
DROP OWNED BY regress_wal_stranger;
DROP ROLE regress_wal_stranger;

-- The highest id that there can be
SELECT wal_append('w', '2', 'top', '{x}', 9223372036854775805), wal_flush_start('w', 'top'),
       wal_flush_complete('w', 'top', 9223372036854775805), wal_lowest('w', 'top');
\i regress/lib/teardown.sql
