/*
 * conflict.c
 *		Replicated rows that a trigger of ours would have refused.
 *
 * They are kept in reclaim.conflict, and count as failures in reclaim.status,
 * until somebody dismisses them.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/builtins.h"

#include "base/args.h"
#include "base/replication.h"
#include "base/schema.h"
#include "model/dataset.h"
#include "model/replication/conflict.h"
#include "model/rule.h"

/* For each subject.  The server's log has the rest. */
#define MAX_CONFLICTS 1000

PG_FUNCTION_INFO_V1(reclaim_dismiss);

/* Returns false if the same is on record already. */
static bool
record(int32 subject, const char *table, const char *problem, const char *key)
{
	const Row *known =
		query_row("SELECT count(*)::int, bool_or((tbl, problem, key)"
				  "  IS NOT DISTINCT FROM ($2, $3, $4))"
				  " FROM reclaim.conflict WHERE subject = $1",
				  q_int(subject), q_text(table), q_text(problem), q_text(key));

	if (row_bool(known, 1))
		return false;
	if (row_int(known, 0) < MAX_CONFLICTS)
		query("INSERT INTO reclaim.conflict VALUES ($1, $2, $3, $4, clock_timestamp())",
			  q_int(subject), q_text(table), q_text(problem), q_text(key));
	return true;
}

bool
conflict_accept(int32 subject, Oid table, const char *problem, const char *key)
{
	const char *name;

	if (!replication_is_applying())
		return false;
	name = quote_qualified_identifier(get_namespace_name(
										  get_rel_namespace(table)),
									  get_rel_name(table));
	if (!schema_is_current() || record(subject, name, problem, key))
		ereport(WARNING,
				errmsg("pg_reclaim accepted a replicated row of %s that %s",
					   name, problem),
				key ? errdetail("The key is \"%s\".", key) : 0,
				errhint("The view reclaim.conflicts lists such rows."));
	return true;
}

/* A dataset's conflicts are those of its store, if it has one. */
static int32
subject_named(const char *name)
{
	const Dataset *dataset;

	if (store_named(name) || dataset_named(name) == NULL)
		return store_open(name)->id;
	dataset = dataset_open(NULL, name);
	return dataset->store ? dataset->store->id : dataset->id;
}

Datum
reclaim_dismiss(PG_FUNCTION_ARGS)
{
	int32 subject = subject_named(arg_text(fcinfo, 0, "name"));

	PreventCommandIfReadOnly("reclaim_dismiss()");
	PG_RETURN_INT64(query("DELETE FROM reclaim.conflict WHERE subject = $1",
						  q_int(subject))
						->processed);
}
