/*
 * horizon.h
 *		The oldest snapshot that may still read this database.
 */
#ifndef RECLAIM_RUNTIME_HORIZON_H
#define RECLAIM_RUNTIME_HORIZON_H

#include "access/transam.h"

typedef struct Horizon
{
	FullTransactionId xmin; /* every snapshot sees commits below this */
	int pid;				/* who has it; 0 for a replication slot */
	bool is_standby;
} Horizon;

/*
 * This says nothing of a commit that comes after it, so take it once the
 * commit in question has been seen.
 */
extern Horizon horizon_take(void);

extern bool horizon_has_passed(const Horizon *horizon, FullTransactionId xid);
extern char *horizon_holder(const Horizon *horizon);

#endif
