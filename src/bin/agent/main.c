/*
 * main.c
 *		pg_reclaim_agent's loop: delete what is due, then sleep until told.
 */
#include "postgres_fe.h"

#include <signal.h>
#include <unistd.h>

#include "common/logging.h"

#include "bin/agent/agent.h"

static volatile sig_atomic_t must_stop = false;

/* Readable once a signal has come, so that none is lost just before a sleep */
static int stop_pipe[2];

static void
on_signal(int signal)
{
	int saved_errno = errno;

	must_stop = true;
	close(stop_pipe[1]);
	stop_pipe[1] = -1;
	errno = saved_errno;
}

/* The first signal lets the batch finish.  The second kills, which is safe. */
static void
catch_signals(void)
{
	struct sigaction action = {.sa_handler = on_signal,
							   .sa_flags = SA_RESETHAND | SA_RESTART};

	if (pipe(stop_pipe) != 0)
		pg_fatal("could not create a pipe: %m");
	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
}

static bool
delete_what_is_due(Agent *agent)
{
	Totals before = agent->totals;
	bool more = true;
	bool succeeded = true;

	while (succeeded && more && !must_stop)
	{
		succeeded = batch_delete(agent, &more);
		if (more)
			progress_show(agent, &before);
		else if (succeeded)
			succeeded = root_tidy(agent, &more);
	}
	if (memcmp(&before, &agent->totals, sizeof(Totals)) != 0 ||
		(agent->options.once && succeeded))
		progress_summarize(agent, &before);
	return succeeded;
}

/*
 * It keeps running through restarts, failovers and lost mounts.  Only a
 * refusal before it has ever worked, such as a misspelt store, ends it.
 */
static bool
serve(Agent *agent)
{
	bool has_worked = false;
	int delay = 0;

	while (!must_stop)
	{
		if ((agent->connection || server_connect(agent)) &&
			delete_what_is_due(agent))
		{
			if (delay > 0 || !has_worked)
				pg_log_info("serving store \"%s\" in \"%s\"",
							agent->options.store, agent->options.root);
			has_worked = true;
			delay = 0;
		}
		else if (agent->is_refused && !has_worked)
			return false;
		else
		{
			server_disconnect(agent);
			delay = Min(Max(delay * 2, 1), agent->options.interval);
		}
		server_wait(agent, stop_pipe[0],
					delay > 0 ? delay : agent->options.interval);
	}
	return true;
}

static bool
run(Agent *agent)
{
	if (agent->options.init)
		return server_connect(agent) && root_init(agent);
	if (agent->options.verify)
		return server_connect(agent) && verify_root(agent);
	if (agent->options.dry_run)
	{
		if (!server_connect(agent) || !batch_preview(agent))
			return false;
		progress_summarize(agent, &(Totals){0});
		return agent->totals.failures == 0;
	}

	catch_signals();
	if (!agent->options.once)
		return serve(agent);
	return server_connect(agent) && delete_what_is_due(agent) &&
		   agent->totals.failures == 0;
}

int
main(int argc, char **argv)
{
	static Agent agent;
	bool succeeded;

	pg_logging_init(argv[0]);
	pg_logging_set_pre_callback(progress_clear);
	agent.options = options_parse(argc, argv);
	agent.claimant = psprintf("pg_reclaim_agent on %s", agent.options.machine);
	succeeded = run(&agent);
	server_disconnect(&agent);
	return succeeded ? EXIT_SUCCESS : EXIT_FAILURE;
}
