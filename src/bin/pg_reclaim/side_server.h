/*
 * side_server.h
 *		The private PostgreSQL server of "pg_reclaim serve".
 *
 * Its folder has the data directory, the socket, and the settings that we
 * write.  Only the folder's owner can enter it, and that is all the
 * authentication there is.
 */
#ifndef RECLAIM_BIN_PG_RECLAIM_SIDE_SERVER_H
#define RECLAIM_BIN_PG_RECLAIM_SIDE_SERVER_H

#include "bin/pg_reclaim/connection.h"

typedef struct SideServer
{
	char *folder; /* absolute */
	char *data;
	char *bindir;
	bool exists;
} SideServer;

/* Check the folder and find the programs.  Changes nothing. */
extern SideServer *side_server_locate(const Arguments *arguments,
									  const char *argv0);

/*
 * Make the server if need be, and start it with its worker off.  It is stopped
 * when we exit, however that comes about.
 */
extern PGconn *side_server_start(const SideServer *server);

/* Start the worker, and return an exit status once the server has stopped. */
extern int side_server_run(const SideServer *server, int naptime_ms);

/* Connect to the one that runs in this folder, or exit. */
extern PGconn *side_server_connect(const char *folder);

#endif
