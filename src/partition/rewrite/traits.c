/*
 * traits.c
 *		What a new partition takes over from those that it replaces.
 *
 * Each source is described as a list of traits, each with the DDL that gives
 * it to the new table.  Indexes and storage settings are pooled.  Whatever
 * decides who may do what to a row must be the same in all: one table cannot
 * keep such a difference, and to choose would widen or break somebody's rights.
 */
#include "postgres.h"

#include "commands/defrem.h"
#include "utils/lsyscache.h"

#include "compat/foreach.h"
#include "partition/rewrite/traits.h"

/* What becomes of a trait that only some of the sources have */
typedef enum Minority
{
	MINORITY_KEPT, /* in the form that the first of them has */
	MINORITY_DROPPED,
	MINORITY_REFUSED,
} Minority;

/*
 * A query about the source $1, for the new table $2, whose key is column $3.
 * It returns a trait's description, by which the sources are compared, and its
 * DDL.
 */
typedef struct TraitQuery
{
	RewriteStage stage;
	Minority minority;
	const char *sql;
} TraitQuery;

typedef struct Trait
{
	const char *description;
	const Row *row;
	const Partition *first; /* source that has it */
	int count;				/* of those that have it */
} Trait;

typedef struct Writer
{
	const PartitionedTable *table;
	const List *sources;
	Destination destination;
	const char *target; /* qualified and quoted */
	List *index_names;
	Script script;
} Writer;

/* clang-format off */

/* A CHECK of the partition's own on the key alone just restates its bounds. */
#define CHECKS(which) \
	"SELECT 'constraint ' || CASE WHEN coninhcount > 0" \
	"  THEN quote_ident(conname) || ' ' ELSE '' END || d," \
	" format('ALTER TABLE %s ADD CONSTRAINT %I %s', $2, conname, d)" \
	" FROM pg_constraint, pg_get_constraintdef(oid) d" \
	" WHERE conrelid = $1 AND contype = 'c' AND " which \
	" (coninhcount = 0 AND conkey IS NOT DISTINCT FROM ARRAY(" \
	"  SELECT attnum FROM pg_attribute WHERE attrelid = $1 AND attname = $3))"

/* A key to a partitioned table has a child for each of its partitions. */
#define FOREIGN_KEYS \
	" FROM pg_constraint c, pg_get_constraintdef(c.oid) d" \
	" WHERE conrelid = $1 AND contype = 'f' AND NOT EXISTS (SELECT" \
	"  FROM pg_constraint p WHERE p.oid = c.conparentid AND p.conrelid = $1)"

#define SWITCH_TRIGGER \
	"format('ALTER TABLE %s %s TRIGGER %I', $2, CASE t.tgenabled" \
	" WHEN 'D' THEN 'DISABLE' WHEN 'A' THEN 'ENABLE ALWAYS'" \
	" WHEN 'R' THEN 'ENABLE REPLICA' ELSE 'ENABLE' END, t.tgname)"

#define USERS_TRIGGERS \
	" JOIN pg_proc f ON f.oid = t.tgfoid" \
	" WHERE t.tgrelid = $1 AND NOT t.tgisinternal" \
	"  AND f.pronamespace <> 'reclaim'::regnamespace"

static const TraitQuery trait_queries[] = {
	{STAGE_CREATE, MINORITY_REFUSED,
	 "SELECT 'owner ' || relowner::regrole, NULL FROM pg_class WHERE oid = $1"
	 " UNION ALL SELECT format('NOT NULL on column %I', attname), NULL"
	 "  FROM pg_attribute WHERE attrelid = $1 AND attnum > 0 AND attnotnull"
	 " UNION ALL SELECT 'row security',"
	 "  format('ALTER TABLE %s ENABLE ROW LEVEL SECURITY', $2)"
	 "  FROM pg_class WHERE oid = $1 AND relrowsecurity"
	 " UNION ALL SELECT 'forced row security',"
	 "  format('ALTER TABLE %s FORCE ROW LEVEL SECURITY', $2)"
	 "  FROM pg_class WHERE oid = $1 AND relforcerowsecurity"},

	{STAGE_CREATE, MINORITY_KEPT,
	 "SELECT 'access method', format('ALTER TABLE %s SET ACCESS METHOD %I', $2, amname)"
	 "  FROM pg_class c JOIN pg_am a ON a.oid = relam WHERE c.oid = $1"
	 " UNION ALL SELECT o.prefix || option_name, format('ALTER TABLE %s SET (%s%I = %L)',"
	 "   $2, o.prefix, option_name, option_value)"
	 "  FROM pg_class c, LATERAL (VALUES ('', c.reloptions), ('toast.',"
	 "   (SELECT reloptions FROM pg_class WHERE oid = c.reltoastrelid))) o (prefix, options),"
	 "   pg_options_to_table(o.options) WHERE c.oid = $1"
	 " UNION ALL SELECT attname || ' statistics',"
	 "  format('ALTER TABLE %s ALTER %I SET STATISTICS %s', $2, attname, attstattarget)"
	 "  FROM pg_attribute WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped"
	 "   AND attstattarget >= 0"
	 " UNION ALL SELECT attname || ' ' || option_name,"
	 "  format('ALTER TABLE %s ALTER %I SET (%I = %L)', $2, attname, option_name, option_value)"
	 "  FROM pg_attribute, pg_options_to_table(attoptions)"
	 "  WHERE attrelid = $1 AND NOT attisdropped"
	 " UNION ALL SELECT 'replica identity', format('ALTER TABLE %s REPLICA IDENTITY %s',"
	 "   $2, CASE relreplident WHEN 'f' THEN 'FULL' ELSE 'NOTHING' END)"
	 "  FROM pg_class WHERE oid = $1 AND relreplident IN ('f', 'n')"},

	{STAGE_CREATE, MINORITY_DROPPED,
	 "SELECT 'comment ' || d, format('COMMENT ON TABLE %s IS %L', $2, d)"
	 " FROM obj_description($1, 'pg_class') d WHERE d IS NOT NULL"},

	{STAGE_CREATE, MINORITY_REFUSED, CHECKS("NOT")},
	{STAGE_CREATE, MINORITY_DROPPED, CHECKS("")},

	{STAGE_CREATE, MINORITY_REFUSED,
	 "SELECT 'policy ' || d, format('CREATE POLICY %I ON %s %s', polname, $2, d)"
	 " FROM pg_policy, " POLICY_DEFINITION " d"
	 " WHERE polrelid = $1"},

	{STAGE_CREATE, MINORITY_REFUSED,
	 "SELECT 'trigger' || substr(d, strpos(d, n) + length(n))"
	 "  || CASE WHEN t.tgenabled = 'O' THEN '' ELSE ', in state ' || t.tgenabled::text END,"
	 " d || ';' || " SWITCH_TRIGGER
	 " FROM pg_trigger t CROSS JOIN concat('TRIGGER ', quote_ident(t.tgname)) n"
	 " CROSS JOIN replace(pg_get_triggerdef(t.oid),"
	 "  ' ON ' || $1::regclass || ' ', ' ON ' || $2 || ' ') d"
	 USERS_TRIGGERS " AND t.tgparentid = 0"},

	/* Attaching clones the table's triggers, in the state that they have there. */
	{STAGE_ATTACHED, MINORITY_REFUSED,
	 "SELECT format('trigger %I in state %s', t.tgname, t.tgenabled), " SWITCH_TRIGGER
	 " FROM pg_trigger t JOIN pg_trigger p ON p.oid = t.tgparentid"
	 USERS_TRIGGERS " AND t.tgenabled <> p.tgenabled"},

	{STAGE_BUILD, MINORITY_REFUSED,
	 "SELECT DISTINCT format('a grant of %s to %s', p, r), format('GRANT %s ON %s TO %s', p, $2, r)"
	 " FROM pg_class c, LATERAL (SELECT NULL::name, c.relacl"
	 "  UNION ALL SELECT attname, attacl FROM pg_attribute"
	 "   WHERE attrelid = $1 AND NOT attisdropped) l (name, acl),"
	 " aclexplode(l.acl) a, concat(privilege_type, ' (' || quote_ident(l.name) || ')') p,"
	 " concat(" ROLE_NAME("grantee") ", CASE WHEN is_grantable THEN ' WITH GRANT OPTION' END) r"
	 " WHERE c.oid = $1 AND grantee <> c.relowner"},

	{STAGE_CONSTRAIN, MINORITY_REFUSED,
	 "SELECT 'constraint ' || d, format('ALTER TABLE %s ADD CONSTRAINT %I %s%s', $2, conname, d,"
	 " CASE WHEN convalidated THEN ' NOT VALID' END)" FOREIGN_KEYS},
	{STAGE_VALIDATE, MINORITY_REFUSED,
	 "SELECT 'constraint ' || d, format('ALTER TABLE %s VALIDATE CONSTRAINT %I', $2, conname)"
	 FOREIGN_KEYS " AND convalidated"},
};

/* The columns of index_query, after the description */
enum
{
	INDEX_METHOD = 1, /* the definition, from USING on */
	INDEX_COLUMNS,
	INDEX_IS_UNIQUE,
	INDEX_IS_OWN, /* it is no partition of an index of the whole table */
	INDEX_IS_PRIMARY,
	INDEX_DEFERRAL, /* NULL: it is behind no constraint */
	INDEX_EXCLUSION,
	INDEX_TABLESPACE,
	INDEX_IS_IDENTITY,
	INDEX_IS_CLUSTERED,
};

static const char *const index_query =
	"SELECT coalesce(h.inhparent::text, i.indisunique || m), m,"
	" (SELECT string_agg(attname, '_' ORDER BY attnum) FROM pg_attribute"
	"  WHERE attrelid = i.indexrelid),"
	" i.indisunique, h.inhparent IS NULL, i.indisprimary,"
	" CASE WHEN k.condeferred THEN 'INITIALLY DEFERRED'"
	"  WHEN k.condeferrable THEN 'DEFERRABLE' WHEN k.oid IS NOT NULL THEN '' END,"
	" CASE WHEN i.indisexclusion THEN pg_get_constraintdef(k.oid) END,"
	" coalesce(s.spcname, '')::text, i.indisreplident, i.indisclustered"
	" FROM pg_index i JOIN pg_class c ON c.oid = i.indexrelid"
	" CROSS JOIN substr(pg_get_indexdef(c.oid), length(format('CREATE %sINDEX %I ON %s ',"
	"  CASE WHEN i.indisunique THEN 'UNIQUE ' END, c.relname, $1::regclass)) + 1) m"
	" LEFT JOIN pg_inherits h ON h.inhrelid = c.oid"
	" LEFT JOIN pg_tablespace s ON s.oid = c.reltablespace"
	" LEFT JOIN pg_constraint k ON k.conrelid = $1 AND k.conindid = c.oid"
	"  AND k.contype IN ('p', 'u', 'x')"
	" WHERE i.indrelid = $1 AND i.indisvalid ORDER BY c.oid";

/* clang-format on */

static void
add_statement(Writer *writer, RewriteStage stage, char *statement)
{
	writer->script.statements = lappend(writer->script.statements, statement);
	writer->script.stages = lappend_int(writer->script.stages, stage);
}

/* The traits that any source has.  One that a source has twice is two. */
static List *
gather(const Writer *writer, const char *sql)
{
	const QueryMode mode = {.role = writer->table->store->owner,
							.keep_plan = true};
	List *traits = NIL;

	foreach_ptr(Partition, source, writer->sources)
	{
		List *unmatched = list_copy(traits);

		foreach_row(row,
					query_run(&mode, sql,
							  QUERY_ARGS(q_oid(source->relation),
										 q_text(writer->target),
										 q_text(writer->table->key_column))))
		{
			const char *description = row_text(row, 0);
			Trait *match = NULL;

			foreach_ptr(Trait, trait, unmatched)
				if (!match && strcmp(trait->description, description) == 0)
					match = trait;
			unmatched = list_delete_ptr(unmatched, match);
			if (match == NULL)
			{
				match = palloc(sizeof(Trait));
				*match = (Trait){description, row, source};
				traits = lappend(traits, match);
			}
			match->count++;
		}
	}
	return traits;
}

/* Add the DDL for one kind of trait to the script. */
static void
write_traits(Writer *writer, const TraitQuery *kind)
{
	foreach_ptr(Trait, trait, gather(writer, kind->sql))
	{
		bool is_common = trait->count == list_length(writer->sources);

		if (!is_common && kind->minority == MINORITY_REFUSED)
			ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg("the partitions differ in their rights or rules"),
					errdetail("Partition %s has %s, and another does not.",
							  trait->first->name, trait->description),
					errhint("Make them alike first."));
		if ((is_common || kind->minority == MINORITY_KEPT) &&
			!row_is_null(trait->row, 1))
			add_statement(writer, kind->stage, row_text(trait->row, 1));
	}
}

/* The name that PostgreSQL would choose, were the other indexes there */
static char *
choose_index_name(Writer *writer, const Row *index)
{
	bool is_primary = row_bool(index, INDEX_IS_PRIMARY);
	const char *label = is_primary						   ? "pkey" :
						row_is_null(index, INDEX_DEFERRAL) ? "idx" :
															 "key";

	for (int n = 0;; n++)
	{
		char *name =
			ChooseRelationName(writer->destination.name,
							   is_primary ? NULL :
											row_text(index, INDEX_COLUMNS),
							   n ? psprintf("%s%d", label, n) : label,
							   writer->destination.schema, true);

		if (!list_member(writer->index_names, makeString(name)))
		{
			writer->index_names =
				lappend(writer->index_names, makeString(name));
			return name;
		}
	}
}

/* Building apart from the constraint takes only a lock that lets readers by. */
static void
write_index(Writer *writer, const Row *index)
{
	const char *target = writer->target;
	char *bare_name = choose_index_name(writer, index);
	const char *name = quote_identifier(bare_name);

	if (!row_is_null(index, INDEX_EXCLUSION))
	{
		add_statement(writer, STAGE_BUILD,
					  psprintf("ALTER TABLE %s ADD CONSTRAINT %s %s", target,
							   name, row_text(index, INDEX_EXCLUSION)));
		return;
	}
	add_statement(writer, STAGE_BUILD,
				  psprintf("SET LOCAL default_tablespace = %s;"
						   "CREATE %s INDEX %s ON %s %s",
						   quote_literal_cstr(
							   row_text(index, INDEX_TABLESPACE)),
						   row_bool(index, INDEX_IS_UNIQUE) ? "UNIQUE" : "",
						   name, target, row_text(index, INDEX_METHOD)));
	if (!row_is_null(index, INDEX_DEFERRAL))
		add_statement(writer, STAGE_CONSTRAIN,
					  psprintf("ALTER TABLE %s ADD %s USING INDEX %s %s",
							   target,
							   row_bool(index, INDEX_IS_PRIMARY) ?
								   "PRIMARY KEY" :
								   "UNIQUE",
							   name, row_text(index, INDEX_DEFERRAL)));
	if (row_bool(index, INDEX_IS_IDENTITY))
		add_statement(writer, STAGE_CONSTRAIN,
					  psprintf("ALTER TABLE %s REPLICA IDENTITY USING INDEX %s",
							   target, name));
	if (row_bool(index, INDEX_IS_CLUSTERED))
		add_statement(writer, STAGE_CONSTRAIN,
					  psprintf("ALTER TABLE %s CLUSTER ON %s", target, name));
	if (row_bool(index, INDEX_IS_UNIQUE) && row_bool(index, INDEX_IS_OWN))
		writer->script.own_uniques =
			lappend(writer->script.own_uniques, bare_name);
}

static void
write_script(void *arg)
{
	Writer *writer = arg;

	for (int i = 0; i < (int) lengthof(trait_queries); i++)
		write_traits(writer, &trait_queries[i]);
	foreach_ptr(Trait, trait, gather(writer, index_query))
	{
		if (!row_is_null(trait->row, INDEX_EXCLUSION) &&
			row_bool(trait->row, INDEX_IS_OWN))
			ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					errmsg("partition %s has an exclusion constraint of its own",
						   trait->first->name),
					errdetail(
						"It could not be enforced across the partitions while they are copied."));
		write_index(writer, trait->row);
	}
}

Script
traits_script(const PartitionedTable *table, const List *sources,
			  Destination destination)
{
	Writer writer = {table, sources, destination,
					 quote_qualified_identifier(get_namespace_name(
													destination.schema),
												destination.name)};

	call_for_store(table->store, write_script, &writer);
	return writer.script;
}
