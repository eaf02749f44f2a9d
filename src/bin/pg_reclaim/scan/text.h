/*
 * text.h
 *		Numbers and names, for people, shells and JSON.
 */
#ifndef RECLAIM_BIN_PG_RECLAIM_SCAN_TEXT_H
#define RECLAIM_BIN_PG_RECLAIM_SCAN_TEXT_H

/* "1,234,567" and "1.2 MB" */
extern char *text_of_count(int64 count);
extern char *text_of_bytes(int64 bytes);

/* With control characters, and bytes that are not UTF-8, as "\x1b" */
extern char *text_printable(const char *text);

/* One word of a shell's command */
extern const char *text_for_shell(const char *text);

/* A string, or null */
extern const char *text_for_json(const char *text);

#endif
