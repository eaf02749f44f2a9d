/*
 * shims.h
 *		Functions of the newest PostgreSQL, for the older ones back to 15.
 */
#ifndef RECLAIM_COMPAT_SHIMS_H
#define RECLAIM_COMPAT_SHIMS_H

#include "access/genam.h"
#include "utils/wait_event.h"
#include "storage/lock.h"

#if PG_VERSION_NUM < 180000
#define index_beginscan(heap, index, snapshot, instrument, nkeys, norderbys) \
	index_beginscan(heap, index, snapshot, nkeys, norderbys)
#define index_beginscan_bitmap(index, snapshot, instrument, nkeys) \
	index_beginscan_bitmap(index, snapshot, nkeys)
#endif

#if PG_VERSION_NUM < 170000
#define LockHeldByMe(tag, mode, or_stronger) LockHeldByMe(tag, mode)

/* Every extension's waits show as "Extension". */
#define WaitEventExtensionNew(name) ((void) (name), PG_WAIT_EXTENSION)
#endif

#if PG_VERSION_NUM < 160000
#define check_can_set_role check_is_member_of_role
#define member_can_set_role is_member_of_role
#endif

#endif
