/*
 * side_server.c
 *		The private PostgreSQL server of "pg_reclaim serve".
 */
#include "postgres_fe.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/prctl.h>
#endif

#include "common/logging.h"

#include "bin/pg_reclaim/side_server.h"

#define PORT "5432"
#define SETTINGS_FILE "pg_reclaim.conf"
#define START_POLL_USECS 20000

/* initdb or the server; 0 if there is none */
static volatile sig_atomic_t child = 0;
static volatile sig_atomic_t must_stop = false;

static bool
exists(const char *folder, const char *name)
{
	return access(psprintf("%s/%s", folder, name), F_OK) == 0;
}

/* Beside this program, or where the PostgreSQL that it was built for has them */
static char *
find_bindir(const Arguments *arguments, const char *argv0)
{
	char own[MAXPGPATH];
	const char *bindir = arguments->bindir;

	if (bindir == NULL && find_my_exec(argv0, own) == 0)
	{
		get_parent_directory(own);
		bindir = exists(own, "initdb") ? own : NULL;
	}
	if (bindir == NULL)
		bindir = PG_RECLAIM_BINDIR;
	if (!exists(bindir, "initdb") || !exists(bindir, "postgres"))
	{
		pg_log_error("there is no PostgreSQL server in \"%s\"", bindir);
		pg_log_error_hint(
			"Install one with the extension, such as the package postgresql-" PG_MAJORVERSION
			"-reclaim, or give --bindir.");
		exit(EXIT_FAILURE);
	}
	return make_absolute_path(bindir);
}

/* A first start that was interrupted leaves "data.new", which is ours. */
static void
check_is_unused(const char *folder)
{
	int state = pg_check_dir(folder);

	if (state < 0)
		pg_fatal("could not read folder \"%s\": %m", folder);
	if (state == 4 && !exists(folder, "data.new"))
		pg_fatal("folder \"%s\" is not empty, and is not a side server's",
				 folder);
}

SideServer *
side_server_locate(const Arguments *arguments, const char *argv0)
{
	SideServer *server = pg_malloc(sizeof(SideServer));
	struct sockaddr_un address;

	if (geteuid() == 0)
	{
		pg_log_error("PostgreSQL cannot run as root");
		pg_log_error_hint(
			"Run serve as a user that may delete the location's objects.");
		exit(EXIT_FAILURE);
	}
	server->folder = make_absolute_path(arguments->folder);
	server->data = psprintf("%s/data", server->folder);
	server->bindir = find_bindir(arguments, argv0);
	server->exists = exists(server->data, SETTINGS_FILE);
	if (strlen(server->folder) + sizeof("/.s.PGSQL." PORT) >
			sizeof(address.sun_path) ||
		strchr(server->folder, ','))
		pg_fatal("\"%s\" cannot hold a socket: its path is too long, or has a comma",
				 server->folder);
	if (!server->exists)
		check_is_unused(server->folder);
	return server;
}

/* The lock lasts for as long as this process. */
static void
lock_folder(const SideServer *server)
{
	static int folder;

	if (pg_mkdir_p(pg_strdup(server->folder), S_IRWXU) != 0 ||
		chmod(server->folder, S_IRWXU) != 0 ||
		(folder = open(server->folder, O_RDONLY | O_CLOEXEC)) < 0)
		pg_fatal("could not make folder \"%s\": %m", server->folder);
	if (flock(folder, LOCK_EX | LOCK_NB) != 0)
		pg_fatal("another \"pg_reclaim serve\" is running in \"%s\"",
				 server->folder);
}

/* To PostgreSQL's programs, SIGINT means to stop now, and cleanly. */
static void
on_signal(int signal)
{
	int saved_errno = errno;

	must_stop = true;
	if (child != 0)
		kill(child, SIGINT);
	errno = saved_errno;
}

/* Wait for the child, and return whether it has succeeded. */
static bool
reap_child(void)
{
	int status = 0;

	while (waitpid(child, &status, 0) < 0 && errno == EINTR)
		;
	child = 0;
	return status == 0;
}

static void
stop_child(void)
{
	if (child != 0 && kill(child, SIGINT) == 0)
		(void) reap_child();
}

static void
start_child(const SideServer *server, const char *const *command)
{
	const char *path = psprintf("%s/%s", server->bindir, command[0]);
	pid_t pid;

	if (must_stop)
		exit(EXIT_SUCCESS);
	fflush(NULL);
	if ((pid = fork()) < 0)
		pg_fatal("could not start \"%s\": %m", path);
	if (pid > 0)
	{
		child = pid;
		return;
	}
#ifdef __linux__
	prctl(PR_SET_PDEATHSIG, SIGINT);
#endif

	/* The programs find their files by the path that they are called with. */
	*(const char **) command = path;
	dup2(open(DEVNULL, O_WRONLY), STDOUT_FILENO);
	execv(path, (char *const *) command);
	pg_log_error("could not run \"%s\": %m", path);
	_exit(EXIT_FAILURE);
}

static void
write_file(const char *folder, const char *name, const char *mode,
		   const char *text)
{
	const char *path = psprintf("%s/%s", folder, name);
	FILE *file = fopen(path, mode);

	if (file == NULL || fputs(text, file) < 0 || fflush(file) != 0 ||
		fsync(fileno(file)) != 0 || fclose(file) != 0)
		pg_fatal("could not write \"%s\": %m", path);
}

/* The data directory gets its name only when it is whole. */
static void
create(const SideServer *server)
{
	const char *draft = psprintf("%s.new", server->data);
	const char *initdb[] =
		{"initdb",		"--pgdata",		   draft,
		 "--username",	"postgres",		   "--auth=trust",
		 "--no-locale", "--encoding=UTF8", "--wal-segsize=1",
		 NULL};

	pg_log_info("making a side server in \"%s\"", server->folder);
	if (access(draft, F_OK) == 0)
		(void) rmtree(draft, true);
	start_child(server, initdb);
	if (!reap_child())
		exit(must_stop ? EXIT_SUCCESS : EXIT_FAILURE);
	write_file(draft, "postgresql.conf", "a",
			   "shared_buffers = 32MB\n"
			   "max_connections = 20\n"
			   "log_checkpoints = off\n"
			   "include = '" SETTINGS_FILE "'\n");
	write_file(draft, SETTINGS_FILE, "w", "");
	if (rename(draft, server->data) != 0)
		pg_fatal("could not rename \"%s\": %m", draft);
}

static void
write_settings(const SideServer *server, const char *settings)
{
	write_file(server->data, SETTINGS_FILE, "w",
			   psprintf("# \"pg_reclaim serve\" rewrites this file.\n%s",
						settings));
}

/* The PG* variables are meant for the user's database, so override them all. */
static PGconn *
try_to_connect(const char *folder)
{
	static const char *const meant_for_database[] =
		{"PGHOSTADDR",			 "PGSERVICE",	  "PGOPTIONS",
		 "PGTARGETSESSIONATTRS", "PGREQUIREAUTH", "PGCHANNELBINDING",
		 "PGGSSENCMODE",		 "PGREQUIREPEER"};
	const char *const keywords[] =
		{"host", "port", "user", "dbname", "client_encoding", NULL};
	const char *const values[] = {folder,	  PORT,	  "postgres",
								  "postgres", "UTF8", NULL};

	for (size_t i = 0; i < lengthof(meant_for_database); i++)
		unsetenv(meant_for_database[i]);
	return PQconnectdbParams(keywords, values, false);
}

/* The server says that it is ready in the last line of this file. */
static bool
is_ready(const SideServer *server)
{
	char text[2 * MAXPGPATH + 256] = "";
	FILE *file = fopen(psprintf("%s/postmaster.pid", server->data), "r");

	if (file == NULL)
		return false;
	text[fread(text, 1, sizeof(text) - 1, file)] = '\0';
	fclose(file);
	return strtol(text, NULL, 10) == child && strstr(text, "\nready ");
}

PGconn *
side_server_start(const SideServer *server)
{
	struct sigaction action = {.sa_handler = on_signal};
	const char *postgres[] = {"postgres",
							  "-D",
							  server->data,
							  "-k",
							  server->folder,
							  "--port=" PORT,
							  "--listen_addresses=",
							  "--unix_socket_permissions=0700",
							  "--shared_preload_libraries=pg_reclaim",
							  NULL};

	lock_folder(server);
	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
	sigaction(SIGHUP, &action, NULL);
	atexit(stop_child);
	if (!server->exists)
		create(server);
	write_settings(server,
				   "pg_reclaim.enabled = off\nlog_min_messages = fatal\n");
	start_child(server, postgres);
	while (!is_ready(server))
	{
		if (must_stop)
			exit(EXIT_SUCCESS);
		if (waitpid(child, NULL, WNOHANG) == child)
		{
			child = 0;
			pg_log_error("the side server did not start");
			pg_log_error_hint("The server in \"%s\" needs the extension pg_reclaim, and must be of the major version that made the folder.",
							  server->bindir);
			exit(EXIT_FAILURE);
		}
		pg_usleep(START_POLL_USECS);
	}
	return connection_require(try_to_connect(server->folder));
}

int
side_server_run(const SideServer *server, int naptime_ms)
{
	bool has_stopped_cleanly;

	write_settings(server, psprintf("pg_reclaim.naptime = %d\n", naptime_ms));
	kill(child, SIGHUP);
	has_stopped_cleanly = reap_child();
	if (!must_stop)
		pg_log_error("the side server has stopped");
	return must_stop && has_stopped_cleanly ? EXIT_SUCCESS : EXIT_FAILURE;
}

PGconn *
side_server_connect(const char *folder)
{
	char *absolute = make_absolute_path(folder);

	if (!exists(absolute, ".s.PGSQL." PORT) && errno == ENOENT)
	{
		pg_log_error("no side server is running in \"%s\"", absolute);
		pg_log_error_hint("Start it with \"pg_reclaim serve\".");
		exit(EXIT_NO_CONNECTION);
	}
	return connection_require(try_to_connect(absolute));
}
