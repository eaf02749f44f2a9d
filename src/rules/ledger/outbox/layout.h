/*
 * layout.h
 *		A topic's partitions as spans.
 *
 * What is known of a finished partition is kept in a note, its row of
 * reclaim.outbox_partition: when it closed, its ids if the topic has any, and
 * how far the WAL had got.
 */
#ifndef RECLAIM_RULES_LEDGER_OUTBOX_LAYOUT_H
#define RECLAIM_RULES_LEDGER_OUTBOX_LAYOUT_H

#include "partition/partition.h"
#include "rules/ledger/outbox/outbox.h"
#include "rules/ledger/trim.h"

typedef struct TopicPartition
{
	Partition *partition;
	bool is_noted; /* with all that the cursors need */
	bool is_final; /* noted under a seal that still stands */
	int64 first_id;
	Span span;
} TopicPartition;

typedef struct Layout
{
	const Dataset *topic;
	const Outbox *outbox;
	PartitionedTable *table;
	int64 last_id; /* that was drawn, or PG_INT64_MIN if that is unknown */
	List *parts;   /* TopicPartitions, oldest first */
} Layout;

/* Of the live partitions, and of the condemned ones if asked */
extern Layout *layout_make(const Dataset *topic, PartitionedTable *table,
						   bool with_condemned);

/* Read a finished partition as it is now: into its note, or only in memory. */
extern void layout_note(const Layout *layout, TopicPartition *part);
extern void layout_refresh(const Layout *layout, TopicPartition *part);

/* Begin a judgement, and apply TTL and eviction, up to the horizon at most. */
extern Trim *layout_begin_trim(const Layout *layout, Judgement *judgement,
							   bool ignore_pushes);

/* Needs layout_begin_trim() first. */
extern Backlog layout_backlog(const Layout *layout, Position mark);

extern Backlog outbox_backlog(const Dataset *topic, Position mark);

#endif
