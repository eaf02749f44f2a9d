/*
 * metadata.h
 *		A ledger's row.
 */
#ifndef RECLAIM_RULES_LEDGER_METADATA_H
#define RECLAIM_RULES_LEDGER_METADATA_H

#include "model/dataset.h"

typedef struct Ledger
{
	int64 id;
	int64 last_entry; /* until it is closed: as far as reported */
	int64 length;
	int64 entries_before; /* running totals over its topic */
	int64 bytes_before;
	int64 version;
	TimestampTz created_at;
	TimestampTz closed_at;
	int64 object; /* 0: it lives in entry logs */
	int32 topic;  /* or 0 */
	Oid owner;	  /* only without a topic */
	int32 ensemble_size;
	int32 write_quorum;
	bool is_closed;
	bool in_recovery;
	bool is_condemned;
} Ledger;

/* What ledger_from_row() expects first in a SELECT from reclaim.ledger l */
#define LEDGER_COLUMNS \
	" l.id, l.last_entry, l.length, l.entries_before, l.bytes_before," \
	" l.version, l.created_at, l.closed_at, l.object_id, l.topic_id, l.owner," \
	" l.ensemble_size, l.write_quorum, l.ack_quorum, l.in_recovery," \
	" l.replicating, l.condemned "
#define LEDGER_QUERY_NCOLUMNS 17

extern Ledger ledger_from_row(const Row *row);

/* Checks no rights. */
extern bool ledger_find(int64 id, Ledger *ledger);

/*
 * These check that it exists and that the user may use it.  The second locks
 * its topic and then its row.
 */
extern Ledger ledger_open(int64 id);
extern Ledger ledger_lock(int64 id);

/* "version" is the number of an argument, which may be NULL for any. */
extern void ledger_check_version(const Ledger *ledger, FunctionCallInfo fcinfo,
								 int version);
extern void ledger_check_open(const Ledger *ledger);

extern void ledger_save_end(int64 id, int64 last_entry, int64 length);

/* Is another transaction creating it? */
extern bool ledger_is_uncommitted(int64 id);

static inline int64
entries_through(const Ledger *ledger)
{
	return ledger->entries_before + ledger->last_entry + 1;
}

static inline int64
bytes_through(const Ledger *ledger)
{
	return ledger->bytes_before + ledger->length;
}

#endif
