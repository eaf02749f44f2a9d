/*
 * table_scan.c
 *		Reading a source's keys from one table, by an index if there is one.
 *
 * An index only narrows the rows down.  Whether a value is a wanted key is
 * decided byte for byte, by the code that the trigger uses.
 *
 * This does without SQL.  The planner would lock every index of every
 * partition, and a query cannot give way to DDL between two rows, nor say on
 * which row it failed.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/gin.h"
#include "access/sysattr.h"
#include "access/table.h"
#include "access/tableam.h"
#include "catalog/pg_am.h"
#include "catalog/pg_operator.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_coerce.h"
#include "storage/bufmgr.h"
#include "utils/array.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "compat/index_age.h"
#include "compat/shims.h"
#include "compat/tid_bitmap.h"
#include "rules/gc/track/table_scan.h"

/* GIN takes quadratic time to set up a search for many keys. */
#define KEYS_PER_BITMAP 200

/* After so many rows with no new key, search again without the keys found. */
#define ROWS_PER_BITMAP 100

/* Reading a block's keys costs about so many searches of a page for one key. */
#define SEARCHES_PER_BLOCK 200

typedef struct TableReading
{
	const TableScan *scan;
	const Expression *expression;
	Relation index;		/* NULL: none serves */
	BlockNumber blocks; /* the snapshot sees no row in a later one */
	ExprState *program;
	ExprContext *context;
	TupleTableSlot *row;
	bool is_evaluating;
	KeySet *found; /* of the wanted keys */
} TableReading;

static Node *
without_relabeling(void *expression)
{
	Node *node = expression;

	while (IsA(node, RelabelType))
		node = (Node *) ((RelabelType *) node)->arg;
	return node;
}

/* The strategy by which this index finds values of the type, or 0 */
static int
search_strategy(Relation index, KeyType type)
{
	Oid method = index->rd_rel->relam;

	if (type.element == JSONBOID)
		return 0;
	if (type.is_array)
		return method != GIN_AM_OID ?
				   0 :
				   get_op_opfamily_strategy(OID_ARRAY_OVERLAP_OP,
											index->rd_opfamily[0]);
	if (!IsBinaryCoercible(type.element, index->rd_opcintype[0]))
		return 0;
	return method == BTREE_AM_OID ? BTEqualStrategyNumber :
		   method == HASH_AM_OID  ? HTEqualStrategyNumber :
									0;
}

/* Can this index find the rows in which the expression gives a certain key? */
static bool
index_serves(Relation index, const Expression *expression)
{
	Node *value = without_relabeling(expression->planned);
	AttrNumber column = index->rd_index->indkey.values[0];
	NullTest *not_null = makeNode(NullTest);

	not_null->arg = (Expr *) value;
	not_null->nulltesttype = IS_NOT_NULL;
	if (!index->rd_index->indisvalid ||
		search_strategy(index, expression->type) == 0 ||
		!predicate_implied_by(RelationGetIndexPredicate(index),
							  list_make1(not_null), false))
		return false;
	if (column != 0)
		return IsA(value, Var) && ((Var *) value)->varattno == column;
	return equal(value, without_relabeling(
							linitial(RelationGetIndexExpressions(index))));
}

/* Returns it open and locked, or NULL. */
static Relation
open_serving_index(Relation table, const Expression *expression)
{
	foreach_oid(oid, RelationGetIndexList(table))
	{
		Relation index = index_open(oid, AccessShareLock);

		if (index_serves(index, expression))
			return index;
		index_close(index, AccessShareLock);
	}
	return NULL;
}

bool
table_is_indexed(Relation table, const Expression *expression)
{
	Relation index = open_serving_index(table, expression);

	if (index)
		index_close(index, AccessShareLock);
	return index != NULL;
}

static void
report_if_wanted(const char *key, void *arg)
{
	TableReading *reading = arg;
	const TableScan *scan = reading->scan;

	if (scan->wanted && !keyset_find(scan->wanted, key))
		return;
	if (scan->wanted && keyset_add(reading->found, key)->count++ > 0 &&
		!scan->every_row)
		return;
	scan->report(key, scan->arg);
}

static void
read_row(TableReading *reading)
{
	MemoryContext caller;
	Datum value;
	bool isnull;

	reading->scan->pause(reading->scan->arg);
	ResetExprContext(reading->context);
	caller = MemoryContextSwitchTo(reading->context->ecxt_per_tuple_memory);
	reading->is_evaluating = true;
	value = ExecEvalExpr(reading->program, reading->context, &isnull);
	reading->is_evaluating = false;
	if (!isnull)
		value_keys(reading->expression->type, value, report_if_wanted,
				   reading);
	MemoryContextSwitchTo(caller);
}

static bool
is_done_with(const TableReading *reading, const Key *key)
{
	return !reading->scan->every_row && keyset_find(reading->found, key->text);
}

static bool
has_found_all(const TableReading *reading)
{
	const TableScan *scan = reading->scan;

	return scan->wanted && !scan->every_row &&
		   list_length(reading->found->keys) ==
			   list_length(scan->wanted->keys);
}

static void
read_all_rows(TableReading *reading)
{
	const TableScan *scan = reading->scan;
	TableScanDesc rows = table_beginscan(scan->table, scan->snapshot, 0, NULL);

	while (!has_found_all(reading) &&
		   table_scan_getnextslot(rows, ForwardScanDirection, reading->row))
		read_row(reading);
	table_endscan(rows);
}

/* The key, which type_can_give(), as a value of the type */
static Datum
key_value(Oid type, const Key *key)
{
	Oid input;
	Oid parameter;

	if (type == TEXTOID || type == VARCHAROID)
		return CStringGetTextDatum(key->text);
	getTypeInputInfo(type, &input, &parameter);
	return OidInputFunctionCall(input, key->text, parameter, -1);
}

static void
init_scan_key(ScanKey key, const TableReading *reading)
{
	Relation index = reading->index;
	Oid type = index->rd_opcintype[0];
	int strategy = search_strategy(index, reading->expression->type);

	ScanKeyEntryInitialize(key, 0, 1, strategy, type,
						   index->rd_indcollation[0],
						   get_opcode(
							   get_opfamily_member(index->rd_opfamily[0], type,
												   type, strategy)),
						   0);
}

/* Search a B-tree or a hash index for each key. */
static void
probe_each(TableReading *reading, const List *keys)
{
	const TableScan *scan = reading->scan;
	IndexScanDesc rows = index_beginscan(scan->table, reading->index,
										 scan->snapshot, NULL, 1, 0);
	ScanKeyData equal;

	init_scan_key(&equal, reading);
	foreach_ptr(Key, key, keys)
	{
		scan->pause(scan->arg);
		equal.sk_argument = key_value(reading->expression->type.element, key);
		index_rescan(rows, &equal, 1, NULL, 0);
		while (!is_done_with(reading, key) &&
			   index_getnext_slot(rows, ForwardScanDirection, reading->row))
			read_row(reading);
	}
	index_endscan(rows);
}

/* Add the rows that have one of these Keys, from a GIN index. */
static void
fill_bitmap(const TableReading *reading, TIDBitmap *bitmap, const List *keys)
{
	Oid type = reading->expression->type.element;
	IndexScanDesc rows =
		index_beginscan_bitmap(reading->index, reading->scan->snapshot, NULL,
							   1);
	ArrayBuildState *array = initArrayResult(type, CurrentMemoryContext, true);
	ScanKeyData overlaps;

	reading->scan->pause(reading->scan->arg);
	foreach_ptr(Key, key, keys)
		accumArrayResult(array, key_value(type, key), false, type,
						 CurrentMemoryContext);
	init_scan_key(&overlaps, reading);
	overlaps.sk_argument = makeArrayResult(array, CurrentMemoryContext);
	index_rescan(rows, &overlaps, 1, NULL, 0);
	(void) index_getbitmap(rows, bitmap);
	index_endscan(rows);
}

/*
 * Read the bitmap's rows, and free it.  Returns false if it stopped early,
 * because rows keep repeating keys that it has found: a logo may be in all.
 */
static bool
read_bitmap(TableReading *reading, TIDBitmap *bitmap)
{
	const TableScan *scan = reading->scan;
	TBMPrivateIterator *pages = tbm_begin_private_iterate(bitmap);
	IndexFetchTableData *fetch = table_index_fetch_begin(scan->table);
	int had = list_length(reading->found->keys);
	int repeats = 0;
	BitmapPage page;

	while (repeats < ROWS_PER_BITMAP && bitmap_next_page(pages, &page))
		for (int i = 0; i < page.count; i++)
		{
			int before = list_length(reading->found->keys);
			ItemPointerData place;
			bool call_again = false;

			ItemPointerSet(&place, page.block, page.offsets[i]);
			if (page.block >= reading->blocks ||
				!table_index_fetch_tuple(fetch, &place, scan->snapshot,
										 reading->row, &call_again, NULL))
				continue;
			read_row(reading);
			repeats += !scan->every_row && before > had &&
					   before == list_length(reading->found->keys);
		}
	table_index_fetch_end(fetch);
	tbm_end_private_iterate(pages);
	tbm_free(bitmap);
	return repeats < ROWS_PER_BITMAP;
}

/* Put those of keys[from..to) that are still wanted into a bitmap of rows. */
static TIDBitmap *
bitmap_of(const TableReading *reading, const List *keys, int from, int to)
{
	TIDBitmap *bitmap = tbm_create(work_mem * 1024L, NULL);
	List *some = NIL;

	for (int i = from; i < to; i++)
	{
		if (!is_done_with(reading, list_nth(keys, i)))
			some = lappend(some, list_nth(keys, i));
		if (some && (list_length(some) == KEYS_PER_BITMAP || i == to - 1))
		{
			fill_bitmap(reading, bitmap, some);
			some = NIL;
		}
	}
	return bitmap;
}

/* To count references, one bitmap has all the keys, so no row is read twice. */
static void
probe_arrays(TableReading *reading, const List *keys)
{
	int count = list_length(keys);
	int size = reading->scan->every_row ? count : KEYS_PER_BITMAP;

	for (int from = 0; from < count;)
		if (read_bitmap(reading, bitmap_of(reading, keys, from,
										   Min(from + size, count))))
			from += size;
}

static void
read_rows(void *arg)
{
	TableReading *reading = arg;
	const KeySet *wanted = reading->scan->wanted;
	List *keys = NIL;

	foreach_ptr(Key, key, wanted ? wanted->keys : NIL)
		if (type_can_give(reading->expression->type, key->text))
			keys = lappend(keys, key);
	if (wanted && keys == NIL)
		return;

	reading->program = ExecInitExpr(reading->expression->planned, NULL);
	if (reading->index == NULL)
		read_all_rows(reading);
	else if (reading->expression->type.is_array)
		probe_arrays(reading, keys);
	else
		probe_each(reading, keys);
}

/* The table's primary key if that is one column of a simple type, or 0 */
static AttrNumber
id_column(Relation table)
{
	Bitmapset *columns =
		RelationGetIndexAttrBitmap(table, INDEX_ATTR_BITMAP_PRIMARY_KEY);
	int member;

	if (!bms_get_singleton_member(columns, &member))
		return 0;
	return (AttrNumber) (member + FirstLowInvalidHeapAttributeNumber);
}

static void
append_id(const char *id, void *label)
{
	appendStringInfo(label, "%s, ", id);
}

/*
 * read_rows() as the owner, with the row's place in any error that the
 * expression raises.  After the error, no catalog may be read.
 */
static void
read_rows_as_owner(TableReading *reading)
{
	const TableScan *scan = reading->scan;
	MemoryContext memory = CurrentMemoryContext;
	Oid table = RelationGetRelid(scan->table);
	const char *source = source_name(scan->source);
	const char *part = table == scan->source->table ?
						   "" :
						   psprintf(" of %s", table_name(table));
	AttrNumber id = id_column(scan->table);
	KeyType id_type = id ? key_type_of(get_atttype(table, id)) : (KeyType){0};
	const char *id_name = id ? get_attname(table, id, false) : NULL;

	PG_TRY();
	{
		call_as(scan->owner, read_rows, reading);
	}
	PG_CATCH();
	{
		ErrorData *error;
		StringInfoData row;
		bool isnull;

		if (!reading->is_evaluating || geterrcode() == ERRCODE_QUERY_CANCELED)
			PG_RE_THROW();
		MemoryContextSwitchTo(memory);
		error = CopyErrorData();
		FlushErrorState();
		initStringInfo(&row);
		if (OidIsValid(id_type.element) && !type_gives_many(id_type))
		{
			appendStringInfo(&row, "%s = ", id_name);
			value_keys(id_type, slot_getattr(reading->row, id, &isnull),
					   append_id, &row);
		}
		error->message =
			psprintf("source %s fails on the row%s with %sctid = '(%u,%u)': %s",
					 source, part, row.data,
					 ItemPointerGetBlockNumber(&reading->row->tts_tid),
					 ItemPointerGetOffsetNumber(&reading->row->tts_tid),
					 error->message);
		error->hint = pstrdup("Correct the row, or the expression.");
		ReThrowError(error);
	}
	PG_END_TRY();
}

static double
toast_blocks(Relation table)
{
	Relation toast;
	BlockNumber blocks;

	if (!OidIsValid(table->rd_rel->reltoastrelid))
		return 0;
	toast = table_open(table->rd_rel->reltoastrelid, AccessShareLock);
	blocks = RelationGetNumberOfBlocks(toast);
	table_close(toast, AccessShareLock);
	return blocks;
}

/* GIN searches every page of its pending list for every key. */
static bool
index_is_slower(const TableReading *reading)
{
	const TableScan *scan = reading->scan;
	GinStatsData gin;

	if (reading->index->rd_rel->relam != GIN_AM_OID)
		return false;
	ginGetStats(reading->index, &gin);
	return (double) list_length(scan->wanted->keys) * gin.nPendingPages >
		   SEARCHES_PER_BLOCK * (reading->blocks + toast_blocks(scan->table));
}

bool
table_scan_keys(const TableScan *scan)
{
	TableReading reading = {scan,
							.blocks = RelationGetNumberOfBlocks(scan->table)};

	if (reading.blocks == 0)
		return true;
	reading.expression =
		source_expression(scan->source, RelationGetRelid(scan->table),
						  scan->owner);
	if (scan->wanted)
		reading.index = open_serving_index(scan->table, reading.expression);
	if (reading.index && (index_is_too_new(reading.index, scan->snapshot) ||
						  index_is_slower(&reading)))
	{
		index_close(reading.index, AccessShareLock);
		reading.index = NULL;
	}
	reading.found = keyset_create();
	reading.row = table_slot_create(scan->table, NULL);
	reading.context = CreateStandaloneExprContext();
	reading.context->ecxt_scantuple = reading.row;

	if (reading.expression->is_safe)
		read_rows(&reading);
	else
		read_rows_as_owner(&reading);

	FreeExprContext(reading.context, true);
	ExecDropSingleTupleTableSlot(reading.row);
	if (reading.index)
		index_close(reading.index, AccessShareLock);
	return reading.index != NULL;
}
