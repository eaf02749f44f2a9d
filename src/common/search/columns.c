/*
 * columns.c
 *		The columns that can carry a key, as plain SQL that any server runs.
 */
#include "common/portable.h"

#include "lib/stringinfo.h"

#include "common/search/columns.h"

/*
 * "part" takes each column apart: through domains, into arrays, and into the
 * fields of a row that is not in an array.  Integers that a sequence gives,
 * and foreign keys to those, name no objects.
 *
 * A grant on a partitioned table does not let one read its partitions by name.
 * If one of them cannot be read so, it is read through its root.
 */
#define COLUMNS_SQL \
	"WITH RECURSIVE ignored (tbl, col) AS (" \
	"  SELECT tbl::oid, col::text COLLATE \"C\" FROM (%s) i (tbl, col)" \
	"  UNION SELECT inhrelid, col FROM ignored JOIN pg_inherits ON inhparent = tbl)," \
	" att AS MATERIALIZED (SELECT c.oid AS tbl, c.relkind, c.relpages, a.attnum, a.attname," \
	"   a.atttypid, a.attidentity, a.atthasdef AND a.attgenerated = '' AS has_default," \
	"   coalesce(CASE WHEN c.relispartition THEN pg_partition_root(c.oid)::oid END," \
	"    c.oid) AS root," \
	"   CASE WHEN c.relkind = 'f' THEN 'it is a foreign table'" \
	"    WHEN c.relpersistence = 'u' AND pg_is_in_recovery() THEN 'it is unlogged'" \
	"    WHEN NOT has_schema_privilege(n.oid, 'USAGE') THEN 'no USAGE on its schema'" \
	"    WHEN NOT has_column_privilege(c.oid, a.attnum, 'SELECT') THEN 'no SELECT on it'" \
	"    WHEN row_security_active(c.oid) THEN 'row security hides rows' END AS problem" \
	"  FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace" \
	"  JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped" \
	"  WHERE c.relkind IN ('r', 'p', 'f') AND c.relpersistence <> 't'" \
	"   AND n.nspname NOT IN ('pg_catalog', 'information_schema', 'reclaim')" \
	"   AND c.oid NOT IN (SELECT tbl FROM ignored WHERE col IS NULL)" \
	"   AND (c.oid, a.attname::text) NOT IN (SELECT * FROM ignored WHERE col IS NOT NULL))," \
	" part AS (SELECT att.*, atttypid AS type, false AS is_array," \
	"   quote_ident(attname) COLLATE \"C\" AS expression FROM att" \
	"  UNION ALL SELECT tbl, relkind, relpages, p.attnum, p.attname, p.atttypid," \
	"   p.attidentity, has_default, root, problem," \
	"   coalesce(f.atttypid, nullif(t.typbasetype, 0), t.typelem)," \
	"   is_array OR t.typtype = 'b'," \
	"   CASE WHEN t.typtype = 'c' THEN format('(%%s).%%I', expression, f.attname)" \
	"    ELSE expression END" \
	"  FROM part p JOIN pg_type t ON t.oid = p.type" \
	"  LEFT JOIN LATERAL (SELECT attname, atttypid FROM pg_attribute WHERE t.typtype = 'c'" \
	"   AND attrelid = t.typrelid AND attnum > 0 AND NOT attisdropped OFFSET 0) f ON true" \
	"  WHERE t.typtype = 'd' OR t.typtype = 'b' AND t.typcategory = 'A'" \
	"   OR t.typtype = 'c' AND NOT is_array)," \
	" serial AS (SELECT adrelid AS tbl, adnum AS attnum FROM pg_attrdef d" \
	"   JOIN pg_depend ON classid = d.tableoid AND objid = d.oid" \
	"   JOIN pg_class s ON refclassid = s.tableoid AND refobjid = s.oid AND s.relkind = 'S'" \
	"  UNION SELECT attrelid, attnum FROM pg_attribute WHERE attidentity <> ''" \
	"  UNION SELECT conrelid, conkey[1] FROM serial JOIN pg_constraint" \
	"   ON contype = 'f' AND confrelid = tbl AND confkey[1] = attnum)," \
	" found AS MATERIALIZED (SELECT p.*, k.kind," \
	"   bool_or(relkind = 'p' AND tbl = root AND problem IS NULL) OVER family AS has_root," \
	"   bool_or(relkind = 'r' AND problem IS NOT NULL) OVER family AS needs_root" \
	"  FROM part p JOIN pg_type t ON t.oid = p.type, LATERAL (SELECT CASE" \
	"   WHEN t.typtype = 'e' OR t.typtype = 'c' AND is_array THEN 'o'" \
	"   WHEN t.typtype <> 'b' THEN NULL" \
	"   WHEN t.typname IN ('text', 'varchar') THEN 't'" \
	"   WHEN t.typcategory = 'S' OR t.typname IN ('xml', 'hstore', 'ltree') THEN 'c'" \
	"   WHEN t.typname = 'json' THEN 'j' WHEN t.typname = 'jsonb' THEN 'b'" \
	"   WHEN t.typname = 'uuid' AND %s THEN 'u'" \
	"   WHEN t.typname IN ('oid', 'int4', 'int8', 'numeric') AND %s" \
	"    AND (tbl, attnum) NOT IN (TABLE serial)" \
	"    THEN CASE t.typname WHEN 'numeric' THEN 'c' ELSE 'i' END END) k (kind)" \
	"  WHERE k.kind IS NOT NULL WINDOW family AS (PARTITION BY root, expression))" \
	" SELECT concat_ws(' ', tbl, kind, is_array::int, greatest(relpages, 0))," \
	"  CASE WHEN relkind <> 'p' THEN 'ONLY ' || tbl::regclass" \
	"   WHEN tbl = root AND needs_root THEN tbl::regclass::text END," \
	"  root::regclass::text, attname::text, expression," \
	"  coalesce((SELECT pg_get_expr(adbin, 0) FROM pg_attrdef" \
	"    WHERE has_default AND adrelid = tbl AND adnum = attnum)," \
	"   (SELECT typdefault FROM pg_type WHERE oid = atttypid))," \
	"  problem" \
	" FROM found WHERE NOT (has_root AND needs_root AND relkind = 'r')" \
	" ORDER BY tbl, attnum, expression"

char *
search_columns_sql(bool with_uuids, bool with_integers, const char *ignored)
{
	return psprintf(COLUMNS_SQL,
					ignored ? ignored : "SELECT 0, NULL WHERE false",
					with_uuids ? "true" : "false",
					with_integers ? "true" : "false");
}

SearchColumn
search_column_from(char *const *fields)
{
	SearchColumn column = {.from = fields[1],
						   .root = fields[2],
						   .name = fields[3],
						   .expression = fields[4],
						   .fallback = fields[5],
						   .problem = fields[6]};
	char *rest;

	/* The first field is "table kind is_array pages". */
	column.table = (Oid) strtoul(fields[0], &rest, 10);
	if (strlen(rest) < 6)
		elog(ERROR, "malformed description of a column");
	column.kind = (ColumnKind) rest[1];
	column.is_array = rest[3] == '1';
	column.pages = strtoll(rest + 5, NULL, 10);
	return column;
}

char *
sql_literal(const char *text)
{
	StringInfoData literal;

	initStringInfo(&literal);
	appendStringInfoString(&literal, strchr(text, '\\') ? "E'" : "'");
	for (const char *c = text; *c; c++)
	{
		if (*c == '\'' || *c == '\\')
			appendStringInfoChar(&literal, *c);
		appendStringInfoChar(&literal, *c);
	}
	appendStringInfoChar(&literal, '\'');
	return literal.data;
}
