/*
 * wait_event_set.h
 *		Creating a WaitEventSet, whose signature changed in PostgreSQL 17.
 */
#ifndef RECLAIM_COMPAT_WAIT_EVENT_SET_H
#define RECLAIM_COMPAT_WAIT_EVENT_SET_H

#include "storage/latch.h"

/* The caller frees it, also after an error.  Checked on 15 to 18. */
static inline WaitEventSet *
wait_event_set_create(int nevents)
{
#if PG_VERSION_NUM >= 170000
	return CreateWaitEventSet(NULL, nevents);
#else
	return CreateWaitEventSet(CurrentMemoryContext, nevents);
#endif
}

#endif
