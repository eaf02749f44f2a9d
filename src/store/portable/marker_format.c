/*
 * marker_format.c
 *		The text of a store's marker.
 */
#include "c.h"

#include "store/portable/marker_format.h"

#define HEADER "pg_reclaim marker 1\ntoken: "

void
marker_format(char *text, const char *token, const char *site)
{
	snprintf(text, MARKER_MAX_BYTES, HEADER "%s\nsite: %s\n", token, site);
}

bool
marker_parse(const char *text, Marker *marker)
{
	if (strncmp(text, HEADER, strlen(HEADER)) != 0)
		return false;
	text += strlen(HEADER);
	if (strspn(text, "0123456789abcdef-") != MARKER_TOKEN_BYTES)
		return false;
	strlcpy(marker->token, text, sizeof(marker->token));
	return true;
}
