-- A table and a role, stored by OID and dumped by name. Unlike regclass and
-- regrole they accept a name that does not exist, so that a restore without it
-- loses no row of ours. See base/ref_types.h.

CREATE TYPE reclaim.table_ref;
CREATE FUNCTION reclaim.table_ref_in(cstring)
RETURNS reclaim.table_ref LANGUAGE c STABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME';
CREATE FUNCTION reclaim.table_ref_out(reclaim.table_ref)
RETURNS cstring LANGUAGE c STABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME';
CREATE FUNCTION reclaim.table_ref_recv(internal)
RETURNS reclaim.table_ref LANGUAGE c STABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME';
CREATE FUNCTION reclaim.table_ref_send(reclaim.table_ref)
RETURNS bytea LANGUAGE c STABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME';
CREATE TYPE reclaim.table_ref (
    INPUT = reclaim.table_ref_in, OUTPUT = reclaim.table_ref_out,
    RECEIVE = reclaim.table_ref_recv, SEND = reclaim.table_ref_send,
    LIKE = oid, CATEGORY = 'N');
CREATE CAST (reclaim.table_ref AS oid) WITHOUT FUNCTION AS IMPLICIT;
CREATE CAST (reclaim.table_ref AS regclass) WITHOUT FUNCTION AS IMPLICIT;
CREATE CAST (oid AS reclaim.table_ref) WITHOUT FUNCTION AS ASSIGNMENT;
CREATE CAST (regclass AS reclaim.table_ref) WITHOUT FUNCTION AS ASSIGNMENT;
COMMENT ON FUNCTION reclaim.table_ref_in IS 'internal: I/O';
COMMENT ON FUNCTION reclaim.table_ref_out IS 'internal: I/O';
COMMENT ON FUNCTION reclaim.table_ref_recv IS 'internal: I/O';
COMMENT ON FUNCTION reclaim.table_ref_send IS 'internal: I/O';

CREATE TYPE reclaim.role_ref;
CREATE FUNCTION reclaim.role_ref_in(cstring)
RETURNS reclaim.role_ref LANGUAGE c STABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME';
CREATE FUNCTION reclaim.role_ref_out(reclaim.role_ref)
RETURNS cstring LANGUAGE c STABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME';
CREATE FUNCTION reclaim.role_ref_recv(internal)
RETURNS reclaim.role_ref LANGUAGE c STABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME';
CREATE FUNCTION reclaim.role_ref_send(reclaim.role_ref)
RETURNS bytea LANGUAGE c STABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME';
CREATE TYPE reclaim.role_ref (
    INPUT = reclaim.role_ref_in, OUTPUT = reclaim.role_ref_out,
    RECEIVE = reclaim.role_ref_recv, SEND = reclaim.role_ref_send,
    LIKE = oid, CATEGORY = 'N');
CREATE CAST (reclaim.role_ref AS oid) WITHOUT FUNCTION AS IMPLICIT;
CREATE CAST (reclaim.role_ref AS regrole) WITHOUT FUNCTION AS IMPLICIT;
CREATE CAST (oid AS reclaim.role_ref) WITHOUT FUNCTION AS ASSIGNMENT;
CREATE CAST (regrole AS reclaim.role_ref) WITHOUT FUNCTION AS ASSIGNMENT;
COMMENT ON FUNCTION reclaim.role_ref_in IS 'internal: I/O';
COMMENT ON FUNCTION reclaim.role_ref_out IS 'internal: I/O';
COMMENT ON FUNCTION reclaim.role_ref_recv IS 'internal: I/O';
COMMENT ON FUNCTION reclaim.role_ref_send IS 'internal: I/O';

-- A column cannot change its type under a view, and dropping ours would drop
-- users' views. So they become empty, until sql/api defines them again.
DO $$
DECLARE
    each record;
BEGIN
    FOR each IN
        SELECT attrelid::regclass AS name,
               string_agg(format('NULL::%s%s AS %I', format_type(atttypid, atttypmod),
                                 ' COLLATE ' || nullif(attcollation, 0)::regcollation, attname),
                          ', ' ORDER BY attnum) AS columns
        FROM pg_attribute
        WHERE attrelid = ANY ('{reclaim.visible_store, reclaim.visible_dataset, reclaim.ledgers,
                                reclaim.ledger_ensembles, reclaim.tracked}'::regclass[])
        GROUP BY attrelid
    LOOP
        EXECUTE format('CREATE OR REPLACE VIEW %s AS SELECT %s', each.name, each.columns);
    END LOOP;
END
$$;

-- Only reclaim.rewrite, with a row for each running merge, is rewritten.
ALTER TABLE reclaim.store ALTER owner TYPE reclaim.role_ref;
ALTER TABLE reclaim.dataset ALTER owner TYPE reclaim.role_ref;
ALTER TABLE reclaim.ledger ALTER owner TYPE reclaim.role_ref;
ALTER TABLE reclaim.partitioned ALTER relation TYPE reclaim.table_ref;
DROP INDEX reclaim.partition_by_relation;
ALTER TABLE reclaim.partition ALTER relation TYPE reclaim.table_ref;
CREATE INDEX partition_by_relation ON reclaim.partition (store_id, relation);
ALTER TABLE reclaim.rewrite
    ALTER target TYPE reclaim.table_ref,
    ALTER sources TYPE reclaim.table_ref[],
    ALTER default_checked TYPE reclaim.table_ref;
ALTER TABLE reclaim.outbox ALTER sequence TYPE reclaim.table_ref;
ALTER TABLE reclaim.gc_source ALTER tbl TYPE reclaim.table_ref;
ALTER TABLE reclaim.gc_departure ALTER partition TYPE reclaim.table_ref;

-- This is the only way to take a table out of dumps again.
ALTER EXTENSION pg_reclaim DROP TABLE reclaim.ledger;
ALTER EXTENSION pg_reclaim ADD TABLE reclaim.ledger;
ALTER EXTENSION pg_reclaim DROP TABLE reclaim.rewrite_change;
ALTER EXTENSION pg_reclaim ADD TABLE reclaim.rewrite_change;

CREATE TABLE reclaim.dumped_table (name text NOT NULL);

CREATE TABLE reclaim.dumped_ledger (LIKE reclaim.ledger);

CREATE TABLE reclaim.gc_dumped_table (
    source_id  int NOT NULL,
    tbl        reclaim.table_ref NOT NULL,
    name       text NOT NULL,
    is_root    boolean NOT NULL, -- the source's own table
    had_rows   boolean NOT NULL,
    is_lacking boolean NOT NULL -- adoption found it missing or empty
);
CREATE INDEX gc_dumped_table_by_source ON reclaim.gc_dumped_table (source_id);
