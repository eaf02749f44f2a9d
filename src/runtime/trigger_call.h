/*
 * trigger_call.h
 *		Calling a trigger on a schema whose version we may not know.
 */
#ifndef RECLAIM_RUNTIME_TRIGGER_CALL_H
#define RECLAIM_RUNTIME_TRIGGER_CALL_H

#include "fmgr.h"

/*
 * Call the body of a trigger or an event trigger.  If the schema's version is
 * unknown and the body cannot make sense of it, the user's statement goes on
 * without it, and the session is warned once.
 */
extern void trigger_call(void (*body)(FunctionCallInfo),
						 FunctionCallInfo fcinfo);

#endif
