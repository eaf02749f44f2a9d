/*
 * marker_format.h
 *		The text of a store's marker, and what it says of whose store it is.
 *
 *		pg_reclaim marker 1
 *		token: 0b9e6f0c-5f0e-4c53-9a1c-3f1c0d7e2b11
 *		since: 0
 *		counter: 412
 *		written: 1767225600
 *		site: system 7312... timeline 1 database 16384 inode 2 birth ... at
 * /...
 *
 * The owner commits a counter before it writes it, and may fail to write it.
 * So a marker can be behind its owner, but one that is ahead was written by a
 * history that this database does not have.
 */
#ifndef RECLAIM_COMMON_MARKER_FORMAT_H
#define RECLAIM_COMMON_MARKER_FORMAT_H

#define MARKER_NAME ".pg_reclaim"
#define MARKER_DRAFT_NAME ".pg_reclaim.new"

/* With the terminating zero */
#define MARKER_MAX_BYTES 2048
#define MARKER_SITE_BYTES 1280
#define MARKER_TOKEN_BYTES 36

typedef struct Marker
{
	char token[MARKER_TOKEN_BYTES + 1]; /* the store, in all its copies */
	int64 since;   /* the counter when this owner took over */
	int64 counter; /* goes up with each batch of the purge */
	int64 written; /* Unix time */
	char site[MARKER_SITE_BYTES];
} Marker;

typedef enum MarkerMatch
{
	MARKER_OURS,
	MARKER_AHEAD,	/* its writer went on after we were copied from it */
	MARKER_FORMER,	/* of the owner that we took over from */
	MARKER_TAKEN,	/* a copy has taken over from us */
	MARKER_FOREIGN, /* another store's */
} MarkerMatch;

/* "text" has room for MARKER_MAX_BYTES. */
extern void marker_format(char *text, const Marker *marker);
extern bool marker_parse(const char *text, Marker *marker);

extern MarkerMatch marker_match(const Marker *found, const Marker *ours);

/* Do two texts name the same store and owner, whatever their counters? */
extern bool marker_has_same_owner(const char *text, const char *other);

#endif
