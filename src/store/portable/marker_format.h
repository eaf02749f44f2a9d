/*
 * marker_format.h
 *		The text of a store's marker.
 *
 *		pg_reclaim marker 1
 *		token: 0b9e6f0c-5f0e-4c53-9a1c-3f1c0d7e2b11
 *		site: system 7312... timeline 1 database 16384 inode 2 at /var/lib/...
 */
#ifndef RECLAIM_MARKER_FORMAT_H
#define RECLAIM_MARKER_FORMAT_H

#define MARKER_NAME ".pg_reclaim"
#define MARKER_DRAFT_NAME ".pg_reclaim.new"

/* With the terminating zero */
#define MARKER_MAX_BYTES 2048
#define MARKER_TOKEN_BYTES 36

typedef struct Marker
{
	char token[MARKER_TOKEN_BYTES + 1];
} Marker;

/* "text" has room for MARKER_MAX_BYTES. */
extern void marker_format(char *text, const char *token, const char *site);
extern bool marker_parse(const char *text, Marker *marker);

#endif
