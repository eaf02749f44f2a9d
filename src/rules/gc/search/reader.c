/*
 * reader.c
 *		Reading the columns that can carry keys, here or on a node.
 */
#include "postgres.h"

#include "storage/lmgr.h"
#include "utils/jsonb.h"
#include "utils/memutils.h"

#include "base/server_settings.h"
#include "compat/lock_waiters.h"
#include "rules/gc/search/reader.h"
#include "rules/gc/search/wanted.h"

#define ROWS_PER_PAUSE 16

/* The text of a larger jsonb value may be more than PostgreSQL can allocate. */
#define MAX_PRINTED_JSONB (64 * 1024)

/*
 * Sent before each statement on a node.  Values come as they are stored, or
 * else in UTF-8, so that no conversion can fail on them.
 */
#define NODE_SETTINGS \
	"SET LOCAL search_path = pg_catalog, pg_temp; SET LOCAL row_security = off;" \
	" SET LOCAL lock_timeout = '25ms'; SET LOCAL jit = off;" \
	" SET LOCAL max_parallel_workers_per_gather = 0;"
#define NODE_ENCODING \
	"SELECT WHERE set_config('client_encoding', CASE WHEN getdatabaseencoding()" \
	" IN ('SQL_ASCII', pg_client_encoding()) THEN getdatabaseencoding()" \
	" ELSE 'UTF8' END, true) IS NULL;"

#define SNAPSHOT_XMIN "pg_snapshot_xmin(pg_current_snapshot())::xid::text"

/* A query whose columns are all text */
typedef struct TextQuery
{
	TableReader *reader;
	const char *sql;
	int ncolumns;
	List *rows; /* of char *[] */
} TextQuery;

typedef struct TableRead
{
	TableReader *reader;
	const SearchTable *table;
	const char *sql; /* gives the columns c0, c1 and so on */
	ValueFunction report;
	void *arg;
	MemoryContext row_memory;
	int64 nrows;
} TableRead;

static void
run_on_node(const TableReader *reader, const char *sql,
			RemoteRowFunction on_row, void *arg)
{
	List *nodes = list_make1(reader->node);

	reader->node->remote.sql = psprintf(NODE_SETTINGS "%s", sql);
	reader->node->remote.nparams = 0;
	remotes_run(nodes, reclaim_io_timeout_ms, on_row, arg);
	nodes_check(nodes);
}

static void
take_node_row(Remote *remote, char **columns, void *arg)
{
	TextQuery *query = arg;
	char **fields = palloc(sizeof(char *) * query->ncolumns);

	for (int i = 0; i < query->ncolumns; i++)
		fields[i] = columns[i] ? pstrdup(columns[i]) : NULL;
	query->rows = lappend(query->rows, fields);
}

static void
run_text_query(void *arg)
{
	TextQuery *query = arg;

	foreach_row(row, query_as(query->reader->role, query->sql))
	{
		char **fields = palloc(sizeof(char *) * query->ncolumns);

		for (int i = 0; i < query->ncolumns; i++)
			fields[i] = row_text(row, i);
		query->rows = lappend(query->rows, fields);
	}
}

static List *
text_rows(TableReader *reader, const char *sql, int ncolumns)
{
	TextQuery query = {reader, sql, ncolumns};

	if (reader->node)
		run_on_node(reader, sql, take_node_row, &query);
	else
		run_briefly(reader->in_steps, run_text_query, &query);
	return query.rows;
}

/* A node of an earlier release has no view reclaim.ignored. */
List *
reader_columns(TableReader *reader)
{
	char **facts =
		linitial(text_rows(reader,
						   "SELECT " SNAPSHOT_XMIN
						   ", to_regclass('reclaim.ignored')::text,"
						   " to_regproc('reclaim.gc_kit_version')::text",
						   3));
	const char *ignored =
		facts[1] && reader->collection ?
			psprintf("SELECT tbl, col FROM reclaim.ignored WHERE collection = %s",
					 sql_literal(reader->collection)) :
			NULL;
	List *columns = NIL;

	strlcpy(reader->xmin, facts[0], sizeof(reader->xmin));
	reader->is_kit = facts[2] != NULL;
	foreach_ptr(void, fields,
				text_rows(reader,
						  search_columns_sql(reader->with_uuids,
											 reader->with_integers, ignored),
						  SEARCH_COLUMN_FIELDS))
	{
		SearchColumn *column = palloc(sizeof(SearchColumn));

		*column = search_column_from(fields);
		columns = lappend(columns, column);
	}
	return columns;
}

List *
tables_of_columns(const List *columns)
{
	List *tables = NIL;
	SearchTable *table = NULL;

	foreach_ptr(SearchColumn, column, columns)
	{
		if (column->problem)
			continue;
		if (table == NULL || table->oid != column->table)
		{
			table = palloc(sizeof(SearchTable));
			*table = (SearchTable){column->table, NULL, NIL, column->pages};
			tables = lappend(tables, table);
		}
		if (column->from)
			table->from = column->from;
		table->columns = lappend(table->columns, column);
	}
	return tables;
}

void
reader_pause(void *arg)
{
	const TableReader *reader = arg;
	int waiter = reader->yields && !reader->node ? lock_waiter() : 0;

	wait_check_interrupts();
	if (waiter != 0)
		ereport(ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE),
				errmsg("the search for mentions gave way to backend %d",
					   waiter));
}

/* Runs after the rows are read, while the table is still locked. */
static char *
state_sql(const SearchTable *table)
{
	bool is_one = strncmp(table->from, "ONLY ", 5) == 0;

	return psprintf("SELECT 'state', " SNAPSHOT_XMIN ","
					" (max(pg_relation_size(oid)) / current_setting('block_size')::int)::text,"
					" CASE WHEN to_regclass(%s) = %u::oid"
					"  THEN sum(relfilenode::bigint) || '/' || max(relnatts) END"
					" FROM pg_class WHERE oid IN (%s)",
					sql_literal(table->from + (is_one ? 5 : 0)), table->oid,
					psprintf(is_one ?
								 "%u" :
								 "SELECT relid FROM pg_partition_tree(%u)",
							 table->oid));
}

static void
take_state(TableReader *reader, char *const *fields)
{
	strlcpy(reader->xmin, fields[1], sizeof(reader->xmin));
	reader->pages = fields[2] ? strtoll(fields[2], NULL, 10) : 0;
	strlcpy(reader->version, fields[3] ? fields[3] : "",
			sizeof(reader->version));
}

static void
take_node_value(Remote *remote, char **columns, void *arg)
{
	const TableRead *read = arg;
	int column = atoi(columns[0]);

	if (strcmp(columns[0], "state") == 0)
		take_state(read->reader, columns);
	else if (column >= 0 && column < list_length(read->table->columns))
		read->report(column, columns[1], strlen(columns[1]), read->arg);
}

/* A row for each value: a reply may have only so many columns. */
static void
read_on_node(TableRead *read)
{
	StringInfoData values;

	initStringInfo(&values);
	for (int i = 0; i < list_length(read->table->columns); i++)
		appendStringInfo(&values, "%s(%d, c%d COLLATE \"C\")", i ? ", " : "",
						 i, i);
	run_on_node(read->reader,
				psprintf(NODE_ENCODING
						 " SELECT v.* FROM (%s OFFSET 0) t, LATERAL (VALUES %s) v (n, value)"
						 " WHERE value IS NOT NULL; %s",
						 read->sql, values.data, state_sql(read->table)),
				take_node_value, read);
}

/* Report a document's text, or each of a large one's names and scalars. */
static void
report_jsonb(const TableRead *read, int column, Jsonb *document)
{
	JsonbIterator *iterator;
	JsonbIteratorToken token;
	JsonbValue value;

	if (VARSIZE(document) <= MAX_PRINTED_JSONB)
	{
		StringInfoData text;

		initStringInfo(&text);
		JsonbToCString(&text, &document->root, (int) VARSIZE(document));
		read->report(column, text.data, text.len, read->arg);
		return;
	}
	iterator = JsonbIteratorInit(&document->root);
	while ((token = JsonbIteratorNext(&iterator, &value, false)) != WJB_DONE)
	{
		char *digits;

		if (token != WJB_KEY && token != WJB_VALUE && token != WJB_ELEM)
			continue;
		if (value.type == jbvString)
			read->report(column, value.val.string.val, value.val.string.len,
						 read->arg);
		if (value.type != jbvNumeric)
			continue;
		digits = numeric_normalize(value.val.numeric);
		read->report(column, digits, strlen(digits), read->arg);
		pfree(digits);
	}
}

static bool
is_read_as_jsonb(const SearchColumn *column)
{
	return column->kind == COLUMN_JSONB && !column->is_array;
}

static bool
take_row(const Row *row, void *arg)
{
	TableRead *read = arg;
	TableReader *reader = read->reader;
	MemoryContext caller = MemoryContextSwitchTo(read->row_memory);

	foreach_ptr(SearchColumn, column, read->table->columns)
	{
		int n = foreach_current_index(column);
		const text *value;

		if (row_is_null(row, n))
			continue;
		if (is_read_as_jsonb(column))
		{
			report_jsonb(read, n, DatumGetJsonbP(row->values[n]));
			continue;
		}
		value = DatumGetTextPP(row->values[n]);
		read->report(n, VARDATA_ANY(value), VARSIZE_ANY_EXHDR(value),
					 read->arg);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextReset(read->row_memory);

	if (++read->nrows % ROWS_PER_PAUSE != 0)
		return true;
	reader_pause(reader);
	reader->was_stopped =
		reader->stops_at != 0 && GetCurrentTimestamp() > reader->stops_at;
	return !reader->was_stopped;
}

static void
read_here(void *arg)
{
	TableRead *read = arg;
	TextQuery state = {read->reader, state_sql(read->table), 4};

	/* Before the snapshot: a table that is rewritten after it looks empty. */
	LockRelationOid(read->table->oid, AccessShareLock);
	read->row_memory =
		AllocSetContextCreate(CurrentMemoryContext, "pg_reclaim row",
							  ALLOCSET_DEFAULT_SIZES);
	query_each(&(QueryMode){.role = read->reader->role}, read->sql,
			   QUERY_ARGS(), take_row, read);
	run_text_query(&state);
	take_state(read->reader, linitial(state.rows));
}

void
reader_read(TableReader *reader, const SearchTable *table, const char *clauses,
			ValueFunction report, void *arg)
{
	TableRead read = {reader, table, NULL, report, arg};
	StringInfoData sql;

	initStringInfo(&sql);
	foreach_ptr(SearchColumn, column, table->columns)
		appendStringInfo(&sql, "%s (%s)%s AS c%d", sql.len ? "," : "SELECT",
						 column->expression,
						 is_read_as_jsonb(column) && !reader->node ? "" :
																	 "::text",
						 foreach_current_index(column));
	appendStringInfo(&sql, " FROM %s %s", table->from, clauses);
	read.sql = sql.data;
	reader->was_stopped = false;
	if (reader->node)
		read_on_node(&read);
	else
		run_briefly(reader->in_steps, read_here, &read);
}
