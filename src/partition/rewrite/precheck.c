/*
 * precheck.c
 *		Refusing, before anything changes, a rewrite that cannot work.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/varlena.h"

#include "compat/foreach.h"
#include "partition/create.h"
#include "partition/rewrite/rewrite.h"
#include "partition/rewrite/traits.h"

static void
refuse(int sqlstate, const char *partition, const char *detail,
	   const char *hint)
{
	ereport(ERROR, errcode(sqlstate),
			errmsg("partition %s cannot be rewritten", partition),
			errdetail_internal("%s", detail), hint ? errhint("%s", hint) : 0);
}

static void
check_kind(const Partition *source)
{
	const char *problem = NULL;

	if (source->is_default)
		problem = "It is the DEFAULT partition.";
	else if (entry_of(source)->relkind == RELKIND_FOREIGN_TABLE)
		problem = "It is a foreign table.";
	else if (!source->is_plain)
		problem = "It is partitioned itself.";
	else if (get_rel_persistence(source->relation) != RELPERSISTENCE_PERMANENT)
		problem = "It is unlogged.";
	if (problem)
		refuse(ERRCODE_FEATURE_NOT_SUPPORTED, source->name, problem, NULL);
}

static void
check_state(const PartitionedTable *table, const RewritePlan *plan,
			const Partition *source)
{
	if (source->rewrite != 0)
		refuse(ERRCODE_OBJECT_IN_USE, source->name,
			   "It is being rewritten already.", "Wait for that to end.");
	if (!source->is_live || source->is_detaching)
		refuse(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE, source->name,
			   source->is_live ? "It is being detached." : "It is condemned.",
			   NULL);
	if (plan->is_filtered && source->seal != SEAL_ALL)
		refuse(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE, source->name,
			   "It is not sealed.", NULL);
	if (!store_owns_relation(table->store, source->relation))
		refuse(ERRCODE_INSUFFICIENT_PRIVILEGE, source->name,
			   "The store's owner does not own it.", NULL);
}

/* These would go on pointing at the old table. */
static void
check_dependents(const Partition *source)
{
	const Row *row =
		query_row("SELECT coalesce(k.conrelid::regclass::text,"
				  "  pg_describe_object(d.classid, d.objid, 0)), k.oid IS NOT NULL"
				  " FROM pg_depend d LEFT JOIN pg_constraint k"
				  "  ON d.classid = 'pg_constraint'::regclass AND k.oid = d.objid"
				  " WHERE d.refclassid = 'pg_class'::regclass AND d.refobjid = $1"
				  "  AND (d.classid IN ('pg_rewrite'::regclass, 'pg_proc'::regclass)"
				  "   OR k.confrelid = $1) ORDER BY d.objid LIMIT 1",
				  q_oid(source->relation));

	if (row)
		refuse(ERRCODE_FEATURE_NOT_SUPPORTED, source->name,
			   psprintf(row_bool(row, 1) ?
							"A foreign key of table %s points at it." :
							"Another object depends on it: %s.",
						row_text(row, 0)),
			   "Drop that first, and create it again afterwards.");
}

/* Subscribers would get the copy as inserts into a table that they lack. */
void
check_unpublished(const List *sources, Oid schema)
{
	const Row *row =
		query_row("WITH t AS (SELECT s, c.oid, c.relnamespace"
				  "  FROM unnest($1) s, pg_partition_ancestors(s) a"
				  "  JOIN pg_class c ON c.oid = a.relid)"
				  " SELECT t.s, format('It is published, by publication %I.', pubname)"
				  " FROM pg_publication p, t WHERE puballtables"
				  "  OR EXISTS (SELECT FROM pg_publication_rel"
				  "   WHERE prpubid = p.oid AND prrelid = t.oid)"
				  "  OR EXISTS (SELECT FROM pg_publication_namespace"
				  "   WHERE pnpubid = p.oid AND pnnspid IN (t.relnamespace, $2))"
				  " UNION ALL SELECT srrelid, 'A subscription writes straight to it.'"
				  " FROM pg_subscription_rel WHERE srrelid = ANY ($1) LIMIT 1",
				  q_oids(sources), q_oid(schema));

	if (row)
		refuse(ERRCODE_FEATURE_NOT_SUPPORTED, relation_name(row_oid(row, 0)),
			   row_text(row, 1), NULL);
}

static void
check_neighbours(const PartitionedTable *table, const List *sources)
{
	int next = 0;

	foreach_ptr(Partition, partition, table->partitions)
	{
		if (next == list_length(sources))
			break;
		if (partition->relation ==
			((Partition *) list_nth(sources, next))->relation)
			next++;
		else if (next > 0)
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("the partitions are not neighbours in order"),
					errdetail("Partition %s is in the way.", partition->name));
	}
	if (next < list_length(sources))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("the partitions are not neighbours in order"));
}

static Destination
parse_destination(const char *name, Oid schema)
{
	List *parts;

	if (!SplitIdentifierString(pstrdup(name), '.', &parts) || parts == NIL ||
		list_length(parts) > 2 || *(char *) llast(parts) == '\0')
		ereport(ERROR, errcode(ERRCODE_INVALID_NAME),
				errmsg("\"%s\" is not a valid name for a table", name));

	/* A longer one has been cut to this length by now. */
	if (strlen(llast(parts)) >= NAMEDATALEN - 1)
		ereport(ERROR, errcode(ERRCODE_NAME_TOO_LONG),
				errmsg("the new partition's name may have at most %d bytes",
					   NAMEDATALEN - 2));
	if (list_length(parts) == 2)
		schema = get_namespace_oid(linitial(parts), false);
	return (Destination){schema, llast(parts)};
}

static void
check_destination(const Store *store, Destination destination)
{
	const char *schema = get_namespace_name(destination.schema);

	if (OidIsValid(get_relname_relid(destination.name, destination.schema)) ||
		SearchSysCacheExists2(TYPENAMENSP, CStringGetDatum(destination.name),
							  ObjectIdGetDatum(destination.schema)))
		ereport(ERROR, errcode(ERRCODE_DUPLICATE_TABLE),
				errmsg("the name %s is taken",
					   quote_qualified_identifier(schema, destination.name)),
				errhint("Choose another name for the new partition."));
	if (isAnyTempNamespace(destination.schema) ||
		!query_row("SELECT WHERE has_schema_privilege($1, $2, 'CREATE')",
				   q_oid(store->owner), q_oid(destination.schema)))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("the owner of store \"%s\" may not create a table in schema \"%s\"",
					   store->name, schema));
}

Destination
rewrite_precheck(const PartitionedTable *table, const RewritePlan *plan)
{
	List *relations = NIL;
	Destination destination;

	if (plan->sources == NIL ||
		list_length(plan->sources) > REWRITE_MAX_SOURCES)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("from 1 to %d partitions can be made into one at a time",
					   REWRITE_MAX_SOURCES));
	foreach_ptr(Partition, source, plan->sources)
	{
		check_kind(source);
		check_state(table, plan, source);
		check_dependents(source);
		relations = lappend_oid(relations, source->relation);
	}
	check_neighbours(table, plan->sources);

	destination.schema = get_rel_namespace(linitial_oid(relations));
	if (plan->name)
		destination = parse_destination(plan->name, destination.schema);
	else
		destination.name =
			partition_choose_name(table->relation, destination.schema,
								  psprintf("m" INT64_FORMAT,
										   ((Partition *) linitial(
												plan->sources))
											   ->object));
	check_destination(table->store, destination);
	check_unpublished(relations, destination.schema);
	return destination;
}

char *
rewrite_check(const PartitionedTable *table, const RewritePlan *plan)
{
	Destination destination = rewrite_precheck(table, plan);

	traits_script(table, plan->sources, destination);
	return quote_qualified_identifier(get_namespace_name(destination.schema),
									  destination.name);
}
