/*
 * estimate.c
 *		What the planner is told about the size of our tables.
 *
 * They go from empty to millions of rows and back between two ANALYZEs, and our
 * plans are kept.  A plan made for an empty table would read all of a full one
 * for every row that it wants.  So in our own queries no table is ever small.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "miscadmin.h"
#include "optimizer/plancat.h"
#include "utils/lsyscache.h"

#include "base/estimate.h"
#include "compat/foreach.h"

#define LEAST_ROWS 1000000
#define LEAST_PAGES (LEAST_ROWS / 50)
#define LEAST_INDEX_PAGES (LEAST_ROWS / 200)

static get_relation_info_hook_type next_hook = NULL;

static void
assume_large(PlannerInfo *root, Oid relation, bool inherits, RelOptInfo *table)
{
	if (next_hook)
		next_hook(root, relation, inherits, table);
	if (!InSecurityRestrictedOperation() || table->indexlist == NIL ||
		get_rel_namespace(relation) != get_namespace_oid("reclaim", true))
		return;

	table->tuples = Max(table->tuples, LEAST_ROWS);
	table->pages = Max(table->pages, LEAST_PAGES);
	foreach_ptr(IndexOptInfo, index, table->indexlist)
	{
		index->tuples = Max(index->tuples, LEAST_ROWS);
		index->pages = Max(index->pages, LEAST_INDEX_PAGES);
	}
}

void
estimate_install_hook(void)
{
	next_hook = get_relation_info_hook;
	get_relation_info_hook = assume_large;
}
