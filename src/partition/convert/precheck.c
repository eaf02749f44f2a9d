/*
 * precheck.c
 *		Refusing, before anything changes, a table that cannot be converted.
 *
 * All is checked again under the swap's locks.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "partition/convert/conversion.h"

/*
 * A query about the table $1, whose key is column $2, for the user $3.  A row
 * is an obstacle: its detail, and its hint.
 */
typedef struct Obstacle
{
	int sqlstate;
	const char *sql;
} Obstacle;

/* clang-format off */

/* SQL: the user has the rights of this role. */
#define USER_IS(role) " pg_has_role($3, " role ", 'USAGE') "

static const Obstacle obstacles[] = {
	{ERRCODE_WRONG_OBJECT_TYPE,
	 "SELECT 'It is partitioned already.', format('Make it a store:"
	 " SELECT reclaim_store_create(%L, ''partitions'', %L);', relname, $1::regclass)"
	 "  FROM pg_class WHERE oid = $1 AND relkind = 'p'"
	 " UNION ALL SELECT 'It is not a plain table.', NULL"
	 "  FROM pg_class WHERE oid = $1 AND (relkind <> 'r' OR reloftype <> 0 OR oid < 16384)"
	 " UNION ALL SELECT 'It is temporary or unlogged.', 'Convert a logged table.'"
	 "  FROM pg_class WHERE oid = $1 AND relpersistence <> 'p'"
	 " UNION ALL SELECT format('It is a partition or a child of %s.', inhparent::regclass),"
	 "  'Detach it first.' FROM pg_inherits WHERE inhrelid = $1"
	 " UNION ALL SELECT format('Table %s inherits from it.', inhrelid::regclass),"
	 "  'End that with ALTER TABLE ... NO INHERIT.' FROM pg_inherits WHERE inhparent = $1"
	 " UNION ALL SELECT 'It belongs to an extension.', NULL FROM pg_depend"
	 "  WHERE classid = 'pg_class'::regclass AND objid = $1 AND deptype = 'e'"},

	{ERRCODE_INSUFFICIENT_PRIVILEGE,
	 "SELECT format('Its owner may not create partitions in schema %s.', relnamespace::regnamespace),"
	 "  format('GRANT CREATE ON SCHEMA %s TO %s;', relnamespace::regnamespace, relowner::regrole)"
	 "  FROM pg_class WHERE oid = $1 AND NOT has_schema_privilege(relowner, relnamespace, 'CREATE')"},

	/* On a partitioned table, each partition enforces uniqueness by itself. */
	{ERRCODE_FEATURE_NOT_SUPPORTED,
	 "SELECT format('%s %I lacks column %I, so it could not be enforced across partitions.',"
	 "   CASE contype WHEN 'p' THEN 'Primary key' WHEN 'u' THEN 'Unique constraint'"
	 "    ELSE 'Unique index' END, c.relname, $2),"
	 "  CASE WHEN k.oid IS NULL THEN 'If it is enough, replace the index by one that has that column too.'"
	 "  ELSE format('Partition by one of its columns. Or, if uniqueness together with %1$I is enough:"
	 " CREATE UNIQUE INDEX CONCURRENTLY %2$I ON %3$s (%4$s, %1$I);"
	 " ALTER TABLE %3$s DROP CONSTRAINT %5$I, ADD CONSTRAINT %5$I %6$s USING INDEX %2$I;',"
	 "   $2, left(c.relname, 28) || '_new', $1::regclass,"
	 "   (SELECT string_agg(pg_get_indexdef(c.oid, n, true), ', ' ORDER BY n)"
	 "    FROM generate_series(1, indnkeyatts) n), conname,"
	 "   CASE contype WHEN 'p' THEN 'PRIMARY KEY' ELSE 'UNIQUE' END) END"
	 " FROM pg_index i JOIN pg_class c ON c.oid = indexrelid"
	 " LEFT JOIN pg_constraint k ON conrelid = $1 AND conindid = c.oid AND contype IN ('p', 'u')"
	 " WHERE indrelid = $1 AND indisunique AND indisready AND NOT EXISTS (SELECT FROM pg_attribute"
	 "  WHERE attrelid = $1 AND attname = $2 AND attnum = ANY (indkey[0:indnkeyatts - 1]))"},

	{ERRCODE_FEATURE_NOT_SUPPORTED,
	 "SELECT format('Column %I is generated.', attname), 'Partition by another column.'"
	 "  FROM pg_attribute WHERE attrelid = $1 AND attname = $2 AND attgenerated <> ''"
	 " UNION ALL SELECT format('Index %s is not valid.', indexrelid::regclass), 'Drop it, or REINDEX it.'"
	 "  FROM pg_index WHERE indrelid = $1 AND NOT indisvalid"
	 " UNION ALL SELECT format('A partitioned table cannot have a constraint like %I.', conname),"
	 "  CASE contype WHEN 'f' THEN format('ALTER TABLE %s VALIDATE CONSTRAINT %I;', $1::regclass, conname)"
	 "   ELSE 'Drop it first.' END FROM pg_constraint WHERE conrelid = $1"
	 "  AND (contype = 'x' OR contype = 'c' AND connoinherit OR contype = 'f' AND NOT convalidated)"
	 " UNION ALL SELECT format('Row trigger %I has a transition table.', tgname),"
	 "  'Make it FOR EACH STATEMENT.' FROM pg_trigger WHERE tgrelid = $1 AND tgtype & 1 = 1"
	 "  AND (tgoldtable IS NOT NULL OR tgnewtable IS NOT NULL)"
	 " UNION ALL SELECT 'It has security labels.', 'Remove them, and set them again afterwards.'"
	 "  FROM pg_seclabel WHERE classoid = 'pg_class'::regclass AND objoid = $1"
	 " UNION ALL SELECT 'A subscription writes to it.',"
	 "  'Take it out of the subscription, and add it again afterwards.'"
	 "  FROM pg_subscription_rel WHERE srrelid = $1"
	 " UNION ALL SELECT 'A collection tracks it.', 'Call reclaim_suspend() and gc_untrack() first,"
	 " and gc_track() and reclaim_resume() afterwards.' FROM reclaim.gc_source WHERE tbl::oid = $1"},

	/* These would go on pointing at the first partition. */
	{ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST,
	 "SELECT format('Foreign key %I of table %s points at it.', conname, conrelid::regclass),"
	 "  'Drop that first. It can be added again afterwards, and then keeps the partitions that it refers to.'"
	 "  FROM pg_constraint WHERE confrelid = $1"
	 " UNION ALL SELECT format('Another object depends on it: %s.', coalesce("
	 "   (SELECT pg_describe_object('pg_class'::regclass, ev_class, 0) FROM pg_rewrite"
	 "    WHERE tableoid = classid AND oid = objid AND rulename = '_RETURN'),"
	 "   pg_describe_object(classid, objid, objsubid))),"
	 "  'Drop that first, and create it again afterwards.'"
	 " FROM pg_class c JOIN pg_type y ON y.oid = c.reltype, LATERAL ("
	 "  SELECT * FROM pg_depend WHERE refclassid = y.tableoid AND refobjid IN (y.oid, y.typarray)"
	 "   AND deptype = 'n'"
	 "  UNION ALL SELECT * FROM pg_depend d WHERE refclassid = c.tableoid AND refobjid = $1"
	 "   AND CASE WHEN classid = 'pg_rewrite'::regclass"
	 "    THEN NOT EXISTS (SELECT FROM pg_rewrite r JOIN pg_class v ON v.oid = ev_class"
	 "     WHERE r.oid = objid AND rulename = '_RETURN' AND v.relkind = 'v'"
	 "      AND v.relpersistence = 'p' AND" USER_IS("v.relowner") ")"
	 "    ELSE deptype = 'n' AND NOT EXISTS (SELECT FROM pg_depend own"
	 "     WHERE (own.classid, own.objid) = (d.classid, d.objid) AND own.deptype IN ('a', 'i')"
	 "      AND own.refclassid = c.tableoid AND own.refobjid = $1) END) d"
	 " WHERE c.oid = $1"},

	/* Subscribers know the table by its name, and must go on getting that. */
	{ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
	 "SELECT format('Publication %I has it, and belongs to another role.', pubname),"
	 "  'Convert the table as a member of that role.'"
	 "  FROM" PUBLICATIONS_OF_TABLE "WHERE (is_listed OR NOT pubviaroot) AND NOT" USER_IS("pubowner")
	 " UNION ALL SELECT format('Publication %I would send its rows under the names of partitions.', pubname),"
	 "  format('Once the subscribers are ready for that with %s too:"
	 " ALTER PUBLICATION %I SET (publish_via_partition_root = true);', c.oid::regclass, pubname)"
	 "  FROM" PUBLICATIONS_OF_TABLE ", pg_class c WHERE NOT pubviaroot AND c.relkind = 'p' AND"
	    PUBLISHES("c.oid", "c.relnamespace")},
};

/* clang-format on */

void
conversion_refuse(const Conversion *conversion, int sqlstate,
				  const char *detail, const char *hint)
{
	ereport(ERROR, errcode(sqlstate),
			errmsg("cannot convert table %s", conversion->table.name),
			errdetail_internal("%s", detail), hint ? errhint("%s", hint) : 0);
}

void
conversion_precheck(const Conversion *conversion)
{
	for (int i = 0; i < (int) lengthof(obstacles); i++)
	{
		const Row *row = result_first(
			query_run(&(QueryMode){.keep_plan = true}, obstacles[i].sql,
					  QUERY_ARGS(q_oid(conversion->table.relation),
								 q_text(conversion->table.key_column),
								 q_oid(GetUserId()))));

		if (row)
			conversion_refuse(conversion, obstacles[i].sqlstate,
							  row_text(row, 0), row_text(row, 1));
	}
}

List *
conversion_views(const Conversion *conversion)
{
	List *views = NIL;

	foreach_row(row, query("SELECT ev_class FROM" VIEWS_OF_TABLE "ORDER BY 1",
						   q_oid(conversion->table.relation)))
		views = lappend_oid(views, row_oid(row, 0));
	return views;
}
