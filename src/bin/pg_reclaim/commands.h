/*
 * commands.h
 *		pg_reclaim's commands.  Each returns its exit status, or exits.
 */
#ifndef RECLAIM_BIN_PG_RECLAIM_COMMANDS_H
#define RECLAIM_BIN_PG_RECLAIM_COMMANDS_H

#include "bin/pg_reclaim/options.h"

extern int command_scan(const Arguments *arguments);
extern int command_kit(const Arguments *arguments);
extern int command_serve(const Arguments *arguments, const char *argv0);
extern int command_status(const Arguments *arguments);
extern int command_explain(const Arguments *arguments);

#endif
