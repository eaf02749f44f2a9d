/*
 * estimate.h
 *		What the planner is told about the size of our tables.
 */
#ifndef RECLAIM_BASE_ESTIMATE_H
#define RECLAIM_BASE_ESTIMATE_H

extern void estimate_install_hook(void);

#endif
