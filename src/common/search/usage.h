/*
 * usage.h
 *		How a column names objects, and the gc_track() call that says so.
 */
#ifndef RECLAIM_COMMON_SEARCH_USAGE_H
#define RECLAIM_COMMON_SEARCH_USAGE_H

#include "common/search/columns.h"
#include "common/search/matcher.h"

#define MAX_PROPOSALS 32
#define MAX_BASES 16

typedef enum NameForm
{
	/* No source gives these keys. */
	FORM_WORDS, /* a bare name amid other text, as in a log */
	FORM_ODD,	/* a reference in a spelling that cannot be tracked */

	FORM_KEY,
	FORM_URL,
	FORM_TEXT, /* with URLs in it */
	FORM_JSON,
	FORM_PREFIX,
} NameForm;

/* One source to track */
typedef struct SourceProposal
{
	NameForm form;
	char *source; /* NULL for FORM_WORDS and FORM_ODD */
	char *bases[MAX_BASES];
	int nbases;
	int64 matches;	/* values with such a mention */
	bool is_strong; /* one of them was not weak */
	int64 last_value;
} SourceProposal;

/* Starts out zeroed, but for the column. */
typedef struct ColumnUsage
{
	const SearchColumn *column;
	int64 values;  /* that were read */
	int64 sampled; /* of those, to see whether they name objects */
	int64 naming;
	SourceProposal *proposals[MAX_PROPOSALS];
	int nproposals;
} ColumnUsage;

/* Call for each value that is not NULL, before matcher_read(). */
extern void usage_count_value(ColumnUsage *usage, const Matcher *matcher,
							  const char *value, size_t length);

/* Do its values mostly name objects, so that weak mentions count? */
extern bool usage_names_objects(const ColumnUsage *usage);

/*
 * Take a mention in, and return the index of the proposal that covers it.  For
 * a folder, the matcher's key is its name without the last slash.
 */
extern int usage_note(ColumnUsage *usage, const Mention *mention,
					  bool is_folder);

/* "key", "url", "text", "json" or "prefix" */
extern const char *form_name(NameForm form);

/*
 * For a proposal with a source: the arguments of gc_track() from the source
 * on, and the whole statement.
 */
extern char *track_arguments(const SourceProposal *proposal);
extern char *track_statement(const char *collection, const char *table,
							 const SourceProposal *proposal);

#endif
