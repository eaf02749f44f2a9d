/*
 * marker.c
 *		The file that says whose a store is.
 */
#include "postgres.h"

#include <time.h>

#include "access/xact.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "base/schema.h"
#include "compat/foreach.h"
#include "model/identity/binding.h"
#include "model/identity/marker.h"
#include "model/kind.h"
#include "model/store.h"
#include "runtime/step.h"

/* Time enough for a purge that has just read the marker to write it back */
#define CONTEST_MS 300

/* A store that this transaction has forgotten or adopted */
typedef struct Handing
{
	const Store *store;
	bool is_release;
	bool is_contested;
} Handing;

typedef struct Update
{
	const Store *store;
	const Marker *marker;
} Update;

static List *handings = NIL;

static Marker *
marker_of(const Store *store)
{
	Marker *marker = palloc0(sizeof(Marker));

	strlcpy(marker->token, store->token, sizeof(marker->token));
	strlcpy(marker->site, store->marker_site, sizeof(marker->site));
	marker->since = store->since;
	return marker;
}

Marker *
marker_current(const Store *store)
{
	Marker *marker = marker_of(store);
	const Row *state =
		query_row("SELECT marker_counter FROM reclaim.store_state WHERE store_id = $1",
				  q_int(store->id));

	marker->counter = state ? row_bigint(state, 0) : 0;
	marker->written = time(NULL);
	return marker;
}

char *
marker_text(const Store *store)
{
	char *text = palloc(MARKER_MAX_BYTES);

	marker_format(text, marker_of(store));
	return text;
}

void
marker_write(const Store *store, const Marker *marker)
{
	char text[MARKER_MAX_BYTES];

	marker_format(text, marker);
	if (store->kind->write_marker)
		store->kind->write_marker(store, text);
}

const char *
marker_problem(const char *text, const Marker *ours)
{
	Marker found;

	if (text == NULL)
		return "the marker is missing";
	switch (marker_parse(text, &found) ? marker_match(&found, ours) :
										 MARKER_FOREIGN)
	{
		case MARKER_OURS:
			return NULL;
		case MARKER_AHEAD:
			return "the marker is ahead of this database";
		case MARKER_TAKEN:
			return "the marker is that of a copy which adopted the store";
		default:
			return "the marker is not this store's";
	}
}

static void
check_against(const Store *store, const Marker *ours)
{
	const char *text = store->kind->read_marker(store);
	Marker found;
	MarkerMatch match = MARKER_FOREIGN;

	if (text == NULL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("the marker \"" MARKER_NAME "\" is missing from \"%s\"",
					   store->location),
				errhint(
					"Check that the right volume is mounted there. If it is, reclaim_store_adopt() with force writes a new marker."));
	if (marker_parse(text, &found))
		match = marker_match(&found, ours);
	if (match == MARKER_AHEAD)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("the marker \"" MARKER_NAME
					   "\" in \"%s\" is ahead of this database",
					   store->location),
				errdetail(
					"This database is a clone or an earlier state of one that has deleted more since."),
				errhint(
					"If this database is to delete from now on, call reclaim_store_adopt()."));
	if (match != MARKER_OURS)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("the marker \"" MARKER_NAME
					   "\" in \"%s\" is not this store's",
					   store->location),
				match == MARKER_TAKEN ?
					errdetail(
						"A copy of this database has adopted the store.") :
					0,
				errhint(
					"Check that the right volume is mounted there, and that no copy of this database has adopted the store."));
}

void
marker_check(const Store *store)
{
	Marker *ours;

	if (store->kind->read_marker == NULL)
		return;
	ours = marker_of(store);
	ours->counter = PG_INT64_MAX;
	check_against(store, ours);
}

static void
load_update(void *arg)
{
	Update *update = arg;

	update->marker = marker_current(update->store);
}

static Update
checked_update(const Store *store)
{
	Update update = {store};

	step_run(load_update, &update);
	check_against(store, update.marker);
	return update;
}

void
marker_check_counter(const Store *store)
{
	if (store->kind->read_marker)
		checked_update(store);
}

static void
write_update(void *arg)
{
	const Update *update = arg;

	marker_write(update->store, update->marker);
}

/* Deleting is what frees a full volume, so it cannot depend on this write. */
void
marker_advance(const Store *store)
{
	Update update;
	const ErrorData *error;

	if (store->kind->read_marker == NULL)
		return;
	update = checked_update(store);
	error = step_attempt(write_update, &update);
	if (error)
		ereport(LOG, errcode(error->sqlerrcode),
				errmsg("pg_reclaim could not update the marker of store \"%s\": %s",
					   store->name, error->message));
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
	foreach_ptr(Handing, handing, handings)
		if (handing->is_release && strcmp(handing->store->token, token) == 0)
			ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
					errmsg("\"%s\" belongs to store \"%s\" until this transaction commits",
						   handing->store->location, handing->store->name),
					errhint("Commit reclaim_forget() first."));
}

/*
 * A creation that was rolled back leaves a marker, and so do DROP EXTENSION
 * and DROP DATABASE.  A dump of the dropped database may be restored anywhere,
 * and we cannot tell, so that case is reported.
 */
bool
marker_is_stale(const char *text, const Store *claimant)
{
	Marker marker;

	if (!marker_parse(text, &marker))
		return false;
	check_not_just_forgotten(marker.token);
	if (token_is_in_use(marker.token))
		return false;
	if (site_is_here(marker.site))
		return true;
	if (site_liveness(marker.site) != SITE_DROPPED)
		return false;
	if (claimant)
		ereport(WARNING, errcode(ERRCODE_OBJECT_IN_USE),
				errmsg("store \"%s\" takes over from a store of a database that was dropped",
					   claimant->name),
				errdetail("That store's marker is in, above or below \"%s\". What it left there is unknown to this database, so a sweep would delete it.",
						  claimant->location),
				errhint(
					"If a restored copy of that database needs those objects, forget this store, and call reclaim_store_adopt() with force in the copy."));
	return true;
}

void
marker_claim(const Store *store, bool force)
{
	const char *found;

	if (store->kind->read_marker == NULL)
		return;
	found = store->kind->read_marker(store);
	if (found && !marker_is_stale(found, store) && !force)
		ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
				errmsg("\"%s\" belongs to another store", store->location),
				errdetail("It has a marker \"" MARKER_NAME
						  "\" that this database did not write."),
				errhint(
					"Forget the store in the database that has it. If that database is gone for good, pass force => true, or --take-over to \"pg_reclaim serve\"."));
	marker_write(store, marker_current(store));
}

static bool
marker_names_us(const Store *store)
{
	const char *found = store->kind->read_marker(store);

	return found && marker_has_same_owner(found, marker_text(store));
}

static void
remove_marker(void *arg)
{
	const Store *store = arg;

	if (marker_names_us(store))
		store->kind->write_marker(store, NULL);
}

static void
release(const Store *store)
{
	const ErrorData *error =
		token_is_in_use(store->token) ?
			NULL :
			step_attempt(remove_marker, unconstify(Store *, store));

	if (error)
		ereport(WARNING, errcode(error->sqlerrcode),
				errmsg("could not remove the marker of store \"%s\": %s",
					   store->name, error->message));
}

/*
 * No store lets us compare and swap, so the former owner's marker_advance()
 * can overwrite us if it read the marker just before.  It cannot do so twice.
 */
static void
take(const Handing *handing)
{
	const Store *store = store_get(handing->store->id);

	if (store == NULL || store->since != handing->store->since)
		return;
	marker_write(store, marker_current(store));
	if (!handing->is_contested)
		return;
	pg_usleep(CONTEST_MS * 1000L);
	if (!marker_names_us(store))
		marker_write(store, marker_current(store));
}

static void
at_transaction_end(XactEvent event, void *arg)
{
	const List *pending = handings;

	handings = NIL;
	foreach_ptr(Handing, handing, pending)
	{
		if (event == XACT_EVENT_PRE_PREPARE && !handing->is_release)
			ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					errmsg("cannot PREPARE a transaction that has adopted store \"%s\"",
						   handing->store->name));
		if (event != XACT_EVENT_PRE_COMMIT)
			continue;

		/*
		 * Read each store again: its subtransaction may have been rolled back.
		 */
		PushActiveSnapshot(GetTransactionSnapshot());
		if (schema_is_installed())
		{
			if (handing->is_release)
				release(handing->store);
			else
				take(handing);
		}
		PopActiveSnapshot();
	}
}

static void
hand_at_commit(const Store *store, bool is_release, bool is_contested)
{
	static bool registered = false;
	MemoryContext caller;
	Handing *handing;

	if (store->kind->read_marker == NULL)
		return;
	if (!registered)
		RegisterXactCallback(at_transaction_end, NULL);
	registered = true;

	caller = MemoryContextSwitchTo(TopTransactionContext);
	handing = palloc(sizeof(Handing));
	*handing = (Handing){store_copy(store), is_release, is_contested};
	handings = lappend(handings, handing);
	MemoryContextSwitchTo(caller);
}

void
marker_release_at_commit(const Store *store)
{
	/* A copy must leave the original's marker alone. */
	if (binding_hold(store) == NULL)
		hand_at_commit(store, true, false);
}

void
marker_take_at_commit(const Store *store, bool is_contested)
{
	hand_at_commit(store, false, is_contested);
}
