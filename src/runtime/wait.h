/*
 * wait.h
 *		Sleeping and checking for interrupts, in a worker or in a CALL.
 */
#ifndef RECLAIM_RUNTIME_WAIT_H
#define RECLAIM_RUNTIME_WAIT_H

/* How often a wait must call wait_check_interrupts() */
#define WAIT_POLL_MS 100

typedef enum WaitReason
{
	WAIT_FOR_TIMER,
	WAIT_FOR_LOCK,
	WAIT_FOR_TRANSACTIONS,
	WAIT_FOR_STANDBY,
	WAIT_FOR_STORE,
	WAIT_FOR_NODE,
} WaitReason;

/* Set by a background worker when it starts */
extern bool am_reclaim_worker;

/* CHECK_FOR_INTERRUPTS(), and a worker also exits for DROP DATABASE. */
extern void wait_check_interrupts(void);

/* Sleep until the time is up or the latch is set. */
extern void wait_sleep(long ms, WaitReason reason);

/* The wait_event_info for PostgreSQL's own wait functions */
extern uint32 wait_event_for(WaitReason reason);

/* Is DROP DATABASE, or a copy or rename, waiting for the database to empty? */
extern bool database_is_wanted(Oid database);

#endif
