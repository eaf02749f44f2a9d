/*
 * progress.h
 *		A line on the terminal that shows how far a scan is.
 */
#ifndef RECLAIM_BIN_PG_RECLAIM_SCAN_PROGRESS_H
#define RECLAIM_BIN_PG_RECLAIM_SCAN_PROGRESS_H

/* With a total, it shows a bar, and otherwise how much is done. */
extern void progress_show(const char *activity, int64 done, int64 total);
extern void progress_clear(void);

#endif
