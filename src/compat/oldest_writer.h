/*
 * oldest_writer.h
 *		The oldest transaction that is writing in this database.
 *
 * PostgreSQL's own functions count every database, and do not give the pid.
 * So this reads PGPROC's xid, databaseId and statusFlags, under ProcArrayLock.
 * Checked on 15 to 18.
 */
#ifndef RECLAIM_COMPAT_OLDEST_WRITER_H
#define RECLAIM_COMPAT_OLDEST_WRITER_H

#include "access/transam.h"
#include "miscadmin.h"
#include "storage/lwlock.h"
#include "storage/proc.h"

/* Lower *oldest to a running xid, if that is older.  They are under 2^31
 * apart. */
static inline bool
lower_xid(FullTransactionId *oldest, TransactionId xid)
{
	TransactionId current = XidFromFullTransactionId(*oldest);

	if (!TransactionIdIsNormal(xid) || !TransactionIdPrecedes(xid, current))
		return false;
	oldest->value -= (uint32) (current - xid);
	return true;
}

/* Lower *oldest to any backend's xid.  Returns the pid of that backend, or 0. */
static inline int
oldest_writing_backend(FullTransactionId *oldest)
{
	int pid = 0;

	LWLockAcquire(ProcArrayLock, LW_SHARED);
	for (uint32 i = 0; i < ProcGlobal->allProcCount; i++)
	{
		const volatile PGPROC *proc = &ProcGlobal->allProcs[i];

		if (proc->databaseId == MyDatabaseId &&
			!(proc->statusFlags & PROC_IS_AUTOVACUUM) &&
			lower_xid(oldest, proc->xid))
			pid = proc->pid;
	}
	LWLockRelease(ProcArrayLock);
	return pid;
}

#endif
