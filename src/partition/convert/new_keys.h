/*
 * new_keys.h
 *		The keys that are written to a table while it is being converted.
 */
#ifndef RECLAIM_PARTITION_CONVERT_NEW_KEYS_H
#define RECLAIM_PARTITION_CONVERT_NEW_KEYS_H

#include "partition/key_scan.h"

/* Refuses if the table is being converted already.  Must be ended. */
extern void new_keys_begin(Oid relation);
extern void new_keys_end(void);

/* Add what the trigger has seen so far to "highest" and "nulls". */
extern void new_keys_add_to(KeyScan *keys);

/* The tables that have the trigger and are not being converted */
extern List *new_keys_abandoned_tables(void);

#endif
