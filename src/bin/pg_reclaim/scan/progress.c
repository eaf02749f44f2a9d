/*
 * progress.c
 *		A line on the terminal that shows how far a scan is.
 */
#include "common/portable.h"

#include <unistd.h>

#include "bin/pg_reclaim/scan/progress.h"
#include "bin/pg_reclaim/scan/text.h"
#include "common/http/transfer.h"

#define ERASE_LINE "\r\033[K"
#define BAR "##############################"
#define REDRAW_MS 100

static bool is_showing = false;

void
progress_show(const char *activity, int64 done, int64 total)
{
	static int64 drawn_ms = 0;
	int width = (int) strlen(BAR);

	if (http_clock_ms() - drawn_ms < REDRAW_MS)
		return;
	drawn_ms = http_clock_ms();
	if (!isatty(STDERR_FILENO))
		return;
	done = total > 0 ? Min(done, total) : done;
	if (total > 0)
		fprintf(stderr, ERASE_LINE "[%-*.*s] %3d%% %.40s", width,
				(int) (done * width / total), BAR, (int) (done * 100 / total),
				text_printable(activity));
	else
		fprintf(stderr, ERASE_LINE "%.40s: %s", text_printable(activity),
				text_of_count(done));
	is_showing = true;
}

void
progress_clear(void)
{
	if (is_showing)
		fputs(ERASE_LINE, stderr);
	is_showing = false;
}
