/*
 * agent.h
 *		pg_reclaim_agent: deletes an external store's files where they are.
 *
 * A function that returns bool or a pointer has logged the reason if it fails.
 */
#ifndef RECLAIM_BIN_AGENT_AGENT_H
#define RECLAIM_BIN_AGENT_AGENT_H

#include "libpq-fe.h"

#include "common/marker_format.h"

typedef struct Options
{
	const char *store;
	char *root;
	const char *dbname;
	const char *host;
	const char *port;
	const char *user;
	const char *machine;
	int batch;
	int lease;	  /* seconds */
	int interval; /* seconds */
	int min_age;  /* seconds */
	bool init;
	bool verify;
	bool once;
	bool prune_folders;
	bool dry_run;
	bool verbose;
} Options;

typedef struct Totals
{
	int64 objects;
	int64 bytes;
	int64 failures;
} Totals;

typedef struct Agent
{
	Options options;
	const char *claimant; /* the same for all agents on a machine */
	PGconn *connection;
	char *schema;	 /* of the extension's functions, quoted */
	bool is_refused; /* by the server, in a way that no retry will mend */
	Marker durable;	 /* the latest marker that no crash can take back */
	Totals totals;
} Agent;

/* options.c: exits on --help, --version and bad usage */
extern Options options_parse(int argc, char **argv);

/* server.c */
#define PARAMETERS(...) \
	(const char *const[]){__VA_ARGS__}, \
		lengthof(((const char *const[]){__VA_ARGS__}))

extern bool server_connect(Agent *agent);
extern void server_disconnect(Agent *agent);

/* "@" in the SQL stands for the extension's schema. */
extern PGresult *server_query(Agent *agent, const char *sql,
							  const char *const *values, int count);
extern bool server_command(Agent *agent, const char *sql,
						   const char *const *values, int count);

/* Run a SELECT of any size, and pass on each row. */
typedef void (*RowFunction)(Agent *agent, const PGresult *rows, int row,
							void *arg);
extern bool server_scan(Agent *agent, const char *sql,
						const char *const *values, int count,
						RowFunction function, void *arg);

/* Until a notification, input on "wakeup", or the end of the time */
extern void server_wait(Agent *agent, int wakeup, int seconds);

/* root.c */
extern bool root_init(Agent *agent);

/*
 * Open the root for one batch, locked and with its marker checked.  Returns a
 * file descriptor to close, or -1.
 */
extern int root_open(Agent *agent, Marker *ours);

/*
 * If no agent on this machine is in a batch: update the marker, and revoke the
 * claims that dead ones have left.
 */
extern bool root_tidy(Agent *agent, bool *revoked);

/* batch.c */
extern bool batch_delete(Agent *agent, bool *found);
extern bool batch_preview(Agent *agent);

/* verify.c: also returns false if it has found a problem */
extern bool verify_root(Agent *agent);

/* progress.c */
extern void progress_show(const Agent *agent, const Totals *before);
extern void progress_clear(void);
extern void progress_summarize(const Agent *agent, const Totals *before);

#endif
