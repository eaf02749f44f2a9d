/*
 * premake.h
 *		Making partitions ahead of the writers.
 */
#ifndef RECLAIM_PARTITION_PREMAKE_PREMAKE_H
#define RECLAIM_PARTITION_PREMAKE_PREMAKE_H

#include "model/pass_state.h"

/*
 * Between steps: make what the store's "premake" asks for, and tell the pass
 * when to come again.  A failure is recorded, and not raised.
 */
extern void partitions_premake(int32 store, Pass *pass);

#endif
