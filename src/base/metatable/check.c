/*
 * check.c
 *		Opening a table of ours that C code will read or write without SQL.
 *
 * Such code assumes the column numbers and types, and can maintain only
 * plain B-trees.  On any other table it would crash, or write nonsense.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_am.h"
#include "catalog/pg_index.h"
#include "catalog/pg_type.h"
#include "parser/parse_coerce.h"
#include "utils/builtins.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "base/metatable/check.h"
#include "base/schema.h"
#include "compat/foreach.h"

#define MAX_INDEXES 2
#define MAX_INDEX_COLUMNS 4

typedef struct ColumnDefinition
{
	const char *name;
	Oid type;
} ColumnDefinition;

typedef struct IndexDefinition
{
	const char *name;
	bool is_unique;
	int ncolumns;
	int columns[MAX_INDEX_COLUMNS];
} IndexDefinition;

typedef struct MetatableDefinition
{
	const char *name;
	int ncolumns;
	const ColumnDefinition *columns;
	IndexDefinition indexes[MAX_INDEXES];
} MetatableDefinition;

#define COLUMN_DEFINITION(number, name, type) {name, type},
#define COLUMNS(table) \
	table##_NCOLUMNS, (const ColumnDefinition[]) \
	{ \
		COLUMNS_OF_##table(COLUMN_DEFINITION) \
	}
#define ANY_INDEX(name, is_unique, ...) \
	{ \
		name, is_unique, lengthof(((int[]){__VA_ARGS__})), \
		{ \
			__VA_ARGS__ \
		} \
	}
#define INDEX(name, ...) ANY_INDEX(name, false, __VA_ARGS__)
#define UNIQUE_INDEX(name, ...) ANY_INDEX(name, true, __VA_ARGS__)

static const MetatableDefinition definitions[] = {
	{"object",
	 COLUMNS(OBJECT),
	 {UNIQUE_INDEX("object_pkey", OBJECT_ID),
	  UNIQUE_INDEX("object_by_key", OBJECT_STORE_ID, OBJECT_KEY)}},
	{"deletion",
	 COLUMNS(DELETION),
	 {INDEX("deletion_by_key", DELETION_STORE_ID, DELETION_KEY)}},
	{"total_change", COLUMNS(TOTAL_CHANGE)},
	{"partition",
	 COLUMNS(PARTITION),
	 {UNIQUE_INDEX("partition_pkey", PARTITION_ID)}},
	{"rewrite", COLUMNS(REWRITE), {UNIQUE_INDEX("rewrite_pkey", REWRITE_ID)}},
	{"rewrite_change", COLUMNS(REWRITE_CHANGE)},
	{"journal", COLUMNS(JOURNAL), {UNIQUE_INDEX("journal_pkey", JOURNAL_ID)}},
	{"journal_segment",
	 COLUMNS(JOURNAL_SEGMENT),
	 {UNIQUE_INDEX("journal_segment_pkey", JOURNAL_SEGMENT_ID)}},
	{"journal_negative",
	 COLUMNS(JOURNAL_NEGATIVE),
	 {UNIQUE_INDEX("journal_negative_pkey", JOURNAL_NEGATIVE_SEGMENT_ID,
				   JOURNAL_NEGATIVE_TARGET_ID)}},
	{"journal_bucket",
	 COLUMNS(JOURNAL_BUCKET),
	 {UNIQUE_INDEX("journal_bucket_pkey", JOURNAL_BUCKET_JOURNAL_ID,
				   JOURNAL_BUCKET_FIRST_ID)}},
	{"journal_single",
	 COLUMNS(JOURNAL_BUCKET),
	 {UNIQUE_INDEX("journal_single_pkey", JOURNAL_BUCKET_JOURNAL_ID,
				   JOURNAL_BUCKET_FIRST_ID)}},
	{"journal_tx_part",
	 COLUMNS(JOURNAL_TX_PART),
	 {UNIQUE_INDEX("journal_tx_part_pkey", JOURNAL_TX_PART_JOURNAL_ID,
				   JOURNAL_TX_PART_TX, JOURNAL_TX_PART_SEGMENT_ID,
				   JOURNAL_TX_PART_SERIAL)}},
	{"journal_spent", COLUMNS(JOURNAL_SPENT)},
	{"journal_chunk",
	 COLUMNS(JOURNAL_CHUNK),
	 {UNIQUE_INDEX("journal_chunk_pkey", JOURNAL_CHUNK_JOURNAL_ID,
				   JOURNAL_CHUNK_LAST_CODE)}},
	{"wal", COLUMNS(WAL), {UNIQUE_INDEX("wal_pkey", WAL_ID)}},
	{"wal_segment",
	 COLUMNS(WAL_SEGMENT),
	 {UNIQUE_INDEX("wal_segment_pkey", WAL_SEGMENT_ID)}},
	{"wal_region",
	 COLUMNS(WAL_REGION),
	 {UNIQUE_INDEX("wal_region_by_name", WAL_REGION_WAL_ID, WAL_REGION_NAME)}},
	{"wal_edit", COLUMNS(WAL_EDIT)},
	{"wal_family",
	 COLUMNS(WAL_FAMILY),
	 {UNIQUE_INDEX("wal_family_pkey", WAL_FAMILY_WAL_ID, WAL_FAMILY_REGION_ID,
				   WAL_FAMILY_FAMILY)}},
	{"ledger", COLUMNS(LEDGER), {UNIQUE_INDEX("ledger_pkey", LEDGER_ID)}},
	{"topic", COLUMNS(TOPIC), {UNIQUE_INDEX("topic_pkey", TOPIC_ID)}},
	{"topic_cursor",
	 COLUMNS(TOPIC_CURSOR),
	 {UNIQUE_INDEX("topic_cursor_pkey", TOPIC_CURSOR_TOPIC_ID,
				   TOPIC_CURSOR_NAME)}},
	{"topic_single",
	 COLUMNS(TOPIC_SINGLE),
	 {UNIQUE_INDEX("topic_single_pkey", TOPIC_SINGLE_TOPIC_ID,
				   TOPIC_SINGLE_CURSOR, TOPIC_SINGLE_LEDGER_ID,
				   TOPIC_SINGLE_ENTRY)}},
	{"topic_due",
	 COLUMNS(TOPIC_DUE),
	 {INDEX("topic_due_by_topic", TOPIC_DUE_TOPIC_ID, TOPIC_DUE_DUE_AT)}},
	{"outbox_fence",
	 COLUMNS(OUTBOX_FENCE),
	 {INDEX("outbox_fence_by_id", OUTBOX_FENCE_TOPIC_ID, OUTBOX_FENCE_ID)}},
	{"gc_queue",
	 COLUMNS(GC_QUEUE),
	 {INDEX("gc_queue_by_key", GC_QUEUE_COLLECTION_ID, GC_QUEUE_KEY)}},
	{"gc_fence",
	 COLUMNS(GC_FENCE),
	 {UNIQUE_INDEX("gc_fence_pkey", GC_FENCE_COLLECTION_ID, GC_FENCE_KEY)}},
};

/* The OID of each table that has passed, and has not changed since */
static Oid passed[lengthof(definitions)];

static void
forget_changed_table(Datum arg, Oid relation)
{
	for (int i = 0; i < lengthof(passed); i++)
		if (!OidIsValid(relation) || passed[i] == relation)
			passed[i] = InvalidOid;
}

static int
definition_number(const char *name)
{
	for (int i = 0; i < lengthof(definitions); i++)
		if (strcmp(definitions[i].name, name) == 0)
			return i;
	elog(ERROR, "table \"%s\" is not in columns.h", name);
}

/* This and the next functions return what is wrong, as a sentence, or NULL. */
static char *
column_problem(const MetatableDefinition *table, Form_pg_attribute column)
{
	const char *name = NameStr(column->attname);
	const ColumnDefinition *expected;

	if (column->attnum > table->ncolumns)
		return column->attisdropped ||
					   (!schema_is_current() && !column->attnotnull) ?
				   NULL :
				   psprintf("It has an extra column \"%s\".", name);

	expected = &table->columns[column->attnum - 1];
	if (strcmp(name, expected->name) != 0)
		return psprintf("Its column \"%s\" was dropped or renamed.",
						expected->name);
	if (!IsBinaryCoercible(column->atttypid, expected->type))
		return psprintf("Its column \"%s\" is of type %s, not %s.", name,
						format_type_be(column->atttypid),
						format_type_be(expected->type));
	return NULL;
}

static char *
columns_problem(const MetatableDefinition *table, TupleDesc columns)
{
	char *problem = NULL;

	for (int i = 0; problem == NULL && i < columns->natts; i++)
		problem = column_problem(table, TupleDescAttr(columns, i));
	if (problem == NULL && columns->natts < table->ncolumns &&
		schema_version() != SCHEMA_OLDER)
		problem = psprintf("It lacks the column \"%s\".",
						   table->columns[columns->natts].name);
	return problem;
}

static bool
is_plain_btree(HeapTuple index)
{
	Form_pg_index form = (Form_pg_index) GETSTRUCT(index);
	HeapTuple class = SearchSysCache1(RELOID, form->indexrelid);
	bool is_btree = class == NULL ||
					((Form_pg_class) GETSTRUCT(class))->relam == BTREE_AM_OID;

	if (class)
		ReleaseSysCache(class);
	return is_btree && form->indimmediate && !form->indisexclusion &&
		   heap_attisnull(index, Anum_pg_index_indexprs, NULL) &&
		   heap_attisnull(index, Anum_pg_index_indpred, NULL);
}

static bool
index_matches(const IndexDefinition *expected, HeapTuple index)
{
	Form_pg_index form = (Form_pg_index) GETSTRUCT(index);
	bool isnull;
	const int2vector *orders = (int2vector *) DatumGetPointer(
		SysCacheGetAttr(INDEXRELID, index, Anum_pg_index_indoption, &isnull));

	if (!form->indisvalid || form->indisunique != expected->is_unique ||
		form->indnkeyatts != expected->ncolumns)
		return false;
	for (int i = 0; i < expected->ncolumns; i++)
		if (form->indkey.values[i] != expected->columns[i] + 1 ||
			orders->values[i] != 0)
			return false;
	return true;
}

/* An index that is being dropped concurrently may be gone at any lookup. */
static char *
indexes_problem(const MetatableDefinition *table, const List *indexes)
{
	bool is_found[MAX_INDEXES] = {false};

	foreach_oid(oid, indexes)
	{
		const char *name = get_rel_name(oid);
		HeapTuple index = SearchSysCacheCopy1(INDEXRELID, oid);

		if (name == NULL || index == NULL)
			continue;
		if (!is_plain_btree(index))
			return psprintf("Its index \"%s\" is not a plain B-tree.", name);
		for (int i = 0; i < MAX_INDEXES && table->indexes[i].name; i++)
			is_found[i] |= strcmp(table->indexes[i].name, name) == 0 &&
						   index_matches(&table->indexes[i], index);
	}
	for (int i = 0; i < MAX_INDEXES && table->indexes[i].name; i++)
		if (!is_found[i])
			return psprintf("Its index \"%s\" is missing, invalid or changed.",
							table->indexes[i].name);
	return NULL;
}

static void
check_relation(int number, Relation relation)
{
	static bool is_watching = false;
	const MetatableDefinition *table = &definitions[number];
	const char *problem;

	if (!is_watching)
		CacheRegisterRelcacheCallback(forget_changed_table, 0);
	is_watching = true;

	/* Set first, so that a change that arrives while we look clears it. */
	passed[number] = RelationGetRelid(relation);
	PG_TRY();
	{
		problem = columns_problem(table, RelationGetDescr(relation));
		if (problem == NULL)
			problem = indexes_problem(table, RelationGetIndexList(relation));
		if (problem)
			ereport(ERROR, errcode(ERRCODE_INVALID_TABLE_DEFINITION),
					errmsg("table reclaim.%s is not as pg_reclaim %s defines it",
						   table->name, PG_RECLAIM_VERSION),
					errdetail_internal("%s", problem),
					errhint("Undo that change to the table."));
	}
	PG_CATCH();
	{
		passed[number] = InvalidOid;
		PG_RE_THROW();
	}
	PG_END_TRY();
}

Relation
metatable_open_checked(const char *name, LOCKMODE mode, int *ncolumns)
{
	int number = definition_number(name);
	Relation relation =
		table_open(OidIsValid(passed[number]) ? passed[number] :
												schema_relation(name),
				   mode);

	if (passed[number] != RelationGetRelid(relation))
		check_relation(number, relation);
	if (ncolumns)
		*ncolumns = definitions[number].ncolumns;
	return relation;
}

void
table_check(const char *name)
{
	if (!OidIsValid(passed[definition_number(name)]))
		table_close(metatable_open_checked(name, AccessShareLock, NULL),
					AccessShareLock);
}

void
metatable_check_all(void)
{
	for (int i = 0; i < lengthof(definitions); i++)
		table_check(definitions[i].name);
}

bool
metatable_check_needs_index(const char *name)
{
	for (int t = 0; t < lengthof(definitions); t++)
		for (int i = 0; i < MAX_INDEXES && definitions[t].indexes[i].name; i++)
			if (strcmp(definitions[t].indexes[i].name, name) == 0)
				return true;
	return false;
}
