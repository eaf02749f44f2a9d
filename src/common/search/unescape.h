/*
 * unescape.h
 *		Undoing one layer of what applications do to the names in a text.
 */
#ifndef RECLAIM_COMMON_SEARCH_UNESCAPE_H
#define RECLAIM_COMMON_SEARCH_UNESCAPE_H

/*
 * Decode percent escapes, HTML entities, backslash escapes and doubled quotes,
 * and take "//", "/./" and "/../" out of paths.  Code points become UTF-8.
 * What is malformed stays as it is.
 *
 * Returns NULL if nothing changes.  Otherwise it returns a shorter text, with
 * no terminator, and sets *length.
 */
extern char *unescape(const char *text, size_t *length);

#endif
