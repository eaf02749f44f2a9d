/*
 * date.c
 *		Times, as services write them.
 */
#include "common/portable.h"

#include <curl/curl.h>

#include "common/http/date.h"
#include "common/http/url.h"

/* RFC 3339: the seconds may have a fraction, and the zone is "Z" or "+02:00". */
time_t
date_from_iso(const char *text)
{
	struct tm tm = {0};
	int length = 0;
	unsigned hours = 0;
	unsigned minutes = 0;

	if (text == NULL ||
		sscanf(text, "%4d-%2d-%2d%*1[T ]%2d:%2d:%2d%n", &tm.tm_year,
			   &tm.tm_mon, &tm.tm_mday, &tm.tm_hour, &tm.tm_min, &tm.tm_sec,
			   &length) != 6 ||
		tm.tm_mon < 1 || tm.tm_mon > 12)
		return 0;
	text += length + strspn(text + length, "." DIGITS);
	if (strcmp(text, "Z") != 0 &&
		sscanf(text, "%*1[+-]%2u:%2u", &hours, &minutes) != 2 &&
		sscanf(text, "%*1[+-]%2u%2u", &hours, &minutes) != 2)
		return 0;
	tm.tm_year -= 1900;
	tm.tm_mon--;
	tm.tm_min -= (text[0] == '-' ? -1 : 1) * (int) (hours * 60 + minutes);
	return timegm(&tm);
}

time_t
date_from_http(const char *text)
{
	time_t when = text ? curl_getdate(text, NULL) : 0;

	return Max(when, 0);
}

/* strftime() would use the language of a program's user. */
char *
date_in_http(time_t when)
{
	static const char days[] = "SunMonTueWedThuFriSat";
	static const char months[] = "JanFebMarAprMayJunJulAugSepOctNovDec";
	struct tm tm;

	gmtime_r(&when, &tm);
	return psprintf("%.3s, %02d %.3s %d %02d:%02d:%02d GMT",
					&days[3 * tm.tm_wday], tm.tm_mday, &months[3 * tm.tm_mon],
					tm.tm_year + 1900, tm.tm_hour, tm.tm_min, tm.tm_sec);
}
