/*
 * table_journal.h
 *		A journal whose records are the rows of a partitioned table.
 *
 * Its segments are the partitions, and a segment's place is its upper bound.
 * Each is sealed and read once, oldest first, and is from then on judged like
 * a file.  All that is stored about them follows from their rows: when it may
 * no longer be true, it is thrown away and they are read again.
 */
#ifndef RECLAIM_RULES_JOURNAL_TABLE_TABLE_JOURNAL_H
#define RECLAIM_RULES_JOURNAL_TABLE_TABLE_JOURNAL_H

#include "model/kind.h"
#include "partition/partition.h"
#include "rules/journal/table/format.h"

typedef struct TableJournal
{
	const Dataset *journal;
	PartitionedTable *table;
	RowFormat *format;

	bool is_stale;	   /* the partitions must all be read again */
	int nread;		   /* the first so many of them have been read */
	int64 read_before; /* rows below this bound were read before a reset */
	int64 rewrite;	   /* the compaction that is under way, or 0 */
} TableJournal;

static inline bool
journal_is_table(const Dataset *journal)
{
	return journal->store->kind->content == CONTENT_PARTITIONS;
}

/* state.c */
extern void table_journal_create(const Dataset *journal);
extern TableJournal *table_journal_load(const Dataset *journal,
										PartitionedTable *table);
extern void table_journal_reset(const TableJournal *state);
extern void table_journal_altered(const Dataset *journal);
extern void table_journal_unseal(const Dataset *journal, const char *key);
extern void table_journal_adopted(const Dataset *journal);
extern void table_journal_forget(const Dataset *journal);

/* read.c: read the first unread partition, which is sealed. */
extern void table_journal_read(TableJournal *state);

/*
 * compact.c.  The first returns false if there is nothing to do.  The
 * second does one phase, and returns what it has to wait for, or NULL.
 */
extern bool table_compaction_begin(const TableJournal *state, bool force);
extern const Hold *table_compaction_advance(const TableJournal *state);

/* work.c.  The first two run between steps. */
extern void table_journal_work(const Dataset *journal, Pass *pass);
extern void table_journal_compact(void *journal);
extern void table_journal_catch_up(const Dataset *journal);

/* judge.c */
extern void table_journal_judge(const Dataset *journal, Judgement *judgement);

#endif
