/*
 * remote.h
 *		Running statements on foreign servers, all at once and interruptibly.
 *
 * A connection ends with the transaction, or with a round of a pass, so that
 * none stands in the way of DROP DATABASE on the other side.
 */
#ifndef RECLAIM_RULES_GC_CLUSTER_REMOTE_H
#define RECLAIM_RULES_GC_CLUSTER_REMOTE_H

#include "nodes/pg_list.h"

typedef struct Remote
{
	char *server;
	Oid user;
	const char **keywords;
	const char **values;
	bool needs_password;

	/* The next statement.  Several may be sent if there are no parameters. */
	const char *sql;
	int nparams;
	const char **params;

	/* Once it has failed, nothing more is sent. */
	char *error;
	int sqlerrcode;
} Remote;

/* Each column is text or NULL, and is valid until the function returns. */
typedef void (*RemoteRowFunction)(Remote *remote, char **columns, void *arg);

/* Fill a Remote in from its server and user.  Raises an error if unusable. */
extern void remote_init(void *remote);

/* One that is silent for "timeout_ms" fails.  Needs no transaction. */
extern void remotes_run(const List *remotes, int timeout_ms,
						RemoteRowFunction on_row, void *arg);

/* Until this memory is freed, connections outlive transactions. */
extern void remotes_keep_for(MemoryContext memory);
extern void remotes_hang_up(void);

#endif
