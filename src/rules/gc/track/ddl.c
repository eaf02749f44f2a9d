/*
 * ddl.c
 *		The event trigger: renames, drops, and rows that arrive unseen.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_inherits.h"
#include "commands/event_trigger.h"
#include "storage/lmgr.h"
#include "utils/memutils.h"

#include "base/schema.h"
#include "compat/generated_columns.h"
#include "partition/rewrite/rewrite.h"
#include "rules/gc/track/ddl.h"
#include "rules/gc/track/fence.h"
#include "rules/gc/track/lookup.h"
#include "runtime/step.h"
#include "runtime/trigger_call.h"

PG_FUNCTION_INFO_V1(gc_watch_ddl);

/* A source, parsed before a rename so that it can be written out after it */
typedef struct ParsedSource
{
	const Source *source;
	Expression *expression;
} ParsedSource;

typedef struct Arrival
{
	const Dataset *collection;
	Oid table;
	int level;
} Arrival;

/* From the start of a rename to its end */
static List *parsed_sources;

static void
report_deleting_key(const char *key, void *arg)
{
	const Arrival *arrival = arg;

	ereport(arrival->level, errcode(ERRCODE_FOREIGN_KEY_VIOLATION),
			errmsg("table %s refers to object \"%s\" of collection \"%s\"",
				   table_name(arrival->table), key, arrival->collection->name),
			errdetail("The object is being deleted."));
}

/* Void the fences first, so that no more keys are marked while we look. */
void
rows_arrived(const Dataset *collection, const Source *source, Oid table,
			 int level)
{
	const KeySet *deleting;

	fences_void(collection);
	deleting = keys_being_deleted(collection);
	if (deleting->keys != NIL)
		table_find_keys(collection, source, table, deleting,
						report_deleting_key,
						&(Arrival){collection, table, level});
}

/* Could it rename something that an expression names? */
static bool
is_rename(const Node *statement)
{
	if (IsA(statement, RenameStmt))
	{
		const RenameStmt *rename = (const RenameStmt *) statement;

		return rename->relation == NULL ||
			   rename->renameType == OBJECT_COLUMN ||
			   rename->renameType == OBJECT_ATTRIBUTE;
	}
	return IsA(statement, AlterEnumStmt) ||
		   (IsA(statement, AlterObjectSchemaStmt) &&
			((const AlterObjectSchemaStmt *) statement)->relation == NULL);
}

/* Releases the table at once: two renames would deadlock on that lock. */
static void
parse_source(void *arg)
{
	ParsedSource *parsed = arg;
	const Source *source = parsed->source;
	const Dataset *collection = dataset_get(source->collection);

	LockRelationOid(source->table, AccessShareLock);
	source = source_get(source->id);
	if (collection && source && !source->dropped)
		parsed->expression = expression_load(source->table, source->expression,
											 collection->owner);
	UnlockRelationOid(parsed->source->table, AccessShareLock);
}

/* Parse the sources while their text still has the right names. */
static void
before_rename(const Node *statement)
{
	MemoryContext caller = MemoryContextSwitchTo(CurTransactionContext);
	const RenameStmt *rename = (const RenameStmt *) statement;
	bool is_column =
		IsA(statement, RenameStmt) && rename->renameType == OBJECT_COLUMN;
	Oid table = is_column ? RangeVarGetRelid(rename->relation, NoLock, true) :
							InvalidOid;
	const List *tables =
		table ? find_all_inheritors(table, NoLock, NULL) : NIL;

	foreach_ptr(Source, source,
				sources_from_rows(
					query("SELECT" SOURCE_COLUMNS
						  "FROM reclaim.gc_source s WHERE dropped IS NULL"
						  " AND ($1 OR expression <> quote_ident(columns[1]))",
						  q_bool(is_column))))
	{
		ParsedSource *parsed;

		if (is_column && !list_member_oid(tables, source->table))
			continue;
		parsed = palloc0(sizeof(ParsedSource));
		parsed->source = source;
		if (!attempt_in_subtransaction(parse_source, parsed) &&
			parsed->expression)
			parsed_sources = lappend(parsed_sources, parsed);
	}
	MemoryContextSwitchTo(caller);
}

/* Write the parsed sources out again, with the new names. */
static void
after_rename(void)
{
	const List *sources = parsed_sources;

	parsed_sources = NIL;
	foreach_ptr(ParsedSource, parsed, sources)
	{
		Oid table = parsed->source->table;

		if (query("UPDATE reclaim.gc_source SET expression = $2, columns = $3"
				  " WHERE id = $1 AND expression <> $2",
				  q_int(parsed->source->id),
				  q_text(expression_text(parsed->expression, table)),
				  expression_columns(parsed->expression, table))
				->processed > 0)
			sources_invalidate();
	}
}

/* Mark the sources whose table or column was dropped. */
static void
after_drop(void)
{
	if (query(
			"UPDATE reclaim.gc_source s SET dropped_at = now(),"
			"  dropped = d.object_identity, tbl = CASE WHEN d.objsubid > 0 THEN tbl END"
			" FROM pg_event_trigger_dropped_objects() d"
			" WHERE d.classid = 'pg_class'::regclass AND s.tbl = d.objid::regclass"
			"  AND (d.objsubid = 0 OR d.address_names[3] = ANY (s.columns))")
			->processed > 0)
		sources_invalidate();
}

/* Rows that came in with a table, or that a rewrite changed */
static void
note_arrival(Oid table, bool is_new_table)
{
	foreach_ptr(Source, source, sources_above(table))
	{
		const Dataset *collection = dataset_get(source->collection);

		if (collection == NULL)
			continue;
		if (is_new_table)
			source_watch(source, table);

		/* A merge brings no new row, and users wait while it attaches. */
		if (rewrite_is_swapping())
			fences_void(collection);
		else
			rows_arrived(collection, source, table, ERROR);
	}
}

static void
after_alter(Oid table, const AlterTableStmt *statement)
{
	foreach_ptr(Source, source, sources_above(table))
	{
		const Dataset *collection = dataset_get(source->collection);

		if (collection)
			fences_void(collection);
	}

	foreach_ptr(AlterTableCmd, command, statement->cmds)
	{
		if (command->subtype == AT_AttachPartition)
		{
			const RangeVar *name = castNode(PartitionCmd, command->def)->name;

			note_arrival(RangeVarGetRelid(name, NoLock, false), true);
		}
		else if (command->subtype == AT_AddInherit)
			note_arrival(table, true);
		else if (command->subtype == AT_AlterColumnType ||
				 is_set_expression(command))
			foreach_oid(each, find_all_inheritors(table, NoLock, NULL))
				note_arrival(each, false);
	}
}

/* Handle each table that the statement created or altered. */
static void
after_command(const Node *statement)
{
	foreach_row(row,
				query("SELECT DISTINCT objid, command_tag = 'CREATE TABLE'"
					  " FROM pg_event_trigger_ddl_commands()"
					  " WHERE object_type = 'table'"))
	{
		Oid table = row_oid(row, 0);

		if (row_bool(row, 1))
		{
			foreach_ptr(Source, source, sources_above(table))
				source_watch(source, table);
		}
		else if (IsA(statement, AlterTableStmt))
			after_alter(table, (const AlterTableStmt *) statement);
	}
}

static void
follow_ddl(FunctionCallInfo fcinfo)
{
	const EventTriggerData *event = (EventTriggerData *) fcinfo->context;

	if (!query_row("SELECT FROM reclaim.gc_source WHERE id > 0 LIMIT 1"))
		return;
	if (strcmp(event->event, "ddl_command_start") == 0)
		before_rename(event->parsetree);
	else if (strcmp(event->event, "sql_drop") == 0)
		after_drop();
	else if (is_rename(event->parsetree))
		after_rename();
	else
		after_command(event->parsetree);
}

Datum
gc_watch_ddl(PG_FUNCTION_ARGS)
{
	const EventTriggerData *event = (EventTriggerData *) fcinfo->context;
	bool is_start;

	if (!CALLED_AS_EVENT_TRIGGER(fcinfo))
		ereport(ERROR,
				errcode(ERRCODE_E_R_I_E_EVENT_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("gc_watch_ddl() is only for event triggers"));

	/* A rename that failed has left its list behind. */
	is_start = strcmp(event->event, "ddl_command_start") == 0;
	if (is_start)
		parsed_sources = NIL;
	if ((!is_start || is_rename(event->parsetree)) && schema_is_ready())
		trigger_call(follow_ddl, fcinfo);
	PG_RETURN_VOID();
}
