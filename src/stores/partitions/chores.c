/*
 * chores.c
 *		What is done for partitions stores first in a pass, and between passes.
 *
 * A pass visits every store, and notes when its next partition may be due.
 * Between passes, the worker visits only those whose time has come.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "compat/foreach.h"
#include "partition/convert/new_keys.h"
#include "partition/premake/premake.h"
#include "partition/seal.h"
#include "runtime/step.h"
#include "stores/partitions/chores.h"

typedef struct Chores
{
	List *stores;
	List *tables; /* with the trigger of a conversion that did not finish */
} Chores;

typedef struct NextPremake
{
	int32 store;
	TimestampTz time;
} NextPremake;

/* For the stores of the last pass */
static NextPremake *schedule = NULL;
static int nscheduled = 0;

void *
partitions_find_chores(const Pass *pass)
{
	Chores *chores = palloc0(sizeof(Chores));

	if (pass->only_chores)
		return chores;
	chores->stores = result_ints(
		query_stores("SELECT s.id FROM",
					 "p JOIN reclaim.store s ON s.id = p.store_id"
					 " WHERE $1 IN (0, s.id) AND pg_has_role($2, s.owner, 'USAGE') ORDER BY 1",
					 q_int(pass->only_store), q_oid(GetUserId())));
	if (schema_is_current() && pass->only_store == 0)
		chores->tables = new_keys_abandoned_tables();
	return chores;
}

static void
start_schedule(const List *stores)
{
	NextPremake *old = schedule;

	schedule =
		MemoryContextAllocZero(TopMemoryContext,
							   sizeof(NextPremake) * list_length(stores));
	if (old)
		pfree(old);
	nscheduled = 0;
	foreach_int(store, stores)
		schedule[nscheduled++].store = store;
}

static void
remove_conversion_trigger(void *arg)
{
	Oid relation = *(Oid *) arg;
	const Row *row = query_row("SELECT relowner FROM pg_class WHERE oid = $1",
							   q_oid(relation));

	if (row && user_may_use(row_oid(row, 0)))
		(void) seal_try_drop_triggers(&(Store){.owner = row_oid(row, 0)},
									  relation);
}

void
partitions_do_chores(void *arg, Pass *pass)
{
	const Chores *chores = arg;

	if (!pass->only_chores)
		start_schedule(chores->stores);
	for (NextPremake *next = schedule; next < schedule + nscheduled; next++)
	{
		if (next->time <= GetCurrentTimestamp())
		{
			long ms = partitions_premake(next->store, pass);

			next->time =
				TimestampTzPlusMilliseconds(GetCurrentTimestamp(), ms);
		}
		if (pass->chores_at == 0 || next->time < pass->chores_at)
			pass->chores_at = next->time;
	}
	foreach_oid(relation, chores->tables)
		(void) step_try(remove_conversion_trigger, &relation);
}
