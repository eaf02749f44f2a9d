/*
 * marker.c
 *		The file that says whose a store is.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "core/binding.h"
#include "core/each.h"
#include "core/kind.h"
#include "core/marker.h"
#include "core/schema.h"
#include "core/step.h"
#include "store/portable/marker_format.h"

/* The stores that this transaction has forgotten */
static List *released = NIL;

char *
marker_text(const Store *store)
{
	char *text = palloc(MARKER_MAX_BYTES);

	marker_format(text, store->token, store->site);
	return text;
}

void
marker_check(const Store *store)
{
	const char *found;

	if (store->kind->read_marker == NULL)
		return;
	found = store->kind->read_marker(store);
	if (found == NULL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("the marker \"" MARKER_NAME "\" is missing from \"%s\"",
					   store->location),
				errhint("Check that the right volume is mounted there."));
	if (strcmp(found, marker_text(store)) != 0)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("the marker \"" MARKER_NAME
					   "\" in \"%s\" is not this store's",
					   store->location),
				errhint(
					"Check that the right volume is mounted there, and that no copy of this database has adopted the store."));
}

static bool
token_is_in_use(const char *token)
{
	return query_row("SELECT FROM reclaim.store WHERE token::text = $1",
					 q_text(token)) != NULL;
}

/* A rollback would bring the store back, so its marker must still be there. */
static void
check_not_just_forgotten(const char *token)
{
	foreach_ptr(Store, store, released)
		if (strcmp(store->token, token) == 0)
			ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
					errmsg("\"%s\" belongs to store \"%s\" until this transaction commits",
						   store->location, store->name),
					errhint("Commit reclaim_forget() first."));
}

/* A creation that was rolled back leaves one, and so does DROP EXTENSION. */
bool
marker_is_stale(const char *text)
{
	Marker marker;
	char ours[MARKER_MAX_BYTES];

	if (!marker_parse(text, &marker))
		return false;
	check_not_just_forgotten(marker.token);
	marker_format(ours, marker.token, binding_site());
	return strcmp(text, ours) == 0 && !token_is_in_use(marker.token);
}

void
marker_claim(const Store *store)
{
	const char *found;

	if (store->kind->read_marker == NULL)
		return;
	found = store->kind->read_marker(store);
	if (found && !marker_is_stale(found))
		ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
				errmsg("\"%s\" belongs to another store", store->location),
				errdetail("It has a marker \"" MARKER_NAME
						  "\" that this database did not write."),
				errhint(
					"Forget the store in the database that has it. If that database is gone for good, remove the marker."));
	store->kind->write_marker(store, marker_text(store));
}

static void
release(void *arg)
{
	const Store *store = arg;
	const char *found = store->kind->read_marker(store);

	if (found && strcmp(found, marker_text(store)) == 0)
		store->kind->write_marker(store, NULL);
}

static void
at_transaction_end(XactEvent event, void *arg)
{
	const List *stores = released;

	released = NIL;
	if (event != XACT_EVENT_PRE_COMMIT)
		return;
	foreach_ptr(Store, store, stores)
	{
		const ErrorData *error = NULL;

		/* The subtransaction that forgot it may have been rolled back. */
		PushActiveSnapshot(GetTransactionSnapshot());
		if (schema_is_installed() && !token_is_in_use(store->token))
			error = step_attempt(release, store);
		PopActiveSnapshot();
		if (error)
			ereport(WARNING, errcode(error->sqlerrcode),
					errmsg("could not remove the marker of store \"%s\": %s",
						   store->name, error->message));
	}
}

void
marker_release_at_commit(const Store *store)
{
	static bool registered = false;
	MemoryContext caller;

	/* A copy must leave the original's marker alone. */
	if (store->kind->read_marker == NULL || binding_hold(store))
		return;
	if (!registered)
		RegisterXactCallback(at_transaction_end, NULL);
	registered = true;

	caller = MemoryContextSwitchTo(TopTransactionContext);
	released = lappend(released, store_copy(store));
	MemoryContextSwitchTo(caller);
}
