/*
 * traits.h
 *		What a new partition takes over from those that it replaces.
 */
#ifndef RECLAIM_PARTITION_REWRITE_TRAITS_H
#define RECLAIM_PARTITION_REWRITE_TRAITS_H

#include "partition/rewrite/job.h"

typedef struct Script
{
	List *statements;
	List *stages;	   /* the RewriteStage of each */
	List *own_uniques; /* names: see reclaim.rewrite */
} Script;

/*
 * The DDL that makes a table with the first source's columns like the sources.
 * Raises an error if they differ in a way that one table cannot stand for.
 */
extern Script traits_script(const PartitionedTable *table, const List *sources,
							Destination destination);

#endif
