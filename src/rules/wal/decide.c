/*
 * decide.c
 *		How flushes move a family's ids, and what those ids hold.
 *
 * A family's "floor" is its lowest id that is unflushed or being flushed.  A
 * sealed segment is held while
 *
 * 1. some family's floor is at or below that family's highest id in it; or
 * 2. it has an entry that is not in memory, and some floor of that region is
 *    at or below the entry's id; or
 * 3. a holder retains an id between its lowest and its highest.
 */
#include "postgres.h"

#include "compat/foreach.h"
#include "rules/wal/decide.h"

int64
family_floor(const Family *family)
{
	return Min(family->lowest, family->flushing);
}

/* Do its ids hold the entries that are filed under this name? */
bool
family_bears_on(const Family *family, const char *name)
{
	return strcmp(name, NOT_IN_MEMORY) == 0 || strcmp(name, family->name) == 0;
}

/* Entries under this name hold their segment from this id upward. */
int64
floor_for(const List *families, const char *name)
{
	int64 lowest = NO_LOWEST;

	foreach_ptr(Family, family, families)
		if (family_bears_on(family, name))
			lowest = Min(lowest, family_floor(family));
	return lowest;
}

bool
retention_holds(const Retention *retention, int64 lowest, int64 highest)
{
	return retention->from <= highest && lowest <= retention->to;
}

/* A floor may lie above every edit, where a completed flush has raised it. */
bool
family_has_unflushed(const Family *family)
{
	return family_floor(family) <= family->highest;
}

/* The flush takes the edits below this id; with NO_LOWEST, all. */
void
family_start_flush(Family *family, int64 below)
{
	family->in_flush = true;
	family->flushing = family->lowest;
	family->flushing_through = Min(family->highest, below - 1);
	family->lowest = below;
}

static void
end_flush(Family *family)
{
	family->in_flush = false;
	family->flushing = NO_LOWEST;
	family->flushing_through = NO_HIGHEST;
}

/*
 * Another connection may have reported an edit after the writer chose what to
 * flush, and before it called to start.  That edit counts as being flushed,
 * and is not.  In a flush of the whole region max_flushed tells, and what lies
 * above it moves back.  In any other it cannot: there it stops below the
 * lowest id of the families that were left out.
 */
void
family_complete_flush(Family *family, int64 max_flushed, bool whole_region)
{
	if (max_flushed != NO_HIGHEST)
	{
		if (whole_region && family->flushing_through > max_flushed)
			family->lowest = family_floor(family);
		family->lowest = Max(family->lowest, max_flushed + 1);
	}
	end_flush(family);
}

void
family_abort_flush(Family *family)
{
	family->lowest = family_floor(family);
	end_flush(family);
}

/* What a lowest id becomes once the ids up to "through" are flushed */
static int64
raised(int64 lowest, int64 highest, int64 through)
{
	if (lowest > through)
		return lowest;
	return highest > through ? through + 1 : NO_LOWEST;
}

void
family_flushed(Family *family, int64 through)
{
	family->lowest = raised(family->lowest, family->highest, through);
	family->flushing =
		raised(family->flushing, family->flushing_through, through);
}

void
family_close(Family *family)
{
	end_flush(family);
	family->lowest = NO_LOWEST;
	family->closed = true;
}
