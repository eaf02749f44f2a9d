ALTER TABLE reclaim.object ADD reason text;
ALTER TABLE reclaim.gc_queue ADD lost_by int, ADD lost_at timestamptz;
ALTER TABLE reclaim.gc_queue ALTER lost_at SET DEFAULT now();

ALTER TABLE reclaim.gc_source
    ADD urls text[],
    ADD prefix boolean NOT NULL DEFAULT false,
    ADD on_deleted text NOT NULL DEFAULT 'refuse',
    ADD gave_many boolean,
    ADD names text[],
    ADD is_matched boolean NOT NULL DEFAULT false,
    ADD is_new boolean NOT NULL DEFAULT false;

-- Only a source that is a column can change its type.
UPDATE reclaim.gc_source s
SET names = ARRAY[(pg_identify_object('pg_class'::regclass, c.oid, 0)).identity],
    gave_many = (SELECT t.typcategory = 'A' OR 'jsonb'::regtype IN (t.oid, t.typbasetype)
                 FROM pg_attribute a JOIN pg_type t ON t.oid = a.atttypid
                 WHERE a.attrelid = c.oid AND quote_ident(a.attname) = s.expression)
FROM pg_class c WHERE c.oid = s.tbl::oid;
CREATE INDEX gc_source_by_novelty ON reclaim.gc_source (collection_id) WHERE is_new;

-- The sources of tables yet to come.
CREATE TABLE reclaim.gc_pattern (
    collection_id int NOT NULL,
    pattern       text NOT NULL,
    source        text NOT NULL, -- as it was written
    expression    text NOT NULL, -- in canonical form, if a table had it then
    urls          text[],
    prefix        boolean NOT NULL,
    on_deleted    text,
    owner         reclaim.role_ref NOT NULL -- whose rights it has
);
CREATE INDEX gc_pattern_by_collection ON reclaim.gc_pattern (collection_id);

DROP FUNCTION gc_track(text, regclass, text);

DROP EVENT TRIGGER pg_reclaim_gc_end;
CREATE EVENT TRIGGER pg_reclaim_gc_end ON ddl_command_end
WHEN TAG IN ('ALTER TABLE', 'ALTER FUNCTION', 'ALTER ROUTINE', 'ALTER OPERATOR',
             'ALTER SCHEMA', 'ALTER TYPE', 'ALTER DOMAIN', 'ALTER COLLATION',
             'CREATE TABLE', 'CREATE TABLE AS', 'SELECT INTO', 'CREATE SCHEMA')
EXECUTE FUNCTION reclaim.gc_watch_ddl();
ALTER EVENT TRIGGER pg_reclaim_gc_end ENABLE ALWAYS;
