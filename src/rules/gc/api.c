/*
 * api.c
 *		The SQL functions for collections, aliases and links.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "base/metatable/index_cursor.h"
#include "base/schema.h"
#include "model/dataset.h"
#include "purge/condemn.h"
#include "rules/gc/gc.h"
#include "rules/gc/search/search.h"
#include "rules/gc/session.h"
#include "rules/gc/trace.h"
#include "rules/gc/track/fence.h"

PG_FUNCTION_INFO_V1(gc_create);
PG_FUNCTION_INFO_V1(gc_alias);
PG_FUNCTION_INFO_V1(gc_unalias);
PG_FUNCTION_INFO_V1(gc_link);
PG_FUNCTION_INFO_V1(gc_unlink);
PG_FUNCTION_INFO_V1(gc_references);
PG_FUNCTION_INFO_V1(gc_sweep_orphans);
PG_FUNCTION_INFO_V1(gc_reclaim);

Datum
gc_create(PG_FUNCTION_ARGS)
{
	const char *name = arg_text(fcinfo, 0, "collection");
	Settings settings = settings_make(NULL, gc_rule.settings);
	const Dataset *collection;

	settings_set(&settings, "parent_key",
				 parent_key_from_user(arg_text_or_null(fcinfo, 2)));
	collection =
		dataset_create(&gc_rule, name, arg_text_or_null(fcinfo, 1), &settings);
	query("INSERT INTO reclaim.gc_collection (id, session_tag) VALUES ($1, $2)",
		  q_int(collection->id), q_int(session_tag_draw()));
	search_set_up(collection);
	PG_RETURN_VOID();
}

static const Dataset *
collection_to_change(FunctionCallInfo fcinfo)
{
	PreventCommandIfReadOnly("changing a collection's references");
	return dataset_from_arg(fcinfo, &gc_rule);
}

/* Queue the key in the first column of each row. */
static void
lose_all(Writer *writer, const Rows *rows)
{
	foreach_row(row, rows)
		writer_lose(row_text(row, 0), writer);
}

/* By its place, so that SERIALIZABLE writers of other aliases do not conflict */
static Rows *
remove_alias(const Dataset *collection, const char *alias)
{
	Rows *removed = palloc0(sizeof(Rows));
	ItemPointerData place;

	while (removed->nrows == 0 &&
		   index_locate(schema_relation("gc_alias"),
						schema_relation("gc_alias_pkey"),
						METATABLE_KEY(Int32GetDatum(collection->id),
									  CStringGetTextDatum(alias)),
						&place))
		removed =
			query("DELETE FROM reclaim.gc_alias WHERE ctid = $1"
				  " AND (collection_id, alias) IS NOT DISTINCT FROM ($2, $3) RETURNING key",
				  q_datum(TIDOID, PointerGetDatum(&place)),
				  q_int(collection->id), q_text(alias));
	return removed;
}

/*
 * Delete and insert, because an upsert could not tell which key it replaced.
 */
Datum
gc_alias(PG_FUNCTION_ARGS)
{
	const Dataset *collection = collection_to_change(fcinfo);
	const char *alias = arg_name(fcinfo, 1, "alias");
	const char *key = arg_key(collection, fcinfo, 2, "key");
	Writer *writer = writer_begin(collection);

	writer_gain(key, writer);
	do
		lose_all(writer, remove_alias(collection, alias));
	while (query("INSERT INTO reclaim.gc_alias VALUES ($1, $2, $3, now())"
				 " ON CONFLICT DO NOTHING",
				 q_int(collection->id), q_text(alias), q_text(key))
			   ->processed == 0);
	PG_RETURN_VOID();
}

Datum
gc_unalias(PG_FUNCTION_ARGS)
{
	const Dataset *collection = collection_to_change(fcinfo);
	const char *alias = arg_name(fcinfo, 1, "alias");
	Writer *writer = writer_begin(collection);
	const Rows *removed = remove_alias(collection, alias);

	if (removed->nrows == 0)
		ereport(WARNING, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("collection \"%s\" has no alias \"%s\"",
					   collection->name, alias),
				errhint("The view reclaim.aliases lists the aliases."));
	lose_all(writer, removed);
	PG_RETURN_VOID();
}

/* The source is checked too: a link from a deleted key would hold for ever. */
Datum
gc_link(PG_FUNCTION_ARGS)
{
	const Dataset *collection = collection_to_change(fcinfo);
	const char *from = arg_key(collection, fcinfo, 1, "from_key");
	const List *targets = arg_keys(collection, fcinfo, 2, "to_keys");
	Writer *writer = writer_begin(collection);

	writer_gain(from, writer);
	foreach_ptr(Key, target, targets)
		writer_gain(target->text, writer);
	query("INSERT INTO reclaim.gc_link SELECT $1, $2, k FROM unnest($3) k"
		  " ORDER BY k COLLATE \"C\" ON CONFLICT DO NOTHING",
		  q_int(collection->id), q_text(from), q_keys(targets));
	PG_RETURN_VOID();
}

Datum
gc_unlink(PG_FUNCTION_ARGS)
{
	const Dataset *collection = collection_to_change(fcinfo);
	QueryArg from = q_text(arg_key(collection, fcinfo, 1, "from_key"));
	Writer *writer = writer_begin(collection);

	if (PG_ARGISNULL(2))
		lose_all(writer,
				 query("DELETE FROM reclaim.gc_link"
					   " WHERE collection_id = $1 AND from_key = $2 RETURNING to_key",
					   q_int(collection->id), from));
	else
		lose_all(writer,
				 query("DELETE FROM reclaim.gc_link WHERE collection_id = $1"
					   " AND from_key = $2 AND to_key = ANY ($3) RETURNING to_key",
					   q_int(collection->id), from,
					   q_keys(arg_keys(collection, fcinfo, 2, "to_keys"))));
	PG_RETURN_VOID();
}

Datum
gc_references(PG_FUNCTION_ARGS)
{
	ReferenceQuery ref_query = {dataset_from_arg(fcinfo, &gc_rule)};
	KeySet *set = keyset_create();
	Output *output = output_begin(fcinfo);

	keyset_add(set, arg_key(ref_query.collection, fcinfo, 1, "key"));
	foreach_ptr(Reference, found,
				reference_query(&ref_query, ASK_REFERENCES, set->keys))
		output_row(output, q_text(found->node ? found->node : "local"),
				   q_text(strcmp(found->kind, "row") == 0 ?
							  psprintf("%s.%s", found->holder, found->detail) :
							  psprintf("%s %s", found->kind, found->holder)),
				   q_bigint(found->count));
	return (Datum) 0;
}

Datum
gc_sweep_orphans(PG_FUNCTION_ARGS)
{
	const Dataset *collection = dataset_from_arg(fcinfo, &gc_rule);
	bool dry_run = arg_bool(fcinfo, 1, "dry_run");

	if (!dry_run)
		PreventCommandIfReadOnly("sweeping a collection");
	collection_sweep(collection, output_begin(fcinfo), dry_run,
					 arg_bool(fcinfo, 2, "force"));
	return (Datum) 0;
}

Datum
gc_reclaim(PG_FUNCTION_ARGS)
{
	return reclaim_function(fcinfo, &gc_rule);
}
