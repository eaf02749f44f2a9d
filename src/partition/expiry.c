/*
 * expiry.c
 *		What must be so before a partition is marked as deleting.
 *
 * Nothing refers to it, and its "before_drop" has committed.  Until then it
 * stays condemned, where a pin or a corrected setting can still save it.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/partition.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"

#include "compat/foreach.h"
#include "compat/shims.h"
#include "model/failure.h"
#include "partition/catalog.h"
#include "partition/expiry.h"
#include "partition/locks.h"
#include "purge/history.h"
#include "runtime/worker_slots.h"

typedef struct Expiry
{
	const Store *store;
	Removal *removal;
	Oid relation;
	bool needs_hook;
} Expiry;

bool
expiry_detaches(const Store *store)
{
	return pg_strcasecmp(setting_text(&store->settings, "on_expiry"),
						 "detach") == 0;
}

/* (key, table, query for a row that refers to the partition) of foreign keys */
static Rows *
find_foreign_keys(Oid partition)
{
	/* clang-format off */
	return query(
		"SELECT quote_ident(conname), conrelid::regclass::text,"
		" format('SELECT FROM %s %s r JOIN %s p ON %s LIMIT 1',"
		"  CASE relkind WHEN 'r' THEN 'ONLY' END, conrelid::regclass, $1::regclass,"
		"  (SELECT string_agg(format('p.%I OPERATOR(%s.%s) r.%I', p.attname,"
		"    oprnamespace::regnamespace, oprname, r.attname), ' AND ')"
		"   FROM unnest(confkey, conkey, conpfeqop) k (p, r, operator)"
		"   JOIN pg_attribute p ON p.attrelid = confrelid AND p.attnum = k.p"
		"   JOIN pg_attribute r ON r.attrelid = conrelid AND r.attnum = k.r"
		"   JOIN pg_operator o ON o.oid = operator))"
		" FROM pg_constraint JOIN pg_class c ON c.oid = conrelid"
		" WHERE conparentid = 0 AND confrelid <> $1 AND pg_constraint.oid IN (SELECT tgconstraint"
		"  FROM pg_partition_ancestors($1) JOIN pg_trigger ON tgrelid = relid)"
		"  AND confrelid IN (SELECT relid FROM pg_partition_ancestors($1))",
		q_oid(partition));
	/* clang-format on */
}

void
expiry_check_dependents(const Store *store, Oid partition)
{
	const Row *other =
		query_row("SELECT pg_describe_object(classid, objid, 0) FROM pg_depend d"
				  " WHERE refclassid = 'pg_class'::regclass AND refobjid = $1 AND deptype = 'n'"
				  "  AND NOT EXISTS (SELECT FROM pg_depend own"
				  "   WHERE (own.classid, own.objid) = (d.classid, d.objid) AND own.deptype <> 'n'"
				  "    AND (own.refobjid = $1 OR own.refclassid = 'pg_constraint'::regclass)) LIMIT 1",
				  q_oid(partition));

	if (other && !expiry_detaches(store))
		ereport(ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
				errmsg("%s depends on partition %s", row_text(other, 0),
					   relation_name(partition)));
	foreach_row(key, find_foreign_keys(partition))
		if (query_as(store->owner, row_text(key, 2))->nrows > 0)
			ereport(ERROR, errcode(ERRCODE_FOREIGN_KEY_VIOLATION),
					errmsg("rows of table %s still refer to partition %s, by foreign key %s",
						   row_text(key, 1), relation_name(partition),
						   row_text(key, 0)));
}

/*
 * The hook is kept by name, because an OID would not survive a dump.  Whoever
 * can create a function of that name could then run code as the store's owner,
 * so every call checks whose function it is.
 */
static char *
checked_hook(const Store *store, Oid function)
{
	const char *setting = setting_text(&store->settings, "before_drop");
	const Row *row =
		query_row("SELECT format('%s.%I', pronamespace::regnamespace, proname), proowner"
				  " FROM pg_proc WHERE oid = $1 AND prokind = 'f'"
				  "  AND prorettype NOT IN ('trigger'::regtype, 'event_trigger'::regtype)"
				  "  AND proargtypes[0:] = ARRAY['regclass'::regtype::oid]"
				  "  AND pronamespace::regnamespace::text !~ '^pg_'",
				  q_oid(function));

	if (row == NULL)
		ereport(ERROR,
				errcode(OidIsValid(function) ?
							ERRCODE_INVALID_FUNCTION_DEFINITION :
							ERRCODE_UNDEFINED_FUNCTION),
				errmsg("\"before_drop\" names no function of one regclass: %s",
					   setting),
				errhint(
					"Create a function such as export(partition regclass), in a schema of your own."));
	if (!member_can_set_role(row_oid(row, 1), store->owner))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("function %s may not run as the owner of store \"%s\"",
					   setting, store->name),
				errdetail("It belongs to role \"%s\", which would gain that owner's rights.",
						  GetUserNameFromId(row_oid(row, 1), false)),
				errhint("Give the function to the store's owner."));
	return row_text(row, 0);
}

/* By the present search_path; 0 if there is none */
static Oid
find_hook(const Store *store)
{
	const char *name = setting_text(&store->settings, "before_drop");
	const char *last = name + strlen(name);
	LOCAL_FCINFO(call, 1);
	Datum function;

	while (last > name && isspace((unsigned char) last[-1]))
		last--;
	InitFunctionCallInfoData(*call, NULL, 1, InvalidOid, NULL, NULL);
	call->args[0] = (NullableDatum){
		CStringGetTextDatum(last > name && last[-1] == ')' ?
								name :
								psprintf("%s(pg_catalog.regclass)", name))};
	function = to_regprocedure(call);
	return call->isnull ? InvalidOid : DatumGetObjectId(function);
}

void
expiry_resolve_hook(Store *store)
{
	if (setting_text(&store->settings, "before_drop") == NULL)
		return;
	(void) checked_owner(store->owner);
	settings_set(&store->settings, "before_drop",
				 checked_hook(store, find_hook(store)));
}

/* It finds tables in its own schema, and may wait for their locks. */
static void
call_hook(void *arg)
{
	const Expiry *expiry = arg;
	const Store *store = expiry->store;
	Oid function = find_hook(store);
	const char *name = checked_hook(store, function);
	const Row *row = result_first(
		query_as(store->owner,
				 psprintf("SET LOCAL search_path = %s, pg_temp; SET LOCAL lock_timeout = '5 s';"
						  "SELECT %s($1::pg_catalog.regclass)",
						  quote_identifier(get_namespace_name(
							  get_func_namespace(function))),
						  name),
				 q_oid(expiry->relation)));

	if (get_func_rettype(function) == BOOLOID &&
		(row == NULL || !row_bool(row, 0)))
		ereport(ERROR, errcode(ERRCODE_RAISE_EXCEPTION),
				errmsg("it did not return true"));
}

/* A step: call it and note that, and forget the partitions that have gone. */
static void
run_hook(void *arg)
{
	Expiry *expiry = arg;

	expiry->store = store_reload(expiry->store);
	if (setting_text(&expiry->store->settings, "before_drop") == NULL)
		return;
	locks_run_long(NIL, call_hook, expiry);
	query("DELETE FROM reclaim.partition_hook h WHERE id = $1 OR NOT EXISTS"
		  " (SELECT FROM reclaim.object WHERE id = h.id AND condemned_at = h.condemned_at)",
		  q_bigint(expiry->removal->object));
	query("INSERT INTO reclaim.partition_hook VALUES ($1, $2)",
		  q_bigint(expiry->removal->object),
		  q_time(expiry->removal->condemned_at));
}

bool
expiry_awaits_hook(const Store *store, const Removal *removal)
{
	return setting_text(&store->settings, "before_drop") != NULL &&
		   !query_row("SELECT FROM reclaim.partition_hook WHERE id = $1 AND condemned_at = $2",
					  q_bigint(removal->object),
					  q_time(removal->condemned_at));
}

/*
 * What a merge has left over has no rows of its own, and needs no hook.  One
 * that is not sealed has been saved.
 */
static void
check_partition(void *arg)
{
	Expiry *expiry = arg;
	const Row *row =
		query_row("SELECT inhrelid FROM reclaim.partition"
				  " JOIN pg_inherits ON inhrelid = relation WHERE id = $1 AND NOT is_retired"
				  " AND seal > 0",
				  q_bigint(expiry->removal->object));

	expiry->store = store_reload(expiry->store);
	if (row == NULL)
		return;
	expiry->relation = row_oid(row, 0);
	expiry->needs_hook = expiry_awaits_hook(expiry->store, expiry->removal);
	if (!expiry->removal->is_deleting)
		expiry_check_dependents(expiry->store, expiry->relation);
}

void
partition_set_back(Removal *removal, const Hold *hold, const ErrorData *error)
{
	removal_fail(removal, hold ? hold->detail : failure_text(error));
	if (hold)
		removal->setback = *hold;
	else if (failure_is_lock(error))
		removal->setback.kind = "lock";
}

static void
record_setback(void *arg)
{
	const Expiry *expiry = arg;

	(void) history_record(expiry->store, list_make1(expiry->removal));
}

static void
examine_one(Expiry *expiry, Pass *pass)
{
	Removal *removal = expiry->removal;
	ErrorData *error = step_try(check_partition, expiry);

	if (error == NULL && expiry->needs_hook)
	{
		if (pass_hand_over(pass, expiry->store->id))
		{
			removal->spared = true;
			return;
		}
		worker_slot_report("running before_drop", expiry->store->id, 0);
		error = step_try(run_hook, expiry);
		worker_slot_report("purging", expiry->store->id, 0);
		if (error)
			error->message = psprintf("before_drop: %s", error->message);
	}
	if (error == NULL)
		return;

	removal->spared = true;
	partition_set_back(removal, NULL, error);
	pass->waiting |= failure_is_lock(error);
	pass->failures += !failure_is_lock(error);
	step_run(record_setback, expiry);
}

void
partitions_examine(const Store *store, List *removals, Pass *pass)
{
	foreach_ptr(Removal, removal, removals)
		examine_one(&(Expiry){store, removal}, pass);
}
