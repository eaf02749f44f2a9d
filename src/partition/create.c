/*
 * create.c
 *		Making partitions ahead of the writers.
 *
 * Each is as wide as the last one.  It is created apart and then attached,
 * which unlike CREATE TABLE ... PARTITION OF lets readers and writers go on.
 */
#include "postgres.h"

#include "catalog/partition.h"
#include "commands/defrem.h"
#include "common/int.h"
#include "utils/lsyscache.h"

#include "compat/foreach.h"
#include "model/replication/publication.h"
#include "partition/catalog.h"
#include "partition/create.h"
#include "partition/locks.h"

typedef struct Premake
{
	const PartitionedTable *table;
	const Entry *last;
	char *upper; /* a literal */
	char *suffix;
} Premake;

char *
partition_choose_name(Oid table, Oid schema, const char *suffix)
{
	return ChooseRelationName(get_rel_name(table), NULL, suffix, schema,
							  false);
}

Oid
partition_create_table(const Store *store, Oid model, Oid schema,
					   const char *name, const char *clauses)
{
	const char *table =
		quote_qualified_identifier(get_namespace_name(schema), name);
	const Row *row =
		query_row("SELECT c.relowner::regrole::text,"
				  " CASE WHEN c.relpersistence = 'u' THEN 'UNLOGGED' ELSE '' END,"
				  " coalesce('TABLESPACE ' || quote_ident(t.spcname), '')"
				  " FROM pg_class c"
				  " LEFT JOIN pg_tablespace t ON t.oid = c.reltablespace"
				  " WHERE c.oid = $1",
				  q_oid(model));

	store_ddl(store,
			  "CREATE %s TABLE %s (LIKE %s INCLUDING DEFAULTS"
			  " INCLUDING GENERATED INCLUDING STORAGE INCLUDING COMPRESSION"
			  " INCLUDING COMMENTS %s) %s;"
			  "ALTER TABLE %s OWNER TO %s",
			  row_text(row, 1), table, relation_name(model), clauses,
			  row_text(row, 2), table, row_text(row, 0));
	return get_relname_relid(name, schema);
}

/* Whole months and whole days go by the calendar. */
static void
extend_time(void *arg)
{
	Premake *premake = arg;
	Oid type = premake->table->key_type;
	const char *cast = format_type_be(type);
	const Row *row = result_first(
		store_ddl(premake->table->store,
				  "SELECT quote_literal((u + CASE"
				  "  WHEN age(u, l) = date_trunc('month', age(u, l)) THEN age(u, l)"
				  "  WHEN u::time = l::time THEN (u::date - l::date) * interval '1 day'"
				  "  ELSE make_interval(secs => extract(epoch FROM u - l)) END)::%s),"
				  " regexp_replace(to_char(u, '\"p\"YYYYMMDD_HH24MISS'), '_0+$', '')"
				  " FROM (SELECT %s::%s, %s::%s) b (l, u)",
				  cast, key_literal(type, premake->last->lower_key),
				  type == DATEOID ? "timestamp" : cast,
				  key_literal(type, premake->last->upper_key),
				  type == DATEOID ? "timestamp" : cast));

	premake->upper = row_text(row, 0);
	premake->suffix = row_text(row, 1);
}

/* The last one reaches to the end of the type. */
static void
extend_integers(Premake *premake)
{
	const Entry *last = premake->last;
	Oid type = premake->table->key_type;
	int64 top = type == INT2OID ? PG_INT16_MAX :
				type == INT4OID ? PG_INT32_MAX :
								  PG_INT64_MAX;
	int64 width;
	int64 upper;

	if (pg_sub_s64_overflow(last->upper_key, last->lower_key, &width) ||
		pg_add_s64_overflow(last->upper_key, width, &upper) || upper > top)
		premake->upper = "MAXVALUE";
	else
		premake->upper = key_literal(type, upper);
	premake->suffix = psprintf("p" INT64_FORMAT, last->upper_key);
}

static void
create_and_attach(void *arg)
{
	const Premake *premake = arg;
	const PartitionedTable *table = premake->table;
	Oid schema = get_rel_namespace(premake->last->partition.relation);
	Oid relation =
		partition_create_table(table->store, table->relation, schema,
							   partition_choose_name(table->relation, schema,
													 premake->suffix),
							   "INCLUDING CONSTRAINTS");

	store_ddl(table->store,
			  "ALTER TABLE %s ATTACH PARTITION %s FOR VALUES FROM (%s) TO (%s)",
			  relation_name(table->relation), relation_name(relation),
			  key_literal(table->key_type, premake->last->upper_key),
			  premake->upper);
	publication_warn_of_partition(relation);
}

static void
create_locked(void *premake)
{
	call_for_store(((Premake *) premake)->table->store, create_and_attach,
				   premake);
}

/* The partition to go on from, or NULL if there are enough or no room */
static const Entry *
last_if_short(const PartitionedTable *table)
{
	int64 wanted = setting_count(&table->store->settings, "premake");
	const Entry *last = NULL;
	int64 ahead = 0;

	foreach_entry(entry, table)
		if (!entry->partition.is_default)
		{
			/* Before the first row, the first partition is the current one. */
			ahead += entry->partition.lower > table->position &&
					 (last || table->position != BOUND_MIN);
			last = entry;
		}
	if (last == NULL || ahead >= wanted ||
		last->partition.upper == BOUND_MAX ||
		last->partition.lower == BOUND_MIN)
		return NULL;
	return last;
}

bool
partitions_premake(const PartitionedTable *table)
{
	Premake premake = {table, last_if_short(table)};
	List *requests =
		request_lock(NIL, table->relation, ShareUpdateExclusiveLock);

	if (premake.last == NULL)
		return false;
	if (table->is_by_time)
		call_for_store(table->store, extend_time, &premake);
	else
		extend_integers(&premake);

	requests = request_tree_locks(requests,
								  get_default_partition_oid(table->relation),
								  AccessExclusiveLock);
	locks_run(request_neighbour_locks(requests, table->relation,
									  ShareRowExclusiveLock),
			  create_locked, &premake);
	return true;
}
