/*
 * json_path.h
 *		Where in a JSON document a name is, as an SQL expression.
 */
#ifndef RECLAIM_COMMON_SEARCH_JSON_PATH_H
#define RECLAIM_COMMON_SEARCH_JSON_PATH_H

/*
 * An expression over "column", of type jsonb, that gives the first string,
 * number or member name equal to "name", and its like in other documents.
 * NULL if there is none, or the document is malformed or too deep.
 */
extern char *json_source(const char *column, const char *document,
						 size_t length, const char *name, size_t name_length);

#endif
