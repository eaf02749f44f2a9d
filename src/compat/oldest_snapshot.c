/*
 * oldest_snapshot.c
 *		Finding the oldest snapshot in the process array.
 *
 * GetCurrentVirtualXIDs() leaves out standbys and names no process, so we read
 * the PGPROCs as it does, under ProcArrayLock.  Checked against 15 to 18.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/lwlock.h"
#include "storage/proc.h"
#include "storage/procarray.h"

#include "compat/oldest_snapshot.h"

/* A walsender that has exited leaves its xmin behind in its PGPROC. */
static bool
is_running(const volatile PGPROC *proc)
{
	return BackendPidGetProcWithLock(proc->pid) == proc;
}

OldestSnapshot
oldest_snapshot(const List *ignored_pids)
{
	OldestSnapshot oldest = {0};

	ProcArrayGetReplicationSlotXmin(&oldest.xmin, NULL);
	oldest.is_standby = TransactionIdIsNormal(oldest.xmin);

	LWLockAcquire(ProcArrayLock, LW_SHARED);
	for (uint32 i = 0; i < ProcGlobal->allProcCount; i++)
	{
		const volatile PGPROC *proc = &ProcGlobal->allProcs[i];
		TransactionId xmin = proc->xmin;
		bool is_standby = (proc->statusFlags & PROC_AFFECTS_ALL_HORIZONS) != 0;

		if (!TransactionIdIsNormal(xmin) || proc == MyProc ||
			(proc->databaseId != MyDatabaseId && !is_standby) ||
			(proc->statusFlags & (PROC_IS_AUTOVACUUM | PROC_IN_VACUUM)) ||
			list_member_int(ignored_pids, proc->pid))
			continue;
		if ((!TransactionIdIsNormal(oldest.xmin) ||
			 TransactionIdPrecedes(xmin, oldest.xmin)) &&
			is_running(proc))
			oldest = (OldestSnapshot){xmin, proc->pid, is_standby};
	}
	LWLockRelease(ProcArrayLock);
	return oldest;
}
