/*
 * drain.h
 *		Giving the rows that overflowed into DEFAULT a partition.
 */
#ifndef RECLAIM_PARTITION_PREMAKE_DRAIN_H
#define RECLAIM_PARTITION_PREMAKE_DRAIN_H

#include "partition/premake/headroom.h"

/*
 * Make the partition for this range, with the rows that DEFAULT has in it.
 * "strays" is how many others DEFAULT has.  The caller has the locks of
 * request_table_lock(), and goes through call_for_store().
 */
extern void drain_default(const Headroom *headroom, KeyRange range,
						  int64 strays);

#endif
