/*
 * progress.c
 *		What the agent has done: a live line on a terminal, and a summary.
 */
#include "postgres_fe.h"

#include <unistd.h>

#include "common/logging.h"

#include "bin/agent/agent.h"

#define ERASE_LINE "\r\033[K"

static bool is_showing = false;

static void
describe(char *text, size_t size, const Agent *agent, const Totals *before)
{
	snprintf(text, size,
			 agent->options.dry_run ?
				 "objects to delete: %lld, bytes to free: %lld, failures: %lld" :
				 "objects deleted: %lld, bytes freed: %lld, failures: %lld",
			 (long long) (agent->totals.objects - before->objects),
			 (long long) (agent->totals.bytes - before->bytes),
			 (long long) (agent->totals.failures - before->failures));
}

void
progress_show(const Agent *agent, const Totals *before)
{
	char text[128];

	fflush(stdout);
	if (!isatty(STDERR_FILENO))
		return;
	describe(text, sizeof(text), agent, before);
	fprintf(stderr, ERASE_LINE "%s ...", text);
	is_showing = true;
}

void
progress_clear(void)
{
	if (is_showing)
		fputs(ERASE_LINE, stderr);
	is_showing = false;
}

void
progress_summarize(const Agent *agent, const Totals *before)
{
	char text[128];

	describe(text, sizeof(text), agent, before);
	pg_log_info("%s", text);
}
