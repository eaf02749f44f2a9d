/*
 * object_state.h
 *		The values of reclaim.object.state.
 *
 * An object goes from live to condemned when its rule lets go of it, and back
 * if anything saves it.  From deleting there is no way back, unless the store
 * is known to have deleted nothing.
 */
#ifndef RECLAIM_MODEL_OBJECT_STATE_H
#define RECLAIM_MODEL_OBJECT_STATE_H

#define STATE_LIVE "live"
#define STATE_CONDEMNED "condemned"
#define STATE_DELETING "deleting"

/* The same as SQL literals, with a space on each side */
#define SQL_LIVE " '" STATE_LIVE "' "
#define SQL_CONDEMNED " '" STATE_CONDEMNED "' "
#define SQL_DELETING " '" STATE_DELETING "' "

#endif
