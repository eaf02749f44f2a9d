/*
 * query.c
 *		The query layer: the one home of SPI, user switching and search_path.
 */
#include "postgres.h"

#include "access/xact.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/datum.h"
#include "utils/guc.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "base/query.h"
#include "base/ref_types.h"
#include "base/schema.h"

#define MAX_ARGS 24
#define SCAN_BATCH 1000

void (*query_check_plan)(List *plan_sources);

/* What to go back to.  After an error, the abort does it for us. */
typedef struct Caller
{
	Oid user;
	int security_context;
	int guc_level;
	MemoryContext memory;
} Caller;

typedef struct Statement
{
	SPIPlanPtr plan;
	Datum values[MAX_ARGS];
	char nulls[MAX_ARGS];
} Statement;

typedef struct KeptPlan
{
	const char *sql; /* the literal's address is the hash key */
	SPIPlanPtr plan;
} KeptPlan;

typedef struct RowReceiver
{
	DestReceiver receiver;
	bool (*function)(const Row *row, void *arg);
	void *arg;
} RowReceiver;

struct QueryScan
{
	QueryMode mode;
	Portal portal;
	MemoryContext batch_memory;
	Rows *batch;
	int next;
};

static void
set_locally(const char *name, const char *value)
{
	set_config_option(name, value, PGC_SUSET, PGC_S_SESSION, GUC_ACTION_SAVE,
					  true, 0, false);
}

static Caller
enter(const QueryMode *mode)
{
	Oid role = OidIsValid(mode->role) ? mode->role : schema_owner();
	Caller caller = {.memory = CurrentMemoryContext};

	if (!SearchSysCacheExists1(AUTHOID, ObjectIdGetDatum(role)))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				role == NOT_RESTORED ?
					errmsg(
						"the owner role did not exist when the dump was restored") :
					errmsg("the owner, role with OID %u, was dropped", role),
				errhint("Name a new \"owner\" with reclaim_alter()."));

	GetUserIdAndSecContext(&caller.user, &caller.security_context);
	SetUserIdAndSecContext(role, caller.security_context |
									 SECURITY_LOCAL_USERID_CHANGE |
									 SECURITY_RESTRICTED_OPERATION);
	caller.guc_level = NewGUCNestLevel();
	set_locally("search_path", "pg_catalog, pg_temp");
	set_locally("jit", "off");
	set_locally("max_parallel_workers_per_gather", "0");

	if (OidIsValid(mode->role))
		set_locally("row_security", "off");
	else if (!mode->bulk)
	{
		set_locally("plan_cache_mode", "force_generic_plan");
		set_locally("enable_seqscan", "off");
		set_locally("enable_bitmapscan", "off");
		set_locally("enable_hashjoin", "off");
		set_locally("enable_mergejoin", "off");
		set_locally("enable_material", "off");

		/* These would size their hash tables by estimate.c's guesses. */
		set_locally("enable_hashagg", "off");
		set_locally("enable_memoize", "off");
	}
	return caller;
}

static void
leave(const Caller *caller)
{
	AtEOXact_GUC(false, caller->guc_level);
	SetUserIdAndSecContext(caller->user, caller->security_context);
	MemoryContextSwitchTo(caller->memory);
}

static KeptPlan *
kept_plan(const char *sql)
{
	static HTAB *plans = NULL;
	KeptPlan *kept;
	bool found;

	if (plans == NULL)
	{
		HASHCTL layout = {.keysize = sizeof(const char *),
						  .entrysize = sizeof(KeptPlan)};

		plans = hash_create("pg_reclaim plans", 64, &layout,
							HASH_ELEM | HASH_BLOBS);
	}
	kept = hash_search(plans, &sql, HASH_ENTER, &found);
	if (!found)
		kept->plan = NULL;
	return kept;
}

static void
prepare(Statement *statement, const QueryMode *mode, const char *sql,
		const QueryArg *args)
{
	KeptPlan *kept = mode->keep_plan ? kept_plan(sql) : NULL;
	Oid types[MAX_ARGS] = {0};
	int count;

	for (count = 0; OidIsValid(args[count].type); count++)
	{
		if (count == MAX_ARGS)
			elog(ERROR, "too many arguments for \"%s\"", sql);
		types[count] = args[count].type;
		statement->values[count] = args[count].value;
		statement->nulls[count] = args[count].isnull ? 'n' : ' ';
	}

	if (kept && kept->plan)
	{
		statement->plan = kept->plan;
		return;
	}
	statement->plan = SPI_prepare(sql, count, types);
	if (statement->plan == NULL)
		elog(ERROR, "could not prepare \"%s\": %s", sql,
			 SPI_result_code_string(SPI_result));
	if (kept)
	{
		SPI_keepplan(statement->plan);
		kept->plan = statement->plan;
	}
}

/* Copy SPI's last result, detoasted, into the given context. */
static Rows *
take_result(MemoryContext memory)
{
	MemoryContext spi_memory = MemoryContextSwitchTo(memory);
	Rows *result = palloc0(sizeof(Rows));
	const SPITupleTable *table = SPI_tuptable;

	result->processed = SPI_processed;
	result->nrows = table ? (int) table->numvals : 0;
	result->rows = palloc(sizeof(Row) * result->nrows);

	for (int i = 0; table && i < result->nrows; i++)
	{
		int ncolumns = table->tupdesc->natts;
		Row *row = &result->rows[i];

		row->values = palloc((sizeof(Datum) + sizeof(bool)) * ncolumns);
		row->nulls = (bool *) (row->values + ncolumns);
		heap_deform_tuple(table->vals[i], table->tupdesc, row->values,
						  row->nulls);
		for (int c = 0; c < ncolumns; c++)
		{
			Form_pg_attribute column = TupleDescAttr(table->tupdesc, c);
			Datum value = row->values[c];

			if (row->nulls[c] || column->attbyval)
				continue;
			row->values[c] =
				column->attlen == -1 ?
					PointerGetDatum(PG_DETOAST_DATUM_COPY(value)) :
					datumCopy(value, false, column->attlen);
		}
	}
	MemoryContextSwitchTo(spi_memory);
	return result;
}

Rows *
query_run(const QueryMode *mode, const char *sql, const QueryArg *args)
{
	Caller caller = enter(mode);
	Statement statement;
	Rows *result;
	int status;

	SPI_connect();
	prepare(&statement, mode, sql, args);
	query_check_plan(SPI_plan_get_plan_sources(statement.plan));
	status =
		SPI_execute_snapshot(statement.plan, statement.values, statement.nulls,
							 mode->snapshot ? mode->snapshot :
											  GetLatestSnapshot(),
							 InvalidSnapshot, false, true, 0);
	if (status < 0)
		elog(ERROR, "could not run \"%s\": %s", sql,
			 SPI_result_code_string(status));
	result = take_result(caller.memory);
	SPI_finish();
	leave(&caller);
	return result;
}

const Row *
result_first(const Rows *result)
{
	return result->nrows > 0 ? &result->rows[0] : NULL;
}

/* The first column, of type int, as a list */
List *
result_ints(const Rows *result)
{
	List *ints = NIL;

	foreach_row(row, result)
		ints = lappend_int(ints, row_int(row, 0));
	return ints;
}

QueryScan *
query_scan_open(const QueryMode *mode, const char *sql, const QueryArg *args)
{
	QueryScan *scan = palloc0(sizeof(QueryScan));
	Caller caller = enter(mode);
	Statement statement;

	scan->mode = *mode;
	scan->batch_memory =
		AllocSetContextCreate(caller.memory, "pg_reclaim scan",
							  ALLOCSET_DEFAULT_SIZES);
	SPI_connect();
	prepare(&statement, mode, sql, args);
	PushCopiedSnapshot(mode->snapshot ? mode->snapshot : GetLatestSnapshot());
	scan->portal = SPI_cursor_open(NULL, statement.plan, statement.values,
								   statement.nulls, true);
	/* Users' code must not close it or move it between our fetches. */
	PinPortal(scan->portal);
	scan->portal->visible = false;
	PopActiveSnapshot();
	SPI_finish();
	leave(&caller);
	return scan;
}

const Row *
query_scan_next(QueryScan *scan)
{
	if (scan->batch == NULL || scan->next == SCAN_BATCH)
	{
		Caller caller = enter(&scan->mode);

		MemoryContextReset(scan->batch_memory);
		SPI_connect();
		SPI_cursor_fetch(scan->portal, true, SCAN_BATCH);
		scan->batch = take_result(scan->batch_memory);
		scan->next = 0;
		SPI_finish();
		leave(&caller);
	}
	if (scan->next == scan->batch->nrows)
		return NULL;
	return &scan->batch->rows[scan->next++];
}

void
query_scan_close(QueryScan *scan)
{
	UnpinPortal(scan->portal);
	SPI_cursor_close(scan->portal);
	MemoryContextDelete(scan->batch_memory);
	pfree(scan);
}

static bool
receive_row(TupleTableSlot *slot, DestReceiver *self)
{
	const RowReceiver *rows = (RowReceiver *) self;

	slot_getallattrs(slot);
	return rows->function(&(Row){slot->tts_values, slot->tts_isnull},
						  rows->arg);
}

void
query_each(const QueryMode *mode, const char *sql, const QueryArg *args,
		   bool (*function)(const Row *row, void *arg), void *arg)
{
	Caller caller = enter(mode);
	RowReceiver rows = {*None_Receiver, function, arg};
	SPIExecuteOptions options = {.read_only = true, .dest = &rows.receiver};
	Statement statement;
	int status;

	rows.receiver.receiveSlot = receive_row;
	SPI_connect();
	prepare(&statement, mode, sql, args);
	options.params = makeParamList(SPI_getargcount(statement.plan));
	for (int i = 0; i < options.params->numParams; i++)
		options.params->params[i] =
			(ParamExternData){args[i].value, args[i].isnull, PARAM_FLAG_CONST,
							  args[i].type};
	PushCopiedSnapshot(mode->snapshot ? mode->snapshot : GetLatestSnapshot());
	status = SPI_execute_plan_extended(statement.plan, &options);
	if (status < 0)
		elog(ERROR, "could not run \"%s\": %s", sql,
			 SPI_result_code_string(status));
	PopActiveSnapshot();
	SPI_finish();
	leave(&caller);
}

void
call_as(Oid owner, void (*function)(void *), void *arg)
{
	Caller caller = enter(&(QueryMode){.role = owner});

	function(arg);
	leave(&caller);
}

/* From here on, the current memory context outlives commits. */
void
query_enter_procedure(void)
{
	SPI_connect_ext(SPI_OPT_NONATOMIC);
}

void
query_commit(void)
{
	SPI_commit();
}

void
query_leave_procedure(void)
{
	SPI_finish();
}

QueryArg
q_bigints(const int64 *values, int count)
{
	Datum *datums = palloc(sizeof(Datum) * count);
	ArrayType *array;

	for (int i = 0; i < count; i++)
		datums[i] = Int64GetDatum(values[i]);
	array = construct_array(datums, count, INT8OID, sizeof(int64),
							FLOAT8PASSBYVAL, TYPALIGN_DOUBLE);
	pfree(datums);
	return q_datum(INT8ARRAYOID, PointerGetDatum(array));
}

/* A null pointer is a NULL element. */
QueryArg
q_texts(char *const *values, int count)
{
	Datum *datums = palloc(sizeof(Datum) * count);
	bool *nulls = palloc(sizeof(bool) * count);
	int lower_bound = 1;

	for (int i = 0; i < count; i++)
	{
		nulls[i] = values[i] == NULL;
		datums[i] = nulls[i] ? 0 : CStringGetTextDatum(values[i]);
	}
	return q_datum(TEXTARRAYOID,
				   PointerGetDatum(construct_md_array(datums, nulls, 1, &count,
													  &lower_bound, TEXTOID,
													  -1, false,
													  TYPALIGN_INT)));
}

int64 *
row_bigints(const Row *row, int column, int *count)
{
	ArrayType *array;

	*count = 0;
	if (row_is_null(row, column))
		return NULL;
	array = DatumGetArrayTypeP(row->values[column]);
	*count = ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array));
	return (int64 *) ARR_DATA_PTR(array);
}
