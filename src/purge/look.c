/*
 * look.c
 *		Asking the store about a collection's keys before they are marked.
 *
 * A collection's keys come from rows, so they may name anything or nothing.
 * A marked key is refused to writers, so we mark only what we can delete.
 */
#include "postgres.h"

#include "base/server_settings.h"
#include "compat/foreach.h"
#include "model/identity/marker.h"
#include "purge/history.h"
#include "purge/look.h"
#include "runtime/step.h"

typedef struct KeptObjects
{
	const Store *store;
	List *removals;
} KeptObjects;

/* Returns false if the object must not be marked now. */
static bool
take_look(const Store *store, Removal *removal, const Look *look)
{
	removal->was_looked_at = true;
	removal->is_absent = look->presence == PRESENCE_ABSENT;
	removal->bytes = look->bytes;
	removal->written_by = Max(removal->condemned_at, look->written);
	if (look->problem)
		removal_fail(removal, look->problem);
	else if (store->grace > 0 && look->written > removal->condemned_at)
		removal->outcome = OUTCOME_REWRITTEN;
	return removal->outcome == OUTCOME_UNTRIED;
}

static void
record_kept(void *arg)
{
	const KeptObjects *kept = arg;

	(void) history_record(kept->store, kept->removals);
}

void
look_before_marking(const Store *store, const List *removals, Pass *pass)
{
	Look *looks = palloc(sizeof(Look) * list_length(removals));
	KeptObjects kept = {store};
	List *asked = NIL;
	bool has_absent = false;

	foreach_ptr(Removal, removal, removals)
		if (!removal->is_deleting && !removal->spared &&
			!removal->was_looked_at)
		{
			looks[list_length(asked)] =
				(Look){removal->key, .removal = removal};
			asked = lappend(asked, removal);
		}
	if (asked == NIL || store->kind->look == NULL)
		return;
	store->kind->look(store, looks, list_length(asked), reclaim_io_timeout_ms);

	foreach_ptr(Removal, removal, asked)
	{
		removal->spared = !take_look(store, removal, looks++);
		has_absent |= removal->is_absent;
		if (removal->spared)
			kept.removals = lappend(kept.removals, removal);
		pass->failures += removal->outcome == OUTCOME_SETBACK;
	}

	/* Everything is absent from a volume that is not mounted. */
	if (has_absent)
		marker_check(store);
	if (kept.removals != NIL)
		step_run(record_kept, &kept);
}
