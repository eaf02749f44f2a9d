/*
 * main.c
 *		pg_reclaim: scans a database and a store, and serves a database that
 *		cannot load the extension.
 */
#include "postgres_fe.h"

#include "common/logging.h"

#include "bin/pg_reclaim/commands.h"

static int
run_command(const Arguments *arguments, const char *argv0)
{
	switch (arguments->command)
	{
		case COMMAND_SCAN:
			return command_scan(arguments);
		case COMMAND_KIT:
			return command_kit(arguments);
		case COMMAND_SERVE:
			return command_serve(arguments, argv0);
		case COMMAND_STATUS:
			return command_status(arguments);
		case COMMAND_EXPLAIN:
			return command_explain(arguments);
	}
	pg_unreachable();
}

int
main(int argc, char **argv)
{
	Arguments arguments;
	int status;

	pg_logging_init(argv[0]);
	arguments = arguments_parse(argc, argv);
	status = run_command(&arguments, argv[0]);
	if (fflush(stdout) != 0 || ferror(stdout))
		pg_fatal("could not write the output: %m");
	return status;
}
