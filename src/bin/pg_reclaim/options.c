/*
 * options.c
 *		pg_reclaim's command line.
 */
#include "postgres_fe.h"

#include "common/logging.h"
#include "getopt_long.h"

#include "bin/pg_reclaim/options.h"

enum
{
	OPTION_BINDIR = 256,
	OPTION_COLLECTION,
	OPTION_ENDPOINT,
	OPTION_GRACE,
	OPTION_INTERVAL,
	OPTION_JSON,
	OPTION_LIST,
	OPTION_REGION,
	OPTION_SET,
	OPTION_SWEEP,
	OPTION_TAKE_OVER,
	OPTION_UNINSTALL,
};

#define SCAN (1 << COMMAND_SCAN)
#define KIT (1 << COMMAND_KIT)
#define SERVE (1 << COMMAND_SERVE)
#define ASKS (1 << COMMAND_STATUS | 1 << COMMAND_EXPLAIN)
#define CONNECTS (SCAN | SERVE | ASKS)

static const struct
{
	struct option option;
	int commands; /* that take it */
} options[] = {
	{{"bindir", required_argument, NULL, OPTION_BINDIR}, SERVE},
	{{"collection", required_argument, NULL, OPTION_COLLECTION}, SCAN | SERVE},
	{{"dbname", required_argument, NULL, 'd'}, CONNECTS},
	{{"endpoint", required_argument, NULL, OPTION_ENDPOINT}, SCAN | SERVE},
	{{"folder", required_argument, NULL, 'D'}, SERVE | ASKS},
	{{"grace", required_argument, NULL, OPTION_GRACE}, SERVE},
	{{"host", required_argument, NULL, 'h'}, CONNECTS},
	{{"interval", required_argument, NULL, OPTION_INTERVAL}, SERVE},
	{{"json", no_argument, NULL, OPTION_JSON}, SCAN | ASKS},
	{{"list", no_argument, NULL, OPTION_LIST}, SCAN},
	{{"no-password", no_argument, NULL, 'w'}, CONNECTS},
	{{"option", required_argument, NULL, 'o'}, SCAN | SERVE},
	{{"password", no_argument, NULL, 'W'}, CONNECTS},
	{{"port", required_argument, NULL, 'p'}, CONNECTS},
	{{"region", required_argument, NULL, OPTION_REGION}, SCAN | SERVE},
	{{"set", required_argument, NULL, OPTION_SET}, SERVE},
	{{"sweep", required_argument, NULL, OPTION_SWEEP}, SERVE},
	{{"take-over", no_argument, NULL, OPTION_TAKE_OVER}, SERVE},
	{{"uninstall", no_argument, NULL, OPTION_UNINSTALL}, KIT},
	{{"username", required_argument, NULL, 'U'}, CONNECTS},
};

static const struct
{
	const char *name;
	const char *operand;
} commands[] = {
	[COMMAND_SCAN] = {"scan", "a location"},   [COMMAND_KIT] = {"kit"},
	[COMMAND_SERVE] = {"serve", "a location"}, [COMMAND_STATUS] = {"status"},
	[COMMAND_EXPLAIN] = {"explain", "a key"},
};

static const char help[] =
	"pg_reclaim finds and frees the files and objects that no row of a database names.\n"
	"\n"
	"Usage:\n"
	"  pg_reclaim scan    -d DATABASE LOCATION    report the garbage; changes nothing\n"
	"  pg_reclaim kit | psql DATABASE             track rows without the extension\n"
	"  pg_reclaim serve   -D FOLDER -d DATABASE --collection=NAME LOCATION\n"
	"                                             delete for a database with the kit\n"
	"  pg_reclaim status  (-D FOLDER | -d DATABASE)\n"
	"  pg_reclaim explain (-D FOLDER | -d DATABASE) KEY\n"
	"\n"
	"A LOCATION is a folder, s3://BUCKET/PREFIX or azure://CONTAINER/PREFIX.\n"
	"\n"
	"Options of scan and serve:\n"
	"      --collection=NAME     the collection of the location's objects\n"
	"      --endpoint=URL        the bucket's service, if it is not the default\n"
	"      --region=NAME         the bucket's region\n"
	"  -o, --option=NAME=VALUE   another option of the store\n"
	"\n"
	"Options of scan:\n"
	"      --list                print each orphan and missing object\n"
	"      --json                print one JSON object; also for status and explain\n"
	"\n"
	"Options of kit:\n"
	"      --uninstall           print the SQL that removes the kit\n"
	"\n"
	"Options of serve:\n"
	"  -D, --folder=FOLDER       where the side server lives; made on first use\n"
	"      --grace=TIME          how long garbage is kept (at first: 7 days)\n"
	"      --sweep=TIME|off      how often to look for orphans (at first: off)\n"
	"      --interval=TIME       how often to ask the database (default: 1 minute)\n"
	"      --set=NAME=VALUE      another setting of the collection\n"
	"      --take-over           take the database and the location from a side\n"
	"                            server that is lost, or accept a restore; then exit\n"
	"      --bindir=FOLDER       where PostgreSQL's programs are\n"
	"\n"
	"Connection options, besides the PG* environment variables:\n"
	"  -d, --dbname=DATABASE     database name, connection string or URI\n"
	"  -h, --host=HOST           server host or socket directory\n"
	"  -p, --port=PORT           server port\n"
	"  -U, --username=NAME       database user name\n"
	"  -w, --no-password         never prompt for a password\n"
	"  -W, --password            prompt for a password\n"
	"\n"
	"  -V, --version             show the version, and exit\n"
	"  -?, --help                show this help, and exit\n";

static void
refuse(const char *reason)
{
	if (reason)
		pg_log_error("%s", reason);
	pg_log_error_hint("Try \"pg_reclaim --help\" for more information.");
	exit(EXIT_FAILURE);
}

static void
assign(Assignment **list, const char *name, const char *value)
{
	while (*list)
		list = &(*list)->next;
	*list = pg_malloc(sizeof(Assignment));
	**list = (Assignment){name, value};
}

static void
assign_pair(Assignment **list, const char *pair)
{
	const char *sign = strchr(pair, '=');

	if (sign == NULL || sign == pair)
		refuse("--option and --set take NAME=VALUE");
	else
		assign(list, pnstrdup(pair, sign - pair), sign + 1);
}

const char *
assignment_value(const Assignment *list, const char *name)
{
	const char *value = NULL;

	for (; list; list = list->next)
		if (strcmp(list->name, name) == 0)
			value = list->value;
	return value;
}

/* A connection string may have a password, which "ps" must not show. */
static char *
take_hidden(char *argument)
{
	char *copy = pg_strdup(argument);

	if (strpbrk(argument, "=@"))
		memset(argument, '*', strlen(argument));
	return copy;
}

static void
take_option(Arguments *arguments, int option)
{
	switch (option)
	{
		case OPTION_BINDIR:
			arguments->bindir = optarg;
			break;
		case OPTION_COLLECTION:
			arguments->collection = optarg;
			break;
		case OPTION_ENDPOINT:
			assign(&arguments->store_options, "endpoint", optarg);
			break;
		case OPTION_GRACE:
			arguments->grace = optarg;
			break;
		case OPTION_INTERVAL:
			arguments->interval = optarg;
			break;
		case OPTION_JSON:
			arguments->json = true;
			break;
		case OPTION_LIST:
			arguments->lists = true;
			break;
		case OPTION_REGION:
			assign(&arguments->store_options, "region", optarg);
			break;
		case OPTION_SET:
			assign_pair(&arguments->settings, optarg);
			break;
		case OPTION_SWEEP:
			arguments->sweep = optarg;
			break;
		case OPTION_TAKE_OVER:
			arguments->takes_over = true;
			break;
		case OPTION_UNINSTALL:
			arguments->uninstalls = true;
			break;
		case 'D':
			arguments->folder = optarg;
			break;
		case 'd':
			arguments->dbname = take_hidden(optarg);
			break;
		case 'h':
			arguments->host = optarg;
			break;
		case 'o':
			assign_pair(&arguments->store_options, optarg);
			break;
		case 'p':
			arguments->port = optarg;
			break;
		case 'U':
			arguments->user = optarg;
			break;
		case 'w':
			arguments->never_prompts = true;
			break;
		case 'W':
			arguments->always_prompts = true;
			break;
		default:
			refuse(NULL);
	}
}

static void
answer_help_and_version(int argc, char **argv)
{
	for (int i = 1; i < argc && strcmp(argv[i], "--") != 0; i++)
	{
		if (strcmp(argv[i], "--help") == 0 || strcmp(argv[i], "-?") == 0)
			fputs(help, stdout);
		else if (strcmp(argv[i], "--version") == 0 ||
				 strcmp(argv[i], "-V") == 0)
			puts("pg_reclaim " PG_RECLAIM_VERSION);
		else
			continue;
		exit(EXIT_SUCCESS);
	}
}

/* Also notes which entries of "options" were given. */
static void
read_options(Arguments *arguments, int argc, char **argv, bool *given)
{
	struct option long_options[lengthof(options) + 1] = {0};
	int option;

	for (size_t i = 0; i < lengthof(options); i++)
		long_options[i] = options[i].option;
	while ((option = getopt_long(argc, argv, "D:d:h:o:p:U:wW", long_options,
								 NULL)) != -1)
	{
		take_option(arguments, option);
		for (size_t i = 0; i < lengthof(options); i++)
			given[i] |= options[i].option.val == option;
	}
}

static Command
command_named(const char *name)
{
	for (size_t i = 0; name && i < lengthof(commands); i++)
		if (strcmp(commands[i].name, name) == 0)
			return (Command) i;
	refuse("expected a command: scan, kit, serve, status or explain");
	pg_unreachable();
}

Arguments
arguments_parse(int argc, char **argv)
{
	Arguments arguments = {0};
	bool given[lengthof(options)] = {0};
	const char *name;
	const char *operand;

	answer_help_and_version(argc, argv);
	read_options(&arguments, argc, argv, given);
	arguments.command = command_named(argv[optind]);
	name = commands[arguments.command].name;
	operand = commands[arguments.command].operand;

	for (size_t i = 0; i < lengthof(options); i++)
		if (given[i] && !(options[i].commands & 1 << arguments.command))
			refuse(psprintf("%s has no option --%s", name,
							options[i].option.name));
	if (argc - optind != (operand ? 2 : 1))
		refuse(psprintf("%s takes %s", name,
						operand ? psprintf("%s, and otherwise only options",
										   operand) :
								  "only options"));
	arguments.operand = argv[optind + 1];

	if (arguments.command == COMMAND_SERVE &&
		!(arguments.folder && arguments.collection))
		refuse("serve needs -D and --collection");
	if (arguments.command != COMMAND_SERVE && arguments.folder &&
		(arguments.dbname || arguments.host || arguments.port ||
		 arguments.user))
		refuse("give either -D or a database");
	if (arguments.json && arguments.lists)
		refuse("give either --json or --list");
	return arguments;
}
