/*
 * references.c
 *		Reading a whole database for the names of a location's objects.
 */
#include "common/portable.h"

#include "lib/stringinfo.h"

#include "bin/pg_reclaim/scan/progress.h"
#include "bin/pg_reclaim/scan/references.h"
#include "bin/pg_reclaim/scan/rows.h"

#define BYTES_PER_PROGRESS 65536

/* A column of one table or partition */
typedef struct ColumnPart
{
	SearchColumn column;
	DiscoveredColumn *whole;
} ColumnPart;

typedef struct TableProgress
{
	PGconn *connection;
	ColumnPart *parts; /* of the table that is being read */
	int nparts;

	/* In the tables' bytes */
	int64 total;
	int64 done;
	int64 table_bytes;
	int64 read_bytes;
} TableProgress;

static void
take_value(int n, const char *value, size_t length, void *arg)
{
	TableProgress *table = arg;
	int64 before = table->read_bytes / BYTES_PER_PROGRESS;

	discovery_read(table->parts[n].whole, value, length);
	table->read_bytes += (int64) length + 1;
	if (table->read_bytes / BYTES_PER_PROGRESS != before)
		progress_show(table->parts[n].column.root,
					  table->done + Min(table->read_bytes, table->table_bytes),
					  table->total);
}

static void
read_table(TableProgress *table)
{
	const char *from = NULL;
	const char *problem;
	StringInfoData sql;

	initStringInfo(&sql);
	for (int i = 0; i < table->nparts; i++)
	{
		const SearchColumn *column = &table->parts[i].column;

		from = column->from ? column->from : from;
		appendStringInfo(&sql, "%s (%s)::text", i ? "," : "SELECT",
						 column->expression);
	}
	if (from == NULL)
		return;
	appendStringInfo(&sql, " FROM %s", from);

	table->table_bytes = table->parts[0].column.pages * BLCKSZ;
	table->read_bytes = 0;
	progress_show(table->parts[0].column.root, table->done, table->total);
	problem = rows_stream(table->connection, sql.data, take_value, table);
	for (int i = 0; problem && i < table->nparts; i++)
		table->parts[i].whole->problem = problem;
	table->done += table->table_bytes;
	pfree(sql.data);
}

/* Returns the parts that can be read, by table. */
static ColumnPart *
list_columns(Discovery *discovery, PGconn *connection, int *count)
{
	const PGresult *rows =
		rows_query(connection, search_columns_sql(discovery->index->has_uuids,
												  false, NULL));
	ColumnPart *parts = pg_malloc(sizeof(ColumnPart) * PQntuples(rows));

	*count = 0;
	for (int row = 0; row < PQntuples(rows); row++)
	{
		ColumnPart *part = &parts[*count];
		char *fields[SEARCH_COLUMN_FIELDS];

		for (int i = 0; i < SEARCH_COLUMN_FIELDS; i++)
			fields[i] =
				PQgetisnull(rows, row, i) ? NULL : PQgetvalue(rows, row, i);
		part->column = search_column_from(fields);
		part->whole = discovery_add_column(discovery, &part->column);
		*count += part->column.problem == NULL;
	}
	return parts;
}

Discovery *
references_find(PGconn *connection, StoreIndex *index, int *ntables)
{
	Discovery *discovery = discovery_begin(index);
	TableProgress table = {connection, .total = 1};
	int count;
	ColumnPart *parts = list_columns(discovery, connection, &count);

	for (int i = 0; i < count; i++)
		if (i == 0 || parts[i].column.table != parts[i - 1].column.table)
			table.total += parts[i].column.pages * BLCKSZ;
	for (int first = 0; first < count; first += table.nparts)
	{
		table.parts = &parts[first];
		table.nparts = 1;
		while (first + table.nparts < count &&
			   table.parts[table.nparts].column.table ==
				   table.parts[0].column.table)
			table.nparts++;
		read_table(&table);
		++*ntables;
	}
	discovery_conclude(discovery);
	store_index_name_contents(index);
	return discovery;
}
