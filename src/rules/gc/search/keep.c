/*
 * keep.c
 *		Patterns of keys that never go: gc_keep() and gc_unkeep().
 *
 * A pattern is a glob, which is kept as a regular expression too.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "base/schema.h"
#include "model/object_state.h"
#include "rules/gc/gc.h"
#include "rules/gc/reference.h"
#include "rules/gc/search/keep.h"
#include "rules/gc/track/fence.h"
#include "runtime/wake.h"

PG_FUNCTION_INFO_V1(gc_keep);
PG_FUNCTION_INFO_V1(gc_unkeep);

#define MAX_PATTERN_BYTES (2 * MAX_KEY_BYTES)
#define MAX_WILDCARDS 32

List *
keep_find(const Dataset *collection, const List *keys)
{
	if (!schema_is_current() ||
		!query_row("SELECT FROM reclaim.gc_keep WHERE collection_id = $1 LIMIT 1",
				   q_int(collection->id)))
		return NIL;
	return references_from(
		query("SELECT k, 'keep', p.pattern, NULL, p.since FROM reclaim.gc_keep p,"
			  " LATERAL (SELECT k FROM unnest($2) k WHERE k COLLATE \"C\" ~ p.regex OFFSET 0) m"
			  " WHERE p.collection_id = $1",
			  q_int(collection->id), q_keys(keys)));
}

char *
keep_pattern_for(const char *key)
{
	StringInfoData pattern;

	initStringInfo(&pattern);
	for (const char *c = key; *c; c++)
	{
		if (strchr("*?[]{}\\", *c) || (*c == ' ' && (c == key || !c[1])))
			appendStringInfoChar(&pattern, '\\');
		appendStringInfoChar(&pattern, *c);
	}
	return pattern.data;
}

static void
refuse(const char *pattern, const char *why)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("invalid pattern \"%s\"", pattern),
			errdetail_internal("%s", why),
			errhint(
				"A pattern is a path from the store's root, in which * and ? match within a part, and ** across parts."));
}

static void
append_literally(StringInfo regex, char c)
{
	if (strchr("\\^$.|?*+()[]{}", c))
		appendStringInfoChar(regex, '\\');
	appendStringInfoChar(regex, c);
}

/* Translate "[a-z]" or "[!a-z]".  Returns the place of the "]". */
static const char *
append_class(StringInfo regex, const char *pattern, const char *at)
{
	bool is_negated = at[1] == '!' || at[1] == '^';
	const char *first = at + 1 + is_negated;
	const char *end = *first ? strchr(first + 1, ']') : NULL;

	if (end == NULL)
		refuse(pattern, "A \"[\" has no \"]\".");
	appendStringInfoString(regex, is_negated ? "[^/" : "[");
	for (at = first; at < end; at++)
	{
		if (*at == '-' && at > first && at + 1 < end &&
			(unsigned char) at[-1] > (unsigned char) at[1] &&
			!IS_HIGHBIT_SET(at[-1]))
			refuse(pattern, "A range ends before it starts.");
		if (*at == '-' && at == first)
			appendStringInfoChar(regex, '\\');
		append_literally(regex, *at);
	}
	appendStringInfoChar(regex, ']');
	return end;
}

/* Refuse what no key can match. */
static void
check_pattern(const char *pattern)
{
	size_t length = strlen(pattern);
	const char *parts = psprintf("/%s/", pattern);

	if (length > MAX_PATTERN_BYTES)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("a pattern may have at most %d bytes",
					   MAX_PATTERN_BYTES));
	if (length == 0)
		refuse(pattern, "It is empty.");
	if (pattern[0] == '/' || strstr(pattern, "//") || strstr(parts, "/./") ||
		strstr(parts, "/../"))
		refuse(pattern,
			   "No key starts with \"/\", or has \"//\", \".\" or \"..\" in its path.");
	if (strchr(" \t\r\n", pattern[0]) ||
		(strchr(" \t\r\n", pattern[length - 1]) &&
		 pattern[length - 2] != '\\'))
		refuse(pattern, "It starts or ends with white space.");
}

/* A folder's name, with or without its slash, stands for all that is in it. */
static char *
regex_for(const char *pattern)
{
	StringInfoData regex;
	int wildcards = 0;

	check_pattern(pattern);
	initStringInfo(&regex);
	appendStringInfoChar(&regex, '^');
	for (const char *at = pattern; *at; at++)
	{
		int stars = (int) strspn(at, "*");

		if (strchr("*?[", *at) && ++wildcards > MAX_WILDCARDS)
			refuse(pattern,
				   "It has over " CppAsString2(MAX_WILDCARDS) " wildcards.");
		if (stars > 1 && at[stars] == '/' && (at == pattern || at[-1] == '/'))
		{
			appendStringInfoString(&regex, "(?:.*/)?");
			at += stars;
		}
		else if (stars > 0)
		{
			appendStringInfoString(&regex, stars > 1 ? ".*" : "[^/]*");
			at += stars - 1;
		}
		else if (*at == '?')
			appendStringInfoString(&regex, "[^/]");
		else if (*at == '[')
			at = append_class(&regex, pattern, at);
		else if (*at == '{' || *at == '}')
			refuse(pattern,
				   "Braces are not expanded. Pass each choice as a pattern of its own.");
		else if (*at == '\\' && (at[1] == '\0' || !strchr("*?[]{}\\ ", at[1])))
			refuse(pattern,
				   "A backslash only escapes a wildcard, a brace, a space or itself.");
		else
			append_literally(&regex, *at == '\\' ? *++at : *at);
	}
	if (pattern[strlen(pattern) - 1] != '/')
		appendStringInfoString(&regex, wildcards > 0 ? "$" : "(?:/|$)");
	return regex.data;
}

static const Dataset *
collection_to_change(FunctionCallInfo fcinfo)
{
	const Dataset *collection = dataset_from_arg(fcinfo, &gc_rule);

	(void) schema_check_current(ERROR);
	PreventCommandIfReadOnly("changing what a collection keeps");
	return collection;
}

/* The condemned keys that match are queued, for the judge to save. */
Datum
gc_keep(PG_FUNCTION_ARGS)
{
	const Dataset *collection = collection_to_change(fcinfo);
	ArrayArg patterns = arg_array(fcinfo, 1, "patterns");

	fences_void(collection);
	for (int i = 0; i < patterns.count; i++)
	{
		const char *pattern = TextDatumGetCString(patterns.values[i]);
		QueryArg regex = q_text(regex_for(pattern));

		/* The match compiles it, so that a bad one fails here. */
		query("INSERT INTO reclaim.gc_keep SELECT $1, $2, $3, now()"
			  " WHERE ('' COLLATE \"C\" ~ $3) IS NOT NULL ON CONFLICT DO NOTHING",
			  q_int(collection->id), q_text(pattern), regex);
		query("INSERT INTO reclaim.gc_queue SELECT $1, key FROM reclaim.object"
			  " WHERE dataset_id = $1 AND state =" SQL_CONDEMNED
			  "AND key ~ $2",
			  q_int(collection->id), regex);
	}
	wake_at_commit();
	PG_RETURN_VOID();
}

Datum
gc_unkeep(PG_FUNCTION_ARGS)
{
	const Dataset *collection = collection_to_change(fcinfo);
	ArrayArg patterns = arg_array(fcinfo, 1, "patterns");

	for (int i = 0; i < patterns.count; i++)
	{
		const char *pattern = TextDatumGetCString(patterns.values[i]);

		if (!query_row("DELETE FROM reclaim.gc_keep"
					   " WHERE collection_id = $1 AND pattern = $2 RETURNING 1",
					   q_int(collection->id), q_text(pattern)))
			ereport(WARNING, errcode(ERRCODE_UNDEFINED_OBJECT),
					errmsg("collection \"%s\" has no pattern \"%s\"",
						   collection->name, pattern),
					errhint("The view reclaim.kept lists the patterns."));
	}
	PG_RETURN_VOID();
}
