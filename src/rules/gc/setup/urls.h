/*
 * urls.h
 *		The bases of a source's URLs.
 */
#ifndef RECLAIM_RULES_GC_SETUP_URLS_H
#define RECLAIM_RULES_GC_SETUP_URLS_H

#include "fmgr.h"

/* A user's bases, checked, as the literal of an array; NULL for NULL. */
extern char *arg_urls(FunctionCallInfo fcinfo, int n);

#endif
