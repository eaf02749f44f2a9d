/*
 * hold.h
 *		One reason why an object is still there.
 */
#ifndef RECLAIM_BASE_HOLD_H
#define RECLAIM_BASE_HOLD_H

#include "datatype/timestamp.h"
#include "nodes/pg_list.h"

typedef struct Hold
{
	const char *kind; /* the word in reclaim_explain's "hold" column */
	const char *holder;
	TimestampTz since;	/* 0: unknown */
	const char *detail; /* optional */
	const char *hint;	/* optional: the way out, as a sentence */
} Hold;

/* holds = add_hold(holds, .kind = "pin", .holder = name) */
#define add_hold(holds, ...) append_hold(holds, &(Hold){__VA_ARGS__})

static inline List *
append_hold(List *holds, const Hold *hold)
{
	Hold *copy = palloc(sizeof(Hold));

	*copy = *hold;
	return lappend(holds, copy);
}

#endif
