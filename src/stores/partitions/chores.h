/*
 * chores.h
 *		What is done for partitions stores first in a pass, and between passes.
 */
#ifndef RECLAIM_STORES_PARTITIONS_CHORES_H
#define RECLAIM_STORES_PARTITIONS_CHORES_H

#include "model/pass_state.h"

/* The store's "find_chores" and "do_chores" */
extern void *partitions_find_chores(const Pass *pass);
extern void partitions_do_chores(void *arg, Pass *pass);

#endif
