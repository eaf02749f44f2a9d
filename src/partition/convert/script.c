/*
 * script.c
 *		What the partitioned table takes over from the plain one.
 *
 * PostgreSQL prints each definition with the table's name.  Once the new table
 * has that name, the same text declares the same on it.  Columns, defaults and
 * extended statistics come with CREATE TABLE ... LIKE.
 */
#include "postgres.h"

#include "partition/convert/conversion.h"

/* clang-format off */

#define USERS_TRIGGERS \
	" pg_trigger WHERE tgrelid = $1 AND NOT tgisinternal" \
	"  AND tgname <> '" CONVERSION_TRIGGER "' "

#define COMMENT_ON(what, catalog) \
	"'; COMMENT ON ' || " what " || ' IS ' || quote_literal(obj_description(oid, '" catalog "'))"

/*
 * Queries about the table $1.  A row has the statements for the three parts of
 * the script, or NULL.
 */
static const char *const parts[] = {
	"SELECT NULL, concat_ws('; ',"
	"  'COMMENT ON TABLE ' || t || ' IS ' || quote_literal(obj_description(oid, 'pg_class')),"
	"  CASE WHEN relrowsecurity THEN format('ALTER TABLE %s ENABLE ROW LEVEL SECURITY', t) END,"
	"  CASE WHEN relforcerowsecurity THEN format('ALTER TABLE %s FORCE ROW LEVEL SECURITY', t) END,"
	"  CASE relreplident WHEN 'f' THEN format('ALTER TABLE %s REPLICA IDENTITY FULL', t)"
	"   WHEN 'n' THEN format('ALTER TABLE %s REPLICA IDENTITY NOTHING', t) END), NULL"
	" FROM pg_class, concat($1::regclass) t WHERE oid = $1",

	/* Attaching finds the plain table's indexes and constraints, and builds none. */
	"SELECT NULL, concat(format('ALTER TABLE %s ADD CONSTRAINT %I %s', $1::regclass, conname,"
	"  pg_get_constraintdef(oid)),"
	   COMMENT_ON("format('CONSTRAINT %I ON %s', conname, $1::regclass)", "pg_constraint") "), NULL"
	" FROM pg_constraint c WHERE conrelid = $1 AND contype IN ('c', 'f', 'p', 'u')"
	"  AND conparentid = 0 ORDER BY oid",

	"SELECT NULL, concat(CASE WHEN NOT EXISTS (SELECT FROM pg_constraint"
	"   WHERE conrelid = $1 AND conindid = c.oid) THEN pg_get_indexdef(oid) END,"
	"  (SELECT format('; ALTER INDEX %s SET TABLESPACE %I', c.oid::regclass, spcname)"
	"   FROM pg_tablespace WHERE oid = reltablespace),"
	   COMMENT_ON("'INDEX ' || oid::regclass", "pg_class") "),"
	" CASE WHEN indisreplident THEN format('ALTER TABLE %s REPLICA IDENTITY USING INDEX %I',"
	"  $1::regclass, relname) END"
	" FROM pg_index JOIN pg_class c ON oid = indexrelid WHERE indrelid = $1 ORDER BY oid",

	"SELECT NULL, format('ALTER SEQUENCE %s OWNED BY %s.%I', objid::regclass, $1::regclass, attname), NULL"
	" FROM pg_depend JOIN pg_sequence ON seqrelid = objid"
	" JOIN pg_attribute ON attrelid = $1 AND attnum = refobjsubid"
	" WHERE refclassid = 'pg_class'::regclass AND refobjid = $1 AND classid = refclassid AND deptype = 'a'",

	"SELECT format('DROP TRIGGER %I ON %s', tgname, $1::regclass), concat(pg_get_triggerdef(oid),"
	"  '; ALTER TABLE ' || $1::regclass || CASE tgenabled WHEN 'D' THEN ' DISABLE'"
	"   WHEN 'A' THEN ' ENABLE ALWAYS' WHEN 'R' THEN ' ENABLE REPLICA' END"
	"   || ' TRIGGER ' || quote_ident(tgname),"
	   COMMENT_ON("format('TRIGGER %I ON %s', tgname, $1::regclass)", "pg_trigger") "), NULL"
	" FROM" USERS_TRIGGERS "ORDER BY oid",

	"SELECT format('DROP POLICY %I ON %s', polname, $1::regclass),"
	" concat(format('CREATE POLICY %I ON %s ', polname, $1::regclass), " POLICY_DEFINITION ","
	   COMMENT_ON("format('POLICY %I ON %s', polname, $1::regclass)", "pg_policy") "), NULL"
	" FROM pg_policy WHERE polrelid = $1 ORDER BY oid",

	"SELECT NULL, format('GRANT %s ON %s TO %s%s',"
	"  string_agg(concat(privilege_type, ' (' || quote_ident(l.name) || ')'), ', '), $1::regclass, "
	   ROLE_NAME("grantee") ", CASE WHEN is_grantable THEN ' WITH GRANT OPTION' END), NULL"
	" FROM pg_class c, LATERAL (SELECT NULL::name, c.relacl UNION ALL SELECT attname, attacl"
	"  FROM pg_attribute WHERE attrelid = $1 AND NOT attisdropped) l (name, acl), aclexplode(l.acl)"
	" WHERE c.oid = $1 AND grantee <> c.relowner GROUP BY grantee, is_grantable",

	/* An owner may have given up a privilege, as for a table that only grows. */
	"SELECT NULL, NULL, format('REVOKE %s ON %s FROM %s', privilege_type, $1::regclass, relowner::regrole)"
	" FROM pg_class, LATERAL (SELECT privilege_type FROM aclexplode(acldefault('r', relowner))"
	"  EXCEPT SELECT privilege_type FROM aclexplode(relacl) WHERE grantee = relowner) p"
	" WHERE oid = $1 AND relacl IS NOT NULL",

	"SELECT NULL, NULL, format('CREATE OR REPLACE VIEW %s %s AS %s', oid::regclass,"
	"  (SELECT 'WITH (' || string_agg(format('%I = %L', option_name, option_value), ', ') || ')'"
	"   FROM pg_options_to_table(reloptions)), pg_get_viewdef(oid))"
	" FROM" VIEWS_OF_TABLE "JOIN pg_class ON oid = ev_class ORDER BY oid",

	/* The precheck has made sure that this affects no other table. */
	"SELECT format('ALTER PUBLICATION %I SET (publish_via_partition_root = true)', pubname), NULL, NULL"
	" FROM" PUBLICATIONS_OF_TABLE "WHERE NOT pubviaroot",

	"SELECT format('ALTER PUBLICATION %I DROP TABLE %s', pubname, $1::regclass), NULL,"
	" concat(format('ALTER PUBLICATION %I ADD TABLE %s', pubname, $1::regclass),"
	"  (SELECT ' (' || string_agg(quote_ident(attname), ', ') || ')' FROM pg_attribute"
	"   WHERE attrelid = $1 AND attnum = ANY (prattrs)), ' WHERE (' || pg_get_expr(prqual, $1) || ')')"
	" FROM pg_publication_rel JOIN pg_publication p ON p.oid = prpubid WHERE prrelid = $1",
};

/* clang-format on */

typedef struct ScriptWriter
{
	Oid relation;
	ConversionScript script;
} ScriptWriter;

static List *
add_if_any(List *statements, const Row *row, int column)
{
	char *statement = row_text(row, column);

	return statement && *statement ? lappend(statements, statement) :
									 statements;
}

static void
write_script(void *arg)
{
	ScriptWriter *writer = arg;
	ConversionScript *script = &writer->script;

	for (int i = 0; i < (int) lengthof(parts); i++)
		foreach_row(row, query_run(&(QueryMode){.keep_plan = true}, parts[i],
								   QUERY_ARGS(q_oid(writer->relation))))
		{
			script->take_off = add_if_any(script->take_off, row, 0);
			script->put_on = add_if_any(script->put_on, row, 1);
			script->finish = add_if_any(script->finish, row, 2);
		}
}

ConversionScript
conversion_script(const Conversion *conversion)
{
	ScriptWriter writer = {conversion->table.relation};

	call_for_store(&conversion->store, write_script, &writer);
	return writer.script;
}
