/*
 * session.h
 *		Sessions, which hold keys until they are closed or their lease ends.
 */
#ifndef RECLAIM_GC_SESSION_H
#define RECLAIM_GC_SESSION_H

#include "core/dataset.h"

/* SQL: is the row "s" of reclaim.gc_session due to be ended? */
#define SESSION_IS_OVER " (s.expires_at <= (SELECT clock_timestamp())) "

/* End some that are over, and queue their keys.  True if there may be more. */
extern bool sessions_expire(const Dataset *collection);

#endif
