/*
 * references.c
 *		Which columns name the inventory's objects, and how.
 */
#include "common/portable.h"

#include "lib/stringinfo.h"

#include "bin/pg_reclaim/scan/progress.h"
#include "bin/pg_reclaim/scan/rows.h"
#include "bin/pg_reclaim/scan/references.h"

/* Of one value's mentions, only so many are asked how they could be tracked. */
#define NOTES_PER_VALUE 64

#define BYTES_PER_PROGRESS 65536

/* A column of one table or partition */
typedef struct ColumnPart
{
	SearchColumn column;
	ScannedColumn *whole;
} ColumnPart;

typedef struct TableProgress
{
	PGconn *connection;
	ColumnPart *parts; /* of the table that is being read */
	int nparts;

	/* Progress, in the tables' bytes */
	int64 total;
	int64 done;
	int64 table_bytes;
	int64 read_bytes;
} TableProgress;

typedef struct ValueMentions
{
	Naming *naming;
	bool is_folder;
	bool is_default;
	int count;
} ValueMentions;

static void
take_mention(const Mention *mention, void *arg)
{
	ValueMentions *value = arg;
	Naming *naming = value->naming;

	if (value->is_folder)
	{
		int n = usage_note(&naming->usage, mention, true);

		if (naming->usage.proposals[n]->form != FORM_PREFIX)
			return;
	}
	else if (!value->is_default && value->count < NOTES_PER_VALUE)
		(void) usage_note(&naming->usage, mention, false);
	value->count +=
		!mention->is_weak || mention->end - mention->start == mention->length;

	if (mention->is_weak && naming->weak == NULL)
		naming->weak = bits_create(naming->names->count);
	bit_set(mention->is_weak ? naming->weak : naming->names->is_named,
			mention->id);
}

/* Returns whether the value has a mention that is more than chance. */
static bool
read_value(Naming *naming, bool is_folder, const char *value, size_t length)
{
	ValueMentions mentions = {naming, is_folder};

	if (naming->names->count == 0)
		return false;
	usage_count_value(&naming->usage, naming->names->matcher, value, length);
	matcher_read(naming->names->matcher, value, length, take_mention,
				 &mentions);
	return mentions.count > 0;
}

/* A value that names an object is no prefix, but a document may have both. */
static void
take_value(int n, const char *value, size_t length, void *arg)
{
	TableProgress *table = arg;
	ScannedColumn *column = table->parts[n].whole;
	int64 before = table->read_bytes / BYTES_PER_PROGRESS;

	if (!read_value(&column->objects, false, value, length) ||
		strchr("{[", value[0]))
		(void) read_value(&column->folders, true, value, length);
	else
		column->folders.usage.sampled++;

	table->read_bytes += (int64) length + 1;
	if (table->read_bytes / BYTES_PER_PROGRESS != before)
		progress_show(column->column->root,
					  table->done + Min(table->read_bytes, table->table_bytes),
					  table->total);
}

static void
read_default(const ColumnPart *part)
{
	ValueMentions mentions = {&part->whole->objects, .is_default = true};
	const char *text = part->column.fallback;

	if (text)
		matcher_read(mentions.naming->names->matcher, text, strlen(text),
					 take_mention, &mentions);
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

		read_default(&table->parts[i]);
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

/* Find or add the column that this is a part of. */
static ScannedColumn *
whole_column(References *references, NameSet *known, Inventory *inventory,
			 const SearchColumn *part)
{
	char *name = psprintf("%s %s", part->root, part->expression);
	const Spelling *found = names_find(known, name);
	ScannedColumn *column =
		&references->columns[found ? (int) found->id : references->ncolumns];

	if (found == NULL)
	{
		const SearchColumn *copy = memcpy(pg_malloc(sizeof(SearchColumn)),
										  part, sizeof(SearchColumn));

		*column = (ScannedColumn){copy,
								  {{copy}, &inventory->objects},
								  {{copy}, &inventory->folders}};
		(void) names_add(known, name, references->ncolumns++, false);
	}
	pfree(name);
	return column;
}

/* Returns the parts that can be read, by table. */
static ColumnPart *
list_columns(References *references, PGconn *connection, Inventory *inventory,
			 int *count)
{
	const PGresult *rows =
		rows_query(connection,
				   search_columns_sql(inventory->has_uuids, false, NULL));
	ColumnPart *parts = pg_malloc(sizeof(ColumnPart) * PQntuples(rows));
	NameSet *known = pg_malloc0(sizeof(NameSet));

	references->columns = pg_malloc(sizeof(ScannedColumn) * PQntuples(rows));
	names_init(known, 0, SIZE_MAX);
	*count = 0;
	for (int row = 0; row < PQntuples(rows); row++)
	{
		ColumnPart *part = &parts[*count];
		char *fields[SEARCH_COLUMN_FIELDS];

		for (int i = 0; i < SEARCH_COLUMN_FIELDS; i++)
			fields[i] =
				PQgetisnull(rows, row, i) ? NULL : PQgetvalue(rows, row, i);
		part->column = search_column_from(fields);
		part->whole =
			whole_column(references, known, inventory, &part->column);
		if (part->column.problem)
			part->whole->problem = part->column.problem;
		else
			++*count;
	}
	return parts;
}

/* Weak mentions count only in a column whose values mostly name objects. */
static void
conclude(References *references, const ScannedColumn *column,
		 const Naming *naming)
{
	bool counts_weak = usage_names_objects(&naming->usage);

	for (uint32 i = 0;
		 counts_weak && naming->weak && i <= naming->names->count / 8; i++)
		naming->names->is_named[i] |= naming->weak[i];
	for (int i = 0; i < naming->usage.nproposals; i++)
	{
		const SourceProposal *proposal = naming->usage.proposals[i];

		if (!(proposal->is_strong || counts_weak) ||
			(naming == &column->folders && proposal->form != FORM_PREFIX))
			continue;
		references->sources =
			pg_realloc(references->sources,
					   sizeof(FoundSource) * (references->nsources + 1));
		references->sources[references->nsources++] =
			(FoundSource){column, proposal};
	}
}

References *
references_find(PGconn *connection, Inventory *inventory)
{
	References *references = pg_malloc0(sizeof(References));
	TableProgress table = {connection, .total = 1};
	int count;
	ColumnPart *parts =
		list_columns(references, connection, inventory, &count);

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
		references->ntables++;
	}

	references->is_complete = true;
	for (int i = 0; i < references->ncolumns; i++)
	{
		const ScannedColumn *column = &references->columns[i];

		conclude(references, column, &column->objects);
		conclude(references, column, &column->folders);
		references->is_complete &= column->problem == NULL;
	}
	return references;
}
