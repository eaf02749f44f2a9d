/*
 * options.h
 *		pg_reclaim's command line.
 */
#ifndef RECLAIM_BIN_PG_RECLAIM_OPTIONS_H
#define RECLAIM_BIN_PG_RECLAIM_OPTIONS_H

/* Besides 0, and 1 for any other error.  The first is psql's. */
#define EXIT_NO_CONNECTION 2
#define EXIT_NEEDS_ATTENTION 3

typedef enum Command
{
	COMMAND_SCAN,
	COMMAND_KIT,
	COMMAND_SERVE,
	COMMAND_STATUS,
	COMMAND_EXPLAIN,
} Command;

/* A NAME=VALUE, in a list that keeps the order of the command line */
typedef struct Assignment
{
	const char *name;
	const char *value;
	struct Assignment *next;
} Assignment;

/* A text is NULL unless it was given. */
typedef struct Arguments
{
	Command command;
	const char *operand; /* the location, or the key */

	const char *dbname;
	const char *host;
	const char *port;
	const char *user;
	bool never_prompts;
	bool always_prompts;

	const char *folder;
	const char *bindir;
	const char *collection;
	const char *grace;
	const char *interval;
	const char *sweep;
	Assignment *store_options;
	Assignment *settings; /* of the collection */
	bool takes_over;

	bool json;
	bool lists;
	bool uninstalls;
} Arguments;

/* Exits on --help, --version and bad usage. */
extern Arguments arguments_parse(int argc, char **argv);

/* The last value given to this name, or NULL */
extern const char *assignment_value(const Assignment *list, const char *name);

#endif
