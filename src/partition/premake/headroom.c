/*
 * headroom.c
 *		How far a table's partitions reach beyond its writers.
 *
 * The worker asks several times a second.  So this searches the table's cached
 * partition descriptor, which has the partitions in order and DEFAULT last.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/partition.h"
#include "catalog/pg_class.h"
#include "partitioning/partdesc.h"
#include "storage/lmgr.h"
#include "utils/float.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "compat/sequence.h"
#include "partition/premake/headroom.h"

/* A row this many widths beyond all else has a wrong key, or a special one. */
#define MAX_OVERFLOW_WIDTHS 1000

/* The partitions but DEFAULT, in order */
typedef struct Ranges
{
	const PartitionedTable *table;
	Oid *relations;
	int count;
} Ranges;

static bool
read_ranges(Headroom *headroom, Ranges *ranges)
{
	Oid parent = headroom->table->relation;
	Relation relation;

	if (!ConditionalLockRelationOid(parent, AccessShareLock))
		return false;
	relation = try_table_open(parent, NoLock);
	if (relation)
	{
		PartitionDesc all = RelationGetPartitionDesc(relation, false);

		headroom->count = all->nparts;
		headroom->default_partition = get_default_oid_from_partdesc(all);
		ranges->table = headroom->table;
		ranges->count = all->nparts - OidIsValid(headroom->default_partition);
		ranges->relations = palloc(sizeof(Oid) * ranges->count);
		if (ranges->count > 0)
			memcpy(ranges->relations, all->oids, sizeof(Oid) * ranges->count);
		table_close(relation, NoLock);
	}
	UnlockRelationOid(parent, AccessShareLock);
	return relation != NULL;
}

/* The n-th partition with its bounds, or NULL if there are not that many */
static const Entry *
range_at(const Ranges *ranges, int n)
{
	Entry *entry;
	HeapTuple tuple;
	Datum bound = 0;
	bool isnull = true;

	if (n < 0 || n >= ranges->count)
		return NULL;
	tuple =
		SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(ranges->relations[n]));
	if (tuple)
		bound = SysCacheGetAttr(RELOID, tuple, Anum_pg_class_relpartbound,
								&isnull);
	if (isnull)
		ereport(ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE),
				errmsg("a partition was dropped or detached meanwhile"));
	entry = palloc0(sizeof(Entry));
	entry->partition.relation = ranges->relations[n];
	entry_set_bounds(ranges->table, entry, TextDatumGetCString(bound));
	return entry;
}

/* The number of the last partition that starts at or below the key, or -1 */
static int
search_ranges(const Ranges *ranges, int64 key)
{
	int low = -1;
	int high = ranges->count - 1;

	while (low < high)
	{
		int middle = high - (high - low) / 2;

		if (range_at(ranges, middle)->lower_key <= key)
			low = middle;
		else
			high = middle - 1;
	}
	return low;
}

/* As partitions_find_position() does, but from the newest partition back */
static int64
find_position(const Ranges *ranges)
{
	const PartitionedTable *table = ranges->table;
	Oid sequence;
	int64 position;

	if (table->is_by_time)
		return GetCurrentTimestamp();
	if (partitions_sequence_position(table, &position))
		return position;
	for (int n = ranges->count - 1; n >= 0; n--)
		if (relation_has_rows(ranges->relations[n]))
			return range_at(ranges, n)->lower_key;
	if (ranges->count > 0)
		return range_at(ranges, 0)->lower_key;
	sequence = partitions_sequence(table, table->key_column);
	return OidIsValid(sequence) ? sequence_last_drawn(sequence) + 1 : 0;
}

/* Follow the partitions from the n-th on, up to the first gap. */
static void
follow_ranges(Headroom *headroom, const Ranges *ranges, int n)
{
	const Entry *last = range_at(ranges, n);
	const Entry *next;

	for (;; last = next)
	{
		if (last->lower_key > headroom->position && headroom->ahead++ == 0)
			headroom->next_start = last->partition.lower;
		next = range_at(ranges, ++n);
		if (next == NULL || next->lower_key != last->upper_key)
			break;
	}
	headroom->model = last->partition.relation;
	headroom->gap =
		(KeyRange){last->upper_key, next ? next->lower_key : BOUND_MAX};
	if (headroom->width.keys == 0)
		headroom->width =
			width_like(ranges->table, last, range_at(ranges, n - 2));
}

/* The position is before all partitions, and the width says where to start. */
static void
start_ranges(Headroom *headroom, const Ranges *ranges)
{
	const Entry *first = range_at(ranges, 0);

	headroom->model = first ? first->partition.relation : InvalidOid;
	headroom->gap.upper = first ? first->lower_key : BOUND_MAX;
	headroom->gap.lower = headroom->width.keys > 0 ?
							  width_round_down(ranges->table, headroom->width,
											   headroom->position) :
							  headroom->position;
}

/* Without a width, the measure is the present partition's. */
static double
count_widths(const Headroom *headroom, const Entry *current)
{
	double left = (double) headroom->gap.lower - (double) headroom->position;

	if (headroom->gap.lower == BOUND_MAX)
		return get_float8_infinity();
	if (left <= 0)
		return 0;
	if (headroom->width.keys > 0)
		return left / (double) headroom->width.keys;
	return headroom->ahead +
		   left / ((double) headroom->gap.lower - (double) current->lower_key);
}

Headroom *
headroom_measure(const Store *store)
{
	Headroom *headroom = palloc0(sizeof(Headroom));
	PartitionedTable *table = headroom->table = partitions_table(store);
	Ranges ranges;
	int current;

	if (!read_ranges(headroom, &ranges))
		return NULL;
	table->position = find_position(&ranges);
	headroom->position = bound_as_key(table, table->position);
	headroom->width = width_setting(table);
	headroom->next_start = BOUND_MAX;

	current = search_ranges(&ranges, headroom->position);
	if (current < 0 && (ranges.count == 0 || (headroom->width.keys > 0 &&
											  table->position != BOUND_MIN)))
		start_ranges(headroom, &ranges);
	else
		follow_ranges(headroom, &ranges, Max(current, 0));
	if (current >= 0)
		headroom->partitions =
			count_widths(headroom, range_at(&ranges, current));
	return headroom;
}

bool
headroom_is_short(const Headroom *headroom)
{
	return headroom->gap.lower != BOUND_MAX &&
		   headroom->ahead <
			   setting_count(&headroom->table->store->settings, "premake");
}

void
headroom_find_overflow(const Headroom *headroom, KeyScan *scan)
{
	Oid relation = headroom->default_partition;
	int64 reach = Max(headroom->gap.lower, headroom->position);

	scan->in_range = 0;
	if (headroom->gap.lower == BOUND_MAX || !OidIsValid(relation) ||
		get_rel_relkind(relation) != RELKIND_RELATION)
		return;
	if (headroom->width.keys > 0)
		reach = width_add(headroom->table, headroom->width, reach,
						  MAX_OVERFLOW_WIDTHS);
	else
		reach = BOUND_MAX;
	scan->range =
		(KeyRange){headroom->gap.lower, Min(headroom->gap.upper, reach)};
	key_scan(headroom->table, relation, scan);
}
