/*
 * premake.h
 *		Making partitions ahead of the writers.
 */
#ifndef RECLAIM_PARTITION_PREMAKE_PREMAKE_H
#define RECLAIM_PARTITION_PREMAKE_PREMAKE_H

#include "model/pass_state.h"

#define NEXT_PASS ((long) PG_INT32_MAX)

/*
 * Between steps: make what the store's "premake" asks for.  A failure is
 * recorded, and not raised.  Returns the milliseconds until it is worth
 * calling again, or NEXT_PASS.
 */
extern long partitions_premake(int32 store, Pass *pass);

#endif
