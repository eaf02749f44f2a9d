/*
 * replication_state.c
 *		What the walsenders and the walreceiver have in shared memory.
 *
 * No function gives these positions.  Each is read under the lock that
 * PostgreSQL takes for it.  Checked against 15 to 18.
 */
#include "postgres.h"

#include "access/xlogrecovery.h"
#include "replication/syncrep.h"
#include "replication/walreceiver.h"
#include "replication/walsender.h"
#include "replication/walsender_private.h"
#include "storage/lwlock.h"

#include "compat/replication_state.h"

/*
 * SyncRepWaitForLSN() would prove nothing: it also returns on a cancellation,
 * and at once when synchronous_commit is off.
 */
bool
standbys_hold(XLogRecPtr lsn)
{
	bool required;
	bool held;

	if (max_wal_senders == 0)
		return true;

	LWLockAcquire(SyncRepLock, LW_SHARED);
#ifdef SYNC_STANDBY_DEFINED
	required = (WalSndCtl->sync_standbys_status & SYNC_STANDBY_DEFINED) != 0;
#else
	required = WalSndCtl->sync_standbys_defined;
#endif
	held = WalSndCtl->lsn[SYNC_REP_WAIT_FLUSH] >= lsn;
	LWLockRelease(SyncRepLock);

	/* Either the checkpointer or this process may be behind on a reload. */
	required |= SyncRepStandbyNames != NULL && SyncRepStandbyNames[0] != '\0';
	return held || !required;
}

/* Both positions stay in shared memory from the promotion to the shutdown. */
bool
standby_was_caught_up(void)
{
	XLogRecPtr primary_end;

	SpinLockAcquire(&WalRcv->mutex);
	primary_end = WalRcv->latestWalEnd;
	SpinLockRelease(&WalRcv->mutex);
	return !XLogRecPtrIsInvalid(primary_end) &&
		   GetXLogReplayRecPtr(NULL) >= primary_end;
}
