/*
 * setback.h
 *		Why the last try to make or to seal a partition failed.
 *
 * An object that cannot be dropped has a setback of its own.
 */
#ifndef RECLAIM_PARTITION_SETBACK_H
#define RECLAIM_PARTITION_SETBACK_H

#include "model/kind.h"

#define ACTION_PREMAKE "premake"
#define ACTION_SEAL "seal"

/* The Hold is of kind "error" or "lock".  Returns true if its text is new. */
extern bool setback_record(const Store *store, const char *action,
						   const Hold *hold);
extern void setback_clear(const Store *store, const char *action);

/* Once in each pass: forget a seal's setback that the last one did not renew. */
extern void setback_age(const Store *store);

#endif
