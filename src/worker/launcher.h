/*
 * launcher.h
 *		The process that gives every database its worker.
 */
#ifndef RECLAIM_WORKER_LAUNCHER_H
#define RECLAIM_WORKER_LAUNCHER_H

extern void launcher_register(void);

extern PGDLLEXPORT void reclaim_launcher_main(Datum arg);

#endif
