/*
 * removal.c
 *		A condemned or deleting object, on its way through the purge.
 */
#include "postgres.h"

#include "compat/foreach.h"
#include "model/removal.h"

Removal *
removal_from_row(const Row *row)
{
	Removal *removal = palloc0(sizeof(Removal));

	removal->object = row_bigint(row, 0);
	removal->dataset = row_int(row, 1);
	removal->key = row_text(row, 2);
	removal->bytes = row_bigint(row, 3);
	removal->is_deleting = row_bool(row, 4);
	removal->condemned_at = row_time(row, 5);
	removal->condemned_xid = row_xid(row, 6);
	removal->outlives = row_bigints(row, 7, &removal->noutlives);
	removal->place = *(ItemPointer) DatumGetPointer(row->values[8]);
	return removal;
}

Row *
removal_find(Metatable *objects, const Removal *removal)
{
	return metatable_find_near(objects, removal->place,
							   METATABLE_KEY(Int64GetDatum(removal->object)));
}

void
removal_fail(Removal *removal, const char *reason)
{
	removal->outcome = OUTCOME_SETBACK;
	removal->setback = (Hold){.kind = "error", .detail = reason};
}

int64 *
removal_ids(const List *removals)
{
	int64 *ids = palloc(sizeof(int64) * list_length(removals));
	int count = 0;

	foreach_ptr(Removal, removal, removals)
		ids[count++] = removal->object;
	return ids;
}

List *
removal_datasets(const List *removals)
{
	List *datasets = NIL;

	foreach_ptr(Removal, removal, removals)
		datasets = list_append_unique_int(datasets, removal->dataset);
	return datasets;
}

List *
removals_of_dataset(const List *removals, int32 dataset)
{
	List *found = NIL;

	foreach_ptr(Removal, removal, removals)
		if (removal->dataset == dataset)
			found = lappend(found, removal);
	return found;
}
