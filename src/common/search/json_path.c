/*
 * json_path.c
 *		Where in a JSON document a name is, as an SQL expression.
 *
 * This only tracks nesting, and validates nothing: its result is advice.
 */
#include "common/portable.h"

#include "lib/stringinfo.h"

#include "common/search/columns.h"
#include "common/search/json_path.h"
#include "common/search/unescape.h"

#define MAX_DEPTH 16
#define MAX_MEMBER_BYTES 30

/* An array, or an object and the member that we are in */
typedef struct JsonLevel
{
	bool is_array;
	const char *member; /* NULL: its name comes next */
	int length;
} JsonLevel;

/* Does the name look like a part of the schema, and not like data? */
static bool
is_fixed_member(const JsonLevel *level)
{
	int digits = 0;

	for (int i = 0; i < level->length; i++)
	{
		char c = level->member[i];

		if (c >= '0' && c <= '9')
			digits++;
		else if (c != '_' && c != '-' && c != ' ' &&
				 ((c | 0x20) < 'a' || (c | 0x20) > 'z'))
			return false;
	}
	return level->length <= MAX_MEMBER_BYTES && digits < level->length &&
		   digits <= 4;
}

static char *
expression_for(const char *column, const JsonLevel *levels, int depth)
{
	bool is_member = depth > 0 && !levels[depth - 1].is_array &&
					 levels[depth - 1].member == NULL;
	bool is_single = depth > 0 && !is_member;
	StringInfoData path;
	StringInfoData arrows;
	char *expression;

	initStringInfo(&path);
	initStringInfo(&arrows);
	for (int i = 0; i < depth - is_member; i++)
	{
		const JsonLevel *level = &levels[i];

		if (level->is_array || !level->member || !is_fixed_member(level))
		{
			appendStringInfoString(&path, level->is_array ? "[*]" : ".*");
			is_single = false;
			continue;
		}
		appendStringInfo(&path, ".\"%.*s\"", level->length, level->member);
		appendStringInfo(&arrows, " %s '%.*s'", i == depth - 1 ? "->>" : "->",
						 level->length, level->member);
	}
	if (is_member)
		appendStringInfoString(&path,
							   " ? (@.type() == \"object\").keyvalue().key");
	expression = is_single ? psprintf("%s%s", column, arrows.data) :
							 psprintf("jsonb_path_query_array(%s, '$%s')",
									  column, path.data);
	pfree(path.data);
	pfree(arrows.data);
	return expression;
}

static bool
token_is(const char *token, size_t length, const char *name,
		 size_t name_length)
{
	char *plain = length > name_length && memchr(token, '\\', length) ?
					  unescape(token, &length) :
					  NULL;
	bool is_same = length == name_length &&
				   memcmp(plain ? plain : token, name, length) == 0;

	if (plain)
		pfree(plain);
	return is_same;
}

/* The end of the string's content, or of the number, that starts here */
static const char *
token_end(const char *at, const char *end, bool is_string)
{
	while (at < end && (is_string ? *at != '"' : *at >= '0' && *at <= '9'))
		at += *at == '\\' && at + 1 < end ? 2 : 1;
	return at;
}

char *
json_source(const char *column, const char *document, size_t length,
			const char *name, size_t name_length)
{
	const char *end = document + length;
	JsonLevel levels[MAX_DEPTH];
	int depth = 0;

	for (const char *at = document; at < end; at++)
	{
		JsonLevel *level = depth > 0 ? &levels[depth - 1] : NULL;

		if (*at == '{' || *at == '[')
		{
			if (depth == MAX_DEPTH)
				return NULL;
			levels[depth++] = (JsonLevel){*at == '['};
		}
		else if ((*at == '}' || *at == ']') && level)
			depth--;
		else if (*at == ',' && level)
			level->member = NULL;
		else if (*at == '"' || (*at >= '0' && *at <= '9'))
		{
			bool is_string = *at == '"';
			const char *token = at + is_string;

			at = token_end(token, end, is_string);
			if (token_is(token, at - token, name, name_length))
				return expression_for(column, levels, depth);
			if (level && level->member == NULL)
			{
				level->member = token;
				level->length = (int) (at - token);
			}
			at -= !is_string || at == end;
		}
	}
	return NULL;
}
