/*
 * options.c
 *		The agent's command line.
 */
#include "postgres_fe.h"

#include <unistd.h>

#include "common/logging.h"
#include "getopt_long.h"

#include "bin/agent/agent.h"

#define EXIT_USAGE 2
#define MAX_BATCH_FILES 100000
#define MAX_SECONDS 86400

enum
{
	OPTION_BATCH = 256,
	OPTION_HELP,
	OPTION_INIT,
	OPTION_INTERVAL,
	OPTION_LEASE,
	OPTION_MACHINE,
	OPTION_MIN_AGE,
	OPTION_ONCE,
	OPTION_PRUNE_FOLDERS,
	OPTION_VERIFY,
};

static const struct option long_options[] = {
	{"batch", required_argument, NULL, OPTION_BATCH},
	{"dbname", required_argument, NULL, 'd'},
	{"dry-run", no_argument, NULL, 'n'},
	{"help", no_argument, NULL, OPTION_HELP},
	{"host", required_argument, NULL, 'h'},
	{"init", no_argument, NULL, OPTION_INIT},
	{"interval", required_argument, NULL, OPTION_INTERVAL},
	{"lease", required_argument, NULL, OPTION_LEASE},
	{"machine", required_argument, NULL, OPTION_MACHINE},
	{"min-age", required_argument, NULL, OPTION_MIN_AGE},
	{"once", no_argument, NULL, OPTION_ONCE},
	{"port", required_argument, NULL, 'p'},
	{"prune-folders", no_argument, NULL, OPTION_PRUNE_FOLDERS},
	{"username", required_argument, NULL, 'U'},
	{"verbose", no_argument, NULL, 'v'},
	{"verify", no_argument, NULL, OPTION_VERIFY},
	{"version", no_argument, NULL, 'V'},
	{NULL},
};

static const char help[] =
	"pg_reclaim_agent deletes the files that pg_reclaim has released in an external store.\n"
	"\n"
	"Usage:\n"
	"  pg_reclaim_agent [OPTION]... STORE FOLDER\n"
	"\n"
	"Options:\n"
	"      --init             mark FOLDER as the root of STORE, and exit\n"
	"      --once             delete what is due, and exit\n"
	"  -n, --dry-run          list what is due, and exit\n"
	"      --verify           list orphans and missing files, and exit\n"
	"      --min-age=SECS     with --verify: younger files are no orphans\n"
	"  -v, --verbose          list each file that is deleted\n"
	"      --prune-folders    remove the folders that deleting leaves empty\n"
	"      --batch=N          files in one claim (default: 1000)\n"
	"      --lease=SECS       time before another agent may try them (default: 300)\n"
	"      --interval=SECS    longest sleep between looks for work (default: 10)\n"
	"      --machine=NAME     this machine's unique name (default: its host name)\n"
	"  -V, --version          show the version, and exit\n"
	"  -?, --help             show this help, and exit\n"
	"\n"
	"Connection options, besides the PG* environment variables:\n"
	"  -d, --dbname=DBNAME    database name, connection string or URI\n"
	"  -h, --host=HOST        server host or socket directory\n"
	"  -p, --port=PORT        server port\n"
	"  -U, --username=NAME    a member of the store's owner role\n";

static void
exit_with_hint(void)
{
	pg_log_error_hint("Try \"pg_reclaim_agent --help\" for more information.");
	exit(EXIT_USAGE);
}

static void
refuse(const char *reason)
{
	pg_log_error("%s", reason);
	exit_with_hint();
}

static int
number_option(const char *name, int max)
{
	char *end;
	long number = strtol(optarg, &end, 10);

	if (*end != '\0' || number < 1 || number > max)
		refuse(
			psprintf("--%s must be a whole number from 1 to %d", name, max));
	return (int) number;
}

static char *
host_name(void)
{
	char name[256] = "";

	if (gethostname(name, sizeof(name) - 1) != 0)
		refuse("could not get the host name; give --machine");
	return pg_strdup(name);
}

static void
take_option(Options *options, int option)
{
	switch (option)
	{
		case OPTION_BATCH:
			options->batch = number_option("batch", MAX_BATCH_FILES);
			break;
		case OPTION_HELP:
			fputs(help, stdout);
			exit(EXIT_SUCCESS);
		case OPTION_INIT:
			options->init = true;
			break;
		case OPTION_INTERVAL:
			options->interval = number_option("interval", MAX_SECONDS);
			break;
		case OPTION_LEASE:
			options->lease = number_option("lease", MAX_SECONDS);
			break;
		case OPTION_MACHINE:
			options->machine = optarg;
			break;
		case OPTION_MIN_AGE:
			options->min_age = number_option("min-age", PG_INT32_MAX);
			break;
		case OPTION_VERIFY:
			options->verify = true;
			break;
		case OPTION_ONCE:
			options->once = true;
			break;
		case OPTION_PRUNE_FOLDERS:
			options->prune_folders = true;
			break;
		case 'd':
			options->dbname = optarg;
			break;
		case 'h':
			options->host = optarg;
			break;
		case 'n':
			options->dry_run = true;
			break;
		case 'p':
			options->port = optarg;
			break;
		case 'U':
			options->user = optarg;
			break;
		case 'v':
			options->verbose = true;
			break;
		case 'V':
			puts("pg_reclaim_agent " PG_RECLAIM_VERSION);
			exit(EXIT_SUCCESS);
		default:
			exit_with_hint();
	}
}

Options
options_parse(int argc, char **argv)
{
	Options options = {.batch = 1000, .lease = 300, .interval = 10};
	int option;

	if (argc > 1 && strcmp(argv[1], "-?") == 0)
		take_option(&options, OPTION_HELP);
	while ((option = getopt_long(argc, argv, "d:h:np:U:vV", long_options,
								 NULL)) != -1)
		take_option(&options, option);

	if (argc - optind != 2)
		refuse("expected a store and a folder");
	if (options.init + options.dry_run + options.verify > 1)
		refuse("only one of --init, --dry-run and --verify can be used");
	options.store = argv[optind];
	options.root = realpath(argv[optind + 1], NULL);
	if (options.root == NULL)
		pg_fatal("could not open folder \"%s\": %m", argv[optind + 1]);
	if (options.machine == NULL)
		options.machine = host_name();
	return options;
}
