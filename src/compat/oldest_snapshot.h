/*
 * oldest_snapshot.h
 *		Finding the oldest snapshot in the process array.
 */
#ifndef RECLAIM_COMPAT_OLDEST_SNAPSHOT_H
#define RECLAIM_COMPAT_OLDEST_SNAPSHOT_H

#include "nodes/pg_list.h"

typedef struct OldestSnapshot
{
	TransactionId xmin; /* invalid if there is none */
	int pid;			/* 0: a replication slot */
	bool is_standby;
} OldestSnapshot;

/* In this database or on a standby; not ours, a vacuum's or these processes' */
extern OldestSnapshot oldest_snapshot(const List *ignored_pids);

#endif
