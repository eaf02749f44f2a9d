/*
 * kvlog.c
 *		A key-value log in files, whose dead segments pg_reclaim deletes.
 *
 *		cc -o kvlog kvlog.c -I"$(pg_config --includedir)" -lpq
 *		kvlog CONNINFO JOURNAL FOLDER
 *
 * FOLDER is the root of the journal's store.  Commands come on the standard
 * input, one to a line: "put KEY VALUE", "delete KEY" and "list".  Each is
 * answered with "ok" once it is durable.  A segment holds the first two as
 * they were typed.
 *
 * Any trouble ends the program, and the next start recovers.  A real log would
 * also checksum its records, and report them in batches.
 */
#include <dirent.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <libpq-fe.h>

#define KEYS 100000
#define SEGMENT_RECORDS 16
#define NAME_BYTES 64

/* $1 is the journal, and the arguments follow as text. */
#define SQL(text, ...) \
	run(text, (const char *[]){journal, ##__VA_ARGS__, NULL})

typedef struct Record
{
	const char *op;
	long key;
	const char *value; /* with its newline; NULL for a delete */
} Record;

static PGconn *connection;
static const char *journal;
static char *values[KEYS];

/* The open segment */
static FILE *segment;
static char segment_name[NAME_BYTES];
static long segment_records;

static void
check(bool succeeded, const char *what)
{
	if (succeeded)
		return;
	perror(what);
	exit(1);
}

static PGresult *
checked(PGresult *result)
{
	if (PQresultStatus(result) != PGRES_TUPLES_OK &&
		PQresultStatus(result) != PGRES_COMMAND_OK)
	{
		fputs(PQerrorMessage(connection), stderr);
		exit(1);
	}
	return result;
}

static PGresult *
run(const char *sql, const char *const *arguments)
{
	int count = 0;

	while (arguments[count])
		count++;
	return checked(
		PQexecParams(connection, sql, count, NULL, arguments, NULL, NULL, 0));
}

static void
sync_file(FILE *file)
{
	check(fflush(file) == 0 && fsync(fileno(file)) == 0, "sync");
}

/* Its name is durable when this returns. */
static FILE *
open_to_append(const char *name)
{
	FILE *file = fopen(name, "a+");
	int folder = open(".", O_RDONLY);

	check(file && folder >= 0 && fsync(folder) == 0, name);
	close(folder);
	return file;
}

static bool
parse(const char *line, Record *record)
{
	bool is_put = strncmp(line, "put ", 4) == 0;
	const char *number = strchr(line, ' ');
	char *rest;

	if (!is_put && strncmp(line, "delete ", 7) != 0)
		return false;
	record->op = is_put ? "put" : "delete";
	record->key = strtol(number, &rest, 10);
	record->value = is_put ? rest + 1 : NULL;
	return rest > number && record->key >= 0 && record->key < KEYS &&
		   *rest == (is_put ? ' ' : '\n') && strchr(rest, '\n');
}

static void
apply(const Record *record)
{
	free(values[record->key]);
	values[record->key] = record->value ? strdup(record->value) : NULL;
	check(values[record->key] || !record->value, "strdup");
}

/* With its position, reporting a record again is harmless. */
static void
report(const Record *record, size_t bytes)
{
	char numbers[3][24];

	sprintf(numbers[0], "%ld", record->key);
	sprintf(numbers[1], "%zu", bytes);
	sprintf(numbers[2], "%ld", segment_records++);
	PQclear(SQL("SELECT journal_append($1, $2, ARRAY[$3], ARRAY[$4::bigint],"
				" ARRAY[$5::int], first_position => $6)",
				segment_name, record->op, numbers[0], numbers[1], numbers[2]));
}

/* Naming the segment first means that no record is ever in an unknown file. */
static void
start_next_segment(void)
{
	sprintf(segment_name, "%010ld.log", atol(segment_name) + 1);
	PQclear(SQL("SELECT journal_append($1, $2, '{}', '{}')", segment_name));
	check(segment == NULL || fclose(segment) == 0, "close");
	segment = open_to_append(segment_name);
	segment_records = 0;
}

/* Returns the length of the whole records.  A crash may have torn the last. */
static off_t
replay(FILE *file, bool is_open)
{
	char *line = NULL;
	size_t room = 0;
	ssize_t length;
	off_t whole = 0;
	Record record;

	rewind(file);
	while ((length = getline(&line, &room, file)) > 0 &&
		   line[length - 1] == '\n')
	{
		check(parse(line, &record), "a record is damaged");
		apply(&record);
		if (is_open)
			report(&record, length);
		whole += length;
	}
	check(!ferror(file), "read");
	free(line);
	return whole;
}

/* A crash between writing an output and reporting it leaves one behind. */
static void
remove_unreported_outputs(void)
{
	DIR *folder = opendir(".");
	const struct dirent *entry;

	check(folder != NULL, "opendir");
	while ((entry = readdir(folder)) != NULL)
	{
		PGresult *known;

		if (strncmp(entry->d_name, "out-", 4) != 0)
			continue;
		known =
			SQL("SELECT FROM reclaim.journal_segments WHERE journal = $1 AND segment = $2",
				entry->d_name);
		if (PQntuples(known) == 0)
			unlink(entry->d_name);
		PQclear(known);
	}
	closedir(folder);
}

static void
recover(void)
{
	PGresult *live;

	/* This also waits for the last statement of a writer that was killed. */
	PQclear(SQL("SELECT pg_advisory_lock(hashtext('kvlog ' || $1))"));

	/* While our snapshot is open, no file that it calls live is deleted. */
	PQclear(
		checked(PQexec(connection, "BEGIN ISOLATION LEVEL REPEATABLE READ")));
	live = SQL("SELECT segment, sealed FROM reclaim.journal_segments"
			   " WHERE journal = $1 AND state = 'live' ORDER BY place");
	for (int i = 0; i < PQntuples(live); i++)
	{
		const char *name = PQgetvalue(live, i, 0);

		if (*PQgetvalue(live, i, 1) == 't')
		{
			FILE *file = fopen(name, "r");

			check(file != NULL, name);
			replay(file, false);
			fclose(file);
			continue;
		}

		/* Its last records may be neither synced nor reported. */
		snprintf(segment_name, NAME_BYTES, "%s", name);
		segment = open_to_append(name);
		sync_file(segment);
		check(ftruncate(fileno(segment), replay(segment, true)) == 0, name);
	}
	PQclear(live);
	PQclear(checked(PQexec(connection, "COMMIT")));

	remove_unreported_outputs();
	if (segment == NULL)
		start_next_segment();
}

/*
 * Every record here is a put, and nothing is written meanwhile, so the values
 * in memory are the records to keep.  Other logs copy them from the inputs.
 */
static void
compact_if_due(void)
{
	PGresult *plan = SQL(
		"WITH plan AS (SELECT * FROM journal_compaction_plan($1))"
		" SELECT array_agg(segment), 'out-' || gen_random_uuid(), max(as_of),"
		"  (SELECT string_agg(id::text, ' ') FROM plan, unnest(record_ids) id)"
		" FROM plan HAVING count(*) > 0");

	if (PQntuples(plan) > 0)
	{
		FILE *output = open_to_append(PQgetvalue(plan, 0, 1));
		char *rest;

		for (const char *key = strtok_r(PQgetvalue(plan, 0, 3), " ", &rest);
			 key; key = strtok_r(NULL, " ", &rest))
			check(fprintf(output, "put %s %s", key, values[atol(key)]) > 0,
				  "write");
		sync_file(output);
		fclose(output);
		PQclear(SQL("SELECT journal_compacted($1, $2, $3, $4)",
					PQgetvalue(plan, 0, 0), PQgetvalue(plan, 0, 1),
					PQgetvalue(plan, 0, 2)));
	}
	PQclear(plan);
}

/* Write, sync, and only then report: a report lets older files go. */
static void
append(const char *line, const Record *record)
{
	if (segment_records >= SEGMENT_RECORDS)
	{
		start_next_segment();
		compact_if_due();
	}
	check(fputs(line, segment) >= 0, "write");
	sync_file(segment);
	report(record, strlen(line));
	apply(record);
}

static const char *
obey(const char *line)
{
	Record record;

	if (strcmp(line, "list\n") == 0)
	{
		for (long key = 0; key < KEYS; key++)
			if (values[key])
				printf("%ld %s", key, values[key]);
	}
	else if (!parse(line, &record))
		return "error: unknown command, or a key out of range";
	else if (record.value || values[record.key])
		append(line, &record);
	return "ok";
}

int
main(int argc, char **argv)
{
	char *line = NULL;
	size_t room = 0;

	if (argc != 4)
	{
		fprintf(stderr, "usage: %s CONNINFO JOURNAL FOLDER\n", argv[0]);
		return 2;
	}
	journal = argv[2];
	check(chdir(argv[3]) == 0, argv[3]);
	connection = PQconnectdb(argv[1]);
	if (PQstatus(connection) != CONNECTION_OK)
		checked(NULL);
	recover();

	while (getline(&line, &room, stdin) > 0)
	{
		puts(obey(line));
		fflush(stdout);
	}
	free(line);
	PQfinish(connection);
	return 0;
}
