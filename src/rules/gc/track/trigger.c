/*
 * trigger.c
 *		The trigger on a tracked table.
 *
 * It fails a write for one reason only: the row names an object that is being
 * deleted, or has been.  If it cannot tell a row's keys, it voids the fences,
 * and only warns: the judge meets the error again, and records it.
 */
#include "postgres.h"

#include "access/tableam.h"
#include "commands/trigger.h"
#include "executor/executor.h"
#include "utils/datum.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "base/replication.h"
#include "base/schema.h"
#include "rules/gc/track/expression.h"
#include "rules/gc/track/fence.h"
#include "rules/gc/track/source.h"
#include "runtime/step.h"
#include "runtime/trigger_call.h"

PG_FUNCTION_INFO_V1(gc_watch);

/* A source, compiled for one of its tables */
typedef struct Compiled
{
	int32 source;
	int32 collection; /* 0: the trigger is left over, and has nothing to do */
	Expression expression; /* "planned" is NULL if it does not compile */
	WriterRules rules;
} Compiled;

typedef struct CachedTable
{
	Oid table;
	List *compiled;
} CachedTable;

static struct
{
	bool valid;
	Oid sources;
	MemoryContext memory;
	HTAB *tables;
} cache;

/* The trigger's state for one statement */
typedef struct Watch
{
	Compiled compiled;
	MemoryContext memory;

	/* From the first change of keys */
	const Dataset *collection;
	Writer *writer;
	bool has_voided;
	bool has_warned;

	/* For an expression that is not just a column */
	ExprState *program;
	ExprContext *context;
	TupleTableSlot *row;
	Datum value;
	bool isnull;
	const ErrorData *error; /* from the last row */
} Watch;

typedef struct Compilation
{
	const Source *source;
	Oid table;
	Oid owner;
	Expression *result;
} Compilation;

static void
table_changed(Datum arg, Oid table)
{
	if (cache.valid && (!OidIsValid(table) || table == cache.sources ||
						hash_search(cache.tables, &table, HASH_FIND, NULL)))
		cache.valid = false;
}

static void
function_changed(Datum arg, int cache_id, uint32 hash)
{
	cache.valid = false;
}

/* Empty the cache if it was invalidated. */
static void
refresh_cache(void)
{
	HASHCTL layout = {.keysize = sizeof(Oid),
					  .entrysize = sizeof(CachedTable)};

	if (cache.valid)
		return;
	if (cache.memory == NULL)
	{
		cache.memory =
			AllocSetContextCreate(CacheMemoryContext, "pg_reclaim sources",
								  ALLOCSET_DEFAULT_SIZES);
		CacheRegisterRelcacheCallback(table_changed, 0);
		CacheRegisterSyscacheCallback(PROCOID, function_changed, 0);
	}
	MemoryContextReset(cache.memory);
	layout.hcxt = cache.memory;
	cache.tables = hash_create("pg_reclaim tracked tables", 16, &layout,
							   HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	cache.sources = schema_relation("gc_source");
	cache.valid = true;
}

static Compiled
copy_of(const Compiled *compiled)
{
	Compiled copy = *compiled;

	copy.expression.tree = NULL;
	copy.expression.sql = NULL;
	copy.expression.planned = copyObject(compiled->expression.planned);
	copy.expression.attnums = list_copy(compiled->expression.attnums);
	return copy;
}

static void
try_to_compile(void *arg)
{
	Compilation *job = arg;

	job->result = source_expression(job->source, job->table, job->owner);
}

/*
 * Anyone can put this trigger on a table, with any argument.  So check that
 * the source covers this table.
 */
static Compiled
compile(int32 id, Oid table)
{
	Compiled compiled = {id};

	foreach_ptr(Source, source, sources_above(table))
	{
		const Dataset *collection =
			source->id == id ? dataset_get(source->collection) : NULL;
		Compilation job = {source, table};

		if (collection == NULL)
			continue;
		compiled.collection = collection->id;
		compiled.rules = writer_rules(source, table);
		job.owner = collection->owner;
		if (attempt_in_subtransaction(try_to_compile, &job) == NULL)
			compiled.expression = *job.result;
	}
	return compiled;
}

/* The table's entry is made first, so that a change meanwhile is noticed. */
static Compiled
compiled_source(int32 id, Oid table)
{
	CachedTable *cached;
	Compiled compiled;
	bool found;

	refresh_cache();
	cached = hash_search(cache.tables, &table, HASH_ENTER, &found);
	if (!found)
		cached->compiled = NIL;
	foreach_ptr(Compiled, each, cached->compiled)
		if (each->source == id)
			return copy_of(each);

	compiled = compile(id, table);
	cached = hash_search(cache.tables, &table, HASH_FIND, NULL);
	if (cached && (compiled.expression.planned || compiled.collection == 0))
	{
		MemoryContext caller = MemoryContextSwitchTo(cache.memory);
		Compiled *kept = palloc(sizeof(Compiled));

		*kept = copy_of(&compiled);
		cached->compiled = lappend(cached->compiled, kept);
		MemoryContextSwitchTo(caller);
	}
	return compiled;
}

static Watch *
watch_begin(const TriggerData *event, MemoryContext memory)
{
	MemoryContext caller = MemoryContextSwitchTo(memory);
	Watch *watch = palloc0(sizeof(Watch));

	watch->memory = memory;
	watch->compiled =
		compiled_source(pg_strtoint32(event->tg_trigger->tgargs[0]),
						RelationGetRelid(event->tg_relation));
	MemoryContextSwitchTo(caller);
	return watch;
}

/* Returns false if the collection is gone. */
static bool
start_writing(Watch *watch)
{
	if (watch->writer == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(watch->memory);

		watch->collection = dataset_get(watch->compiled.collection);
		if (watch->collection)
			watch->writer =
				writer_begin_on(watch->collection, watch->compiled.rules);
		MemoryContextSwitchTo(caller);
	}
	return watch->writer != NULL;
}

static void
evaluate(void *arg)
{
	Watch *watch = arg;

	if (watch->program == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(watch->memory);

		if (watch->context == NULL)
			watch->context = CreateStandaloneExprContext();
		watch->program =
			ExecInitExpr(watch->compiled.expression.planned, NULL);
		MemoryContextSwitchTo(caller);
	}
	ResetExprContext(watch->context);
	watch->context->ecxt_scantuple = watch->row;
	watch->value = ExecEvalExprSwitchContext(watch->program, watch->context,
											 &watch->isnull);
}

static void
evaluate_as_owner(void *watch)
{
	call_as(((Watch *) watch)->collection->owner, evaluate, watch);
}

/* Set the watch's value from the row, or return false. */
static bool
read_value(Watch *watch, TupleTableSlot *row)
{
	const Expression *expression = &watch->compiled.expression;

	if (expression->planned == NULL)
		return false;
	if (IsA(expression->planned, Var))
	{
		watch->value =
			slot_getattr(row, ((Var *) expression->planned)->varattno,
						 &watch->isnull);
		return true;
	}
	watch->row = row;
	if (expression->is_safe)
		evaluate(watch);
	else if ((watch->error =
				  attempt_in_subtransaction(evaluate_as_owner, watch)) != NULL)
	{
		/* The error may have left a function's state half made. */
		watch->program = NULL;
		return false;
	}
	return true;
}

static void
warn_of_failure(const Watch *watch)
{
	const Source *source = source_get(watch->compiled.source);

	if (source)
		ereport(WARNING, errcode(watch->error->sqlerrcode),
				errmsg("source %s fails on a row: %s", source_name(source),
					   watch->error->message),
				errdetail("Collection \"%s\" deletes nothing while the table has such a row.",
						  watch->collection->name));
}

/* Report the row's keys, or void the fences if they cannot be computed. */
static void
row_keys(Watch *watch, TupleTableSlot *row, KeyFunction report, void *arg)
{
	if (!read_value(watch, row))
	{
		if (!watch->has_voided)
			fences_void(watch->collection);
		watch->has_voided = true;
	}
	else if (!watch->isnull)
		value_keys(watch->compiled.expression.type, watch->value, report, arg);
}

/* The same for a row that stays, which is worth a warning */
static void
new_row_keys(Watch *watch, TupleTableSlot *row, KeyFunction report, void *arg)
{
	row_keys(watch, row, report, arg);
	if (watch->error && !watch->has_warned)
		warn_of_failure(watch);
	watch->has_warned |= watch->error != NULL;
}

/* Byte for byte, and without fetching what is toasted */
static bool
columns_are_unchanged(const Expression *expression, TupleTableSlot *before,
					  TupleTableSlot *after)
{
	foreach_int(attnum, expression->attnums)
	{
		Form_pg_attribute column =
			TupleDescAttr(before->tts_tupleDescriptor, attnum - 1);
		bool was_null;
		bool is_null;
		Datum was = slot_getattr(before, attnum, &was_null);
		Datum is = slot_getattr(after, attnum, &is_null);

		if (was_null != is_null ||
			(!is_null &&
			 !datumIsEqual(was, is, column->attbyval, column->attlen)))
			return false;
	}
	return expression->planned != NULL;
}

/* Gain the keys that only the new row has, and lose those of only the old. */
static void
note_update(Watch *watch, TupleTableSlot *before, TupleTableSlot *after)
{
	KeySet *had = keyset_create();
	KeySet *has = keyset_create();

	row_keys(watch, before, keyset_collect, had);
	new_row_keys(watch, after, keyset_collect, has);
	foreach_ptr(Key, key, has->keys)
		if (!keyset_find(had, key->text))
			writer_gain(key->text, watch->writer);
	foreach_ptr(Key, key, had->keys)
		if (!keyset_find(has, key->text))
			writer_lose(key->text, watch->writer);
}

/* TRUNCATE takes the rows that its transaction's snapshot cannot see too. */
static void
note_truncate(Watch *watch, Relation table)
{
	Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
	TupleTableSlot *row = table_slot_create(table, NULL);
	TableScanDesc scan = table_beginscan(table, snapshot, 0, NULL);
	MemoryContext memory =
		AllocSetContextCreate(CurrentMemoryContext, "pg_reclaim row",
							  ALLOCSET_DEFAULT_SIZES);

	while (table_scan_getnextslot(scan, ForwardScanDirection, row))
	{
		MemoryContext caller = MemoryContextSwitchTo(memory);

		wait_check_interrupts();
		row_keys(watch, row, writer_lose, watch->writer);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(memory);
	}
	table_endscan(scan);
	ExecDropSingleTupleTableSlot(row);
	UnregisterSnapshot(snapshot);
}

static void
note_event(Watch *watch, const TriggerData *event)
{
	TupleTableSlot *row = event->tg_trigslot;

	if (TRIGGER_FIRED_BY_UPDATE(event->tg_event) &&
		columns_are_unchanged(&watch->compiled.expression, row,
							  event->tg_newslot))
		return;
	if (!start_writing(watch))
		return;

	if (TRIGGER_FIRED_BY_INSERT(event->tg_event))
		new_row_keys(watch, row, writer_gain, watch->writer);
	else if (TRIGGER_FIRED_BY_UPDATE(event->tg_event))
		note_update(watch, row, event->tg_newslot);
	else if (TRIGGER_FIRED_BY_DELETE(event->tg_event))
		row_keys(watch, row, writer_lose, watch->writer);
	else
		note_truncate(watch, event->tg_relation);
}

/* Is this one of the three triggers that gc_track() creates? */
static bool
is_expected_event(const TriggerData *event)
{
	TriggerEvent how = event->tg_event;

	if (event->tg_trigger->tgnargs != 1)
		return false;
	if (TRIGGER_FIRED_BY_TRUNCATE(how))
		return TRIGGER_FIRED_BEFORE(how) &&
			   event->tg_relation->rd_rel->relkind == RELKIND_RELATION;
	return TRIGGER_FIRED_FOR_ROW(how) &&
		   (TRIGGER_FIRED_BY_DELETE(how) || TRIGGER_FIRED_AFTER(how));
}

static void
watch_row(FunctionCallInfo fcinfo)
{
	const TriggerData *event = (TriggerData *) fcinfo->context;
	Watch *watch;

	if (replication_applies_metadata())
		return;
	if (fcinfo->flinfo->fn_extra == NULL)
		fcinfo->flinfo->fn_extra = watch_begin(event, fcinfo->flinfo->fn_mcxt);
	watch = fcinfo->flinfo->fn_extra;
	if (watch->compiled.collection != 0)
		note_event(watch, event);
}

Datum
gc_watch(PG_FUNCTION_ARGS)
{
	const TriggerData *event = (TriggerData *) fcinfo->context;

	if (!CALLED_AS_TRIGGER(fcinfo) || !is_expected_event(event))
		ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("gc_watch() is only for the triggers of gc_track()"));
	trigger_call(watch_row, fcinfo);
	return PointerGetDatum(event->tg_trigtuple);
}
