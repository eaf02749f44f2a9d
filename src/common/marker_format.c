/*
 * marker_format.c
 *		The text of a store's marker, and what it says of whose store it is.
 */
#include "c.h"

#include "common/marker_format.h"

#define HEADER "pg_reclaim marker 1\ntoken: "

/* So that no number in a marker can overflow when we count on from it */
#define MAX_DIGITS 18

void
marker_format(char *text, const Marker *marker)
{
	snprintf(text, MARKER_MAX_BYTES,
			 HEADER
			 "%s\nsince: %lld\ncounter: %lld\nwritten: %lld\nsite: %s\n",
			 marker->token, (long long) marker->since,
			 (long long) marker->counter, (long long) marker->written,
			 marker->site);
}

static bool
skip(const char **text, const char *expected)
{
	if (strncmp(*text, expected, strlen(expected)) != 0)
		return false;
	*text += strlen(expected);
	return true;
}

static bool
take_number(const char **text, const char *label, int64 *number)
{
	size_t digits = skip(text, label) ? strspn(*text, "0123456789") : 0;

	if (digits == 0 || digits > MAX_DIGITS)
		return false;
	*number = strtoll(*text, NULL, 10);
	*text += digits;
	return true;
}

bool
marker_parse(const char *text, Marker *marker)
{
	size_t length;

	if (!skip(&text, HEADER) ||
		strspn(text, "0123456789abcdef-") != MARKER_TOKEN_BYTES)
		return false;
	strlcpy(marker->token, text, sizeof(marker->token));
	text += MARKER_TOKEN_BYTES;
	if (!take_number(&text, "\nsince: ", &marker->since) ||
		!take_number(&text, "\ncounter: ", &marker->counter) ||
		!take_number(&text, "\nwritten: ", &marker->written) ||
		!skip(&text, "\nsite: "))
		return false;

	/* The site is last, because a path may have any character. */
	length = strlen(text);
	if (length == 0 || length > sizeof(marker->site) ||
		text[length - 1] != '\n')
		return false;
	strlcpy(marker->site, text, length);
	return true;
}

static bool
same_owner(const Marker *a, const Marker *b)
{
	return strcmp(a->token, b->token) == 0 && a->since == b->since &&
		   strcmp(a->site, b->site) == 0;
}

MarkerMatch
marker_match(const Marker *found, const Marker *ours)
{
	if (same_owner(found, ours))
		return found->counter > ours->counter ? MARKER_AHEAD : MARKER_OURS;
	if (strcmp(found->token, ours->token) != 0)
		return MARKER_FOREIGN;
	if (found->since >= ours->since)
		return MARKER_TAKEN;
	return found->counter >= ours->since ? MARKER_AHEAD : MARKER_FORMER;
}

bool
marker_has_same_owner(const char *text, const char *other)
{
	Marker a;
	Marker b;

	return marker_parse(text, &a) && marker_parse(other, &b) &&
		   same_owner(&a, &b);
}
