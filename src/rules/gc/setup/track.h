/*
 * track.h
 *		Tracking a table, for gc_track() and for patterns.
 */
#ifndef RECLAIM_RULES_GC_SETUP_TRACK_H
#define RECLAIM_RULES_GC_SETUP_TRACK_H

#include "rules/gc/track/source.h"

typedef struct TrackRequest
{
	const Dataset *collection;
	const char *source; /* as a user wrote it */
	const char *urls;
	bool is_prefix;
	const char *on_deleted; /* NULL: as before, or the default */
	bool is_matched;
} TrackRequest;

/* From the arguments that gc_track() and gc_track_matching() share */
extern TrackRequest track_request_from_args(FunctionCallInfo fcinfo);

/* As the current user, who must own the table.  Repairs a source that exists. */
extern const Source *track_table(const TrackRequest *request, Oid table);

/* The source that the request would add, if the locked table has it already */
extern const Source *track_find(const TrackRequest *request, Oid table);

#endif
