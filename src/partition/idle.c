/*
 * idle.c
 *		Leaving a dataset on partitions out of passes that would find nothing.
 *
 * DDL on the table or a partition, and a changed setting, reach us as relcache
 * invalidations.  The clock or the sequence says when a partition is finished.
 * That leaves the sizes, which any commit may change.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "base/schema.h"
#include "compat/foreach.h"
#include "compat/sequence.h"
#include "partition/catalog.h"
#include "partition/idle.h"
#include "partition/maintenance.h"

/*
 * Sizes that decide nothing are only shown.  With this many partitions they
 * are read again only once a minute, however busy the server is.
 */
#define MANY_PARTITIONS 64

typedef struct IdleDataset
{
	int32 dataset;
	bool is_valid;
	Oid *relations; /* sorted */
	int nrelations;
	ChangeCount seen;
	TimestampTz until;
	TimestampTz remeasure_at; /* if anything has committed */
	Oid sequence;
	int64 next_bound; /* of the sequence */
	void *state;
} IdleDataset;

static List *idle_datasets = NIL;
static uint64 invalidations = 0;

static void
note_invalidation(Datum arg, Oid relation)
{
	invalidations++;
	foreach_ptr(IdleDataset, idle, idle_datasets)
		if (!OidIsValid(relation) ||
			bsearch(&relation, idle->relations, idle->nrelations, sizeof(Oid),
					oid_cmp))
			idle->is_valid = false;
}

/* A transaction that ends either raises xmax, or was counted as running. */
ChangeCount
partitions_count_changes(void)
{
	static bool is_watching = false;
	const SnapshotData *snapshot = GetLatestSnapshot();

	if (!is_watching)
		CacheRegisterRelcacheCallback(note_invalidation, 0);
	is_watching = true;
	return (ChangeCount){invalidations, snapshot->xmax, snapshot->xcnt,
						 GetCurrentTimestamp()};
}

/* Also frees those that have ended. */
static IdleDataset *
find_idle(const Dataset *dataset)
{
	IdleDataset *found = NULL;
	ListCell *cell;

	foreach(cell, idle_datasets)
	{
		IdleDataset *idle = lfirst(cell);

		if (!idle->is_valid)
		{
			idle_datasets = foreach_delete_current(idle_datasets, cell);
			MemoryContextDelete(GetMemoryChunkContext(idle));
		}
		else if (idle->dataset == dataset->id)
			found = idle;
	}
	return found;
}

/* The lowest upper bound of a partition that will be finished, or BOUND_MAX */
static int64
next_bound(const PartitionedTable *table)
{
	foreach_entry(entry, table)
		if (!entry->partition.is_finished && !entry->partition.is_default &&
			entry->relkind != RELKIND_FOREIGN_TABLE)
			return entry->partition.upper;
	return BOUND_MAX;
}

static bool
is_settled(const PartitionedTable *table)
{
	foreach_ptr(Partition, partition, table->partitions)
		if (partition->object == 0 || partition->rewrite != 0)
			return false;
	return !partitions_need_tidying(table);
}

static void
remember(IdleDataset idle, const PartitionedTable *table,
		 const IdleTerms *terms, Oid datasets)
{
	MemoryContext caller = MemoryContextSwitchTo(
		AllocSetContextCreate(TopMemoryContext, "pg_reclaim idle dataset",
							  ALLOCSET_SMALL_SIZES));
	IdleDataset *kept = palloc(sizeof(IdleDataset));

	idle.relations =
		palloc(sizeof(Oid) * (list_length(table->partitions) + 3));
	idle.relations[idle.nrelations++] = datasets;
	idle.relations[idle.nrelations++] = table->relation;
	idle.relations[idle.nrelations++] = idle.sequence;
	foreach_ptr(Partition, partition, table->partitions)
		idle.relations[idle.nrelations++] = partition->relation;
	qsort(idle.relations, idle.nrelations, sizeof(Oid), oid_cmp);
	idle.state = palloc(terms->state_size);
	if (terms->state)
		memcpy(idle.state, terms->state, terms->state_size);
	*kept = idle;

	MemoryContextSwitchTo(TopMemoryContext);
	idle_datasets = lappend(idle_datasets, kept);
	MemoryContextSwitchTo(caller);
}

void
partitions_begin_idle(const Dataset *dataset, const PartitionedTable *table,
					  ChangeCount before, const IdleTerms *terms)
{
	bool sizes_can_wait = !terms->depends_on_size &&
						  list_length(table->partitions) >= MANY_PARTITIONS;
	Oid datasets = schema_relation("dataset");
	IdleDataset idle = {.dataset = dataset->id,
						.is_valid = true,
						.seen = before,
						.until = terms->until,
						.remeasure_at = sizes_can_wait ?
											before.time + USECS_PER_MINUTE :
											DT_NOBEGIN,
						.next_bound = next_bound(table)};

	partitions_end_idle(dataset);
	if (!is_settled(table))
		return;
	if (!table->is_by_time)
		idle.sequence = partitions_sequence(table, table->key_column);
	else if (idle.next_bound != BOUND_MAX)
		idle.until = Min(idle.until, idle.next_bound +
										 setting_usecs(&table->store->settings,
													   "seal_after"));

	/* Without a sequence, the rows themselves say how far the writers are. */
	if (!table->is_by_time && !OidIsValid(idle.sequence))
		idle.remeasure_at = DT_NOBEGIN;
	if (before.invalidations == invalidations)
		remember(idle, table, terms, datasets);
}

static bool
has_changed(const IdleDataset *idle)
{
	ChangeCount now = partitions_count_changes();
	bool has_commit =
		now.xmax != idle->seen.xmax || now.running != idle->seen.running;

	return now.time >= idle->until ||
		   (has_commit && now.time >= idle->remeasure_at) ||
		   (OidIsValid(idle->sequence) &&
			sequence_last_drawn(idle->sequence) >= idle->next_bound);
}

const void *
partitions_check_idle(const Dataset *dataset)
{
	IdleDataset *idle;

	AcceptInvalidationMessages();
	idle = find_idle(dataset);
	if (idle && has_changed(idle))
		idle->is_valid = false;
	return idle && idle->is_valid ? idle->state : NULL;
}

void
partitions_end_idle(const Dataset *dataset)
{
	IdleDataset *idle = find_idle(dataset);

	if (idle)
		idle->is_valid = false;
}

bool
partitions_are_idle(const Dataset *dataset, const Judgement *judgement)
{
	return judgement->is_step && judgement->purpose == JUDGE_TO_CONDEMN &&
		   find_idle(dataset) != NULL;
}
