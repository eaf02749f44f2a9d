/*
 * rows.c
 *		Reading a database without changing it.
 */
#include "postgres_fe.h"

#include "common/logging.h"
#include "port/pg_bswap.h"

#include "bin/pg_reclaim/scan/rows.h"

/* Bytes of no known encoding come as they are: checking them could fail. */
#define BEGIN_READING \
	"BEGIN ISOLATION LEVEL READ COMMITTED, READ ONLY;" \
	" SET LOCAL search_path = pg_catalog, pg_temp; SET LOCAL row_security = off;" \
	" SET LOCAL statement_timeout = 0; SET LOCAL lock_timeout = '10s'; SET LOCAL jit = off;" \
	" SET LOCAL max_parallel_workers_per_gather = 0;" \
	" SELECT set_config('client_encoding', 'SQL_ASCII', true) WHERE getdatabaseencoding() = 'SQL_ASCII';"

/* COPY's binary format starts with a signature, flags, and a length of 0. */
#define COPY_HEADER_BYTES 19

static void
end_reading(PGconn *connection)
{
	PQclear(run_sql(connection, "ROLLBACK"));
}

PGresult *
rows_query(PGconn *connection, const char *sql)
{
	PGresult *result;

	PQclear(PQexec(connection, BEGIN_READING));
	result = run_sql(connection, sql);
	end_reading(connection);
	return result;
}

/* Take the next so many bytes of a message. */
static char *
take(char **next, const char *end, size_t length)
{
	if (length > (size_t) (end - *next))
		pg_fatal("the server sent a malformed row");
	*next += length;
	return *next - length;
}

/* A row is a count of fields, each with its length.  libpq adds a zero byte. */
static void
read_row(char *next, const char *end, ColumnValueFunction report, void *arg)
{
	uint16 count;

	memcpy(&count, take(&next, end, sizeof(count)), sizeof(count));
	for (int column = 0; column < (int16) pg_ntoh16(count); column++)
	{
		uint32 length;
		const char *value;
		char following;

		memcpy(&length, take(&next, end, sizeof(length)), sizeof(length));
		if ((int32) (length = pg_ntoh32(length)) < 0)
			continue;
		value = take(&next, end, length);
		following = *next;
		*next = '\0';
		report(column, value, length, arg);
		*next = following;
	}
}

/* The server sends a message for each row, the first with the header. */
static void
read_copy(PGconn *connection, ColumnValueFunction report, void *arg)
{
	size_t header = COPY_HEADER_BYTES;
	char *message;
	int length;

	while ((length = PQgetCopyData(connection, &message, false)) > 0)
	{
		char *next = message;

		(void) take(&next, message + length, header);
		read_row(next, message + length, report, arg);
		PQfreemem(message);
		header = 0;
	}
}

/*
 * The first statement locks the table.  One that is rewritten between the
 * snapshot and the lock would look empty.
 */
char *
rows_stream(PGconn *connection, const char *select, ColumnValueFunction report,
			void *arg)
{
	char *sql = psprintf(BEGIN_READING
						 " %s LIMIT 0; COPY (%s) TO STDOUT (FORMAT binary)",
						 select, select);
	PGresult *result = PQexec(connection, sql);
	const char *message;
	char *problem = NULL;

	if (PQresultStatus(result) == PGRES_COPY_OUT)
	{
		PQclear(result);
		read_copy(connection, report, arg);
		result = PQgetResult(connection);
	}
	message = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
	if (PQresultStatus(result) != PGRES_COMMAND_OK)
		problem = pg_strdup(message ? message : PQerrorMessage(connection));
	PQclear(result);
	pg_free(sql);
	end_reading(connection_require(connection));
	return problem;
}
