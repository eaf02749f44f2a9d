/*
 * path_key.c
 *		Keys that are paths under a store's root.
 */
#include "c.h"

#include "common/marker_format.h"
#include "common/path_key.h"

/* Some file systems ignore case. */
static bool
part_is(const char *part, size_t length, const char *name)
{
	return length == strlen(name) && pg_strncasecmp(part, name, length) == 0;
}

static const char *
find_problem(const char *key, bool is_file)
{
	if (key[0] == '/')
		return "A key is a path relative to the store's root, not an absolute one.";

	for (const char *part = key;; part++)
	{
		size_t length = strcspn(part, "/");

		if (length == 0)
			return "A key must not have an empty part: no \"//\", and no \"/\" at its end.";
		if (is_file && length > MAX_PART_BYTES)
			return "Each part of a key may have at most " CppAsString2(
				MAX_PART_BYTES) " bytes.";
		if (part_is(part, length, ".") || part_is(part, length, ".."))
			return "A key must not have \".\" or \"..\" as a part.";
		if (part_is(part, length, MARKER_NAME) ||
			part_is(part, length, MARKER_DRAFT_NAME))
			return "That name is reserved for the store's marker.";
		part += length;
		if (*part == '\0')
			return NULL;
	}
}

const char *
path_key_problem(const char *key)
{
	return find_problem(key, true);
}

const char *
path_key_problem_of_any_length(const char *key)
{
	return find_problem(key, false);
}
