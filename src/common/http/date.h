/*
 * date.h
 *		Times, as services write them.
 */
#ifndef RECLAIM_COMMON_HTTP_DATE_H
#define RECLAIM_COMMON_HTTP_DATE_H

#include <time.h>

/* Each returns 0 if the text is NULL, or is not such a time. */
extern time_t date_from_iso(const char *text);	/* 2024-05-17T09:30:00Z */
extern time_t date_from_http(const char *text); /* Fri, 17 May 2024 09:30... */

extern char *date_in_http(time_t when);

#endif
