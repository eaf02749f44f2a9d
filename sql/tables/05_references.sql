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
