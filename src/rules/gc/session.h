/*
 * session.h
 *		Sessions, which hold keys until they are closed or their lease ends.
 */
#ifndef RECLAIM_RULES_GC_SESSION_H
#define RECLAIM_RULES_GC_SESSION_H

#include "model/dataset.h"

/* SQL: does the collection with this id span nodes? */
#define IS_SHARED(id) \
	" (EXISTS (SELECT FROM reclaim.gc_node n WHERE n.collection_id = " id ")" \
	"  OR EXISTS (SELECT FROM reclaim.gc_member m" \
	"   WHERE m.collection_id = " id " AND NOT m.released)) "

/*
 * SQL: is the row "s" of reclaim.gc_session due to go?  A session that another
 * node may have renewed expires only when the coordinator says so.
 */
#define SESSION_IS_OVER \
	" (s.expires_at <= (SELECT clock_timestamp()) AND (s.closed" \
	"  OR s.purpose = 'upload' OR NOT" IS_SHARED("s.collection_id") ")) "

extern int32 session_tag_draw(void);

/*
 * Close these sessions here, and remember that they are closed even if this
 * node has never seen them.  One that is in use is left for the next time.
 */
extern void sessions_close(const Dataset *collection, QueryArg ids,
						   bool announced);

/* End some that are over, and queue their keys.  True if there may be more. */
extern bool sessions_expire(const Dataset *collection);

#endif
