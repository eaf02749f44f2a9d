/*
 * ddl.c
 *		The event trigger: renames, drops, and rows that arrive unseen.
 *
 * DDL that breaks a source gets a warning.  It fails only as a write would: if
 * it brings in a row that names a deleted object.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_inherits.h"
#include "commands/event_trigger.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "base/schema.h"
#include "compat/generated_columns.h"
#include "partition/rewrite/rewrite.h"
#include "rules/gc/setup/pattern.h"
#include "rules/gc/track/arrival.h"
#include "rules/gc/track/fence.h"
#include "runtime/step.h"
#include "runtime/trigger_call.h"

PG_FUNCTION_INFO_V1(gc_watch_ddl);

/* A source, parsed before a rename so that it can be written out after it */
typedef struct ParsedSource
{
	const Source *source;
	Expression *expression;
} ParsedSource;

/* From the start of a rename to its end */
static List *parsed_sources;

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
		parsed->expression =
			source_expression(source, source->table, collection->owner);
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
				sources_query("FROM reclaim.gc_source s WHERE dropped IS NULL"
							  " AND ($1 OR expression <> quote_ident(columns[1]))",
							  q_bool(is_column)))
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

static void
announce_problem(const Source *source)
{
	if (source)
		problem_announce(source->collection, source_problem(source));
}

/* Mark the sources whose table or column was dropped.  A pattern's table may
 * go. */
static void
after_drop(void)
{
	const Rows *marked;

	if (schema_is_current() &&
		query(
			"DELETE FROM reclaim.gc_source s USING pg_event_trigger_dropped_objects() d"
			" WHERE d.classid = 'pg_class'::regclass AND s.tbl = d.objid::regclass"
			"  AND d.objsubid = 0 AND s.is_matched")
				->processed > 0)
		sources_invalidate();
	marked = query(
		"UPDATE reclaim.gc_source s SET dropped_at = now(),"
		"  dropped = d.object_identity, tbl = CASE WHEN d.objsubid > 0 THEN tbl END"
		" FROM pg_event_trigger_dropped_objects() d"
		" WHERE d.classid = 'pg_class'::regclass AND s.tbl = d.objid::regclass"
		"  AND (d.objsubid = 0 OR d.address_names[3] = ANY (s.columns))"
		" RETURNING s.id");
	if (marked->nrows > 0)
		sources_invalidate();
	foreach_int(id, result_ints(marked))
		announce_problem(source_get(id));

	/* The sources that lost a trigger, or a function that they name */
	foreach_int(id,
				result_ints(query(
					"SELECT DISTINCT s.id FROM pg_event_trigger_dropped_objects() d,"
					" LATERAL (SELECT id FROM reclaim.gc_source WHERE dropped IS NULL AND CASE"
					"  WHEN d.object_type = 'trigger' THEN starts_with(d.address_names[3],"
					"   format('pg_reclaim_gc_%s_', id))"
					"  ELSE strpos(expression, d.address_names[2]) > 0 END OFFSET 0) s"
					" WHERE d.object_type = 'function' OR d.object_type = 'trigger' AND d.original")))
		announce_problem(source_get(id));
}

/* Rows that came in with a table, or in which a rewrite changed this column */
static void
note_arrival(Oid table, const char *column)
{
	foreach_ptr(Source, source, sources_above(table))
	{
		const Dataset *collection = dataset_get(source->collection);

		if (collection == NULL)
			continue;
		if (column == NULL)
			source_watch(source, table);

		/* A merge brings no new row, and users wait while it attaches. */
		fences_void(collection);
		if (rewrite_is_swapping() || source_expression_problem(source) ||
			(column && !list_member_int(source_expression(source, table,
														  collection->owner)
											->attnums,
										get_attnum(table, column))))
			continue;
		rows_arrived(collection, source, table);
	}
}

/* Might it stop a source from working? */
static bool
may_break_source(const AlterTableCmd *command)
{
	switch (command->subtype)
	{
		case AT_AlterColumnType:
		case AT_AttachPartition:
		case AT_DisableTrig:
		case AT_DisableTrigAll:
		case AT_DisableTrigUser:
		case AT_EnableReplicaTrig:
			return true;
		default:
			return false;
	}
}

/* These turn a trigger of ours from ALWAYS to ORIGIN. */
static bool
enables_triggers(const AlterTableCmd *command)
{
	return command->subtype == AT_EnableTrig ||
		   command->subtype == AT_EnableTrigAll ||
		   command->subtype == AT_EnableTrigUser;
}

static void
after_subcommand(Oid table, const AlterTableCmd *command)
{
	if (command->subtype == AT_AttachPartition ||
		command->subtype == AT_DetachPartition)
	{
		Oid partition =
			RangeVarGetRelid(castNode(PartitionCmd, command->def)->name,
							 NoLock, false);

		if (command->subtype == AT_AttachPartition)
			note_arrival(partition, NULL);
		else if (!InSecurityRestrictedOperation())
			patterns_apply(partition); /* unless we detach it, to drop it */
	}
	else if (command->subtype == AT_AddInherit)
		note_arrival(table, NULL);
	else if (is_set_expression(command) ||
			 (command->subtype == AT_AlterColumnType &&
			  castNode(ColumnDef, command->def)->raw_default != NULL))
		foreach_oid(each, find_all_inheritors(table, NoLock, NULL))
			if (get_rel_relkind(each) == RELKIND_RELATION)
				note_arrival(each, command->name);
}

static void
after_alter(Oid table, const AlterTableStmt *statement)
{
	bool may_have_broken = false;

	foreach_ptr(AlterTableCmd, command, statement->cmds)
	{
		after_subcommand(table, command);
		may_have_broken |=
			may_break_source(command) || enables_triggers(command);
	}
	foreach_ptr(Source, source, sources_above(table))
	{
		const Dataset *collection = dataset_get(source->collection);

		if (collection)
			fences_void(collection);
		if (may_have_broken)
			announce_problem(source);
	}
}

/*
 * Note the new names of the tracked tables.  A migration that swaps two tables
 * is about to give the old name to one that is not tracked.
 */
static void
note_new_names(bool warns)
{
	foreach_row(row,
				query("UPDATE reclaim.gc_source s SET names = names ||" SQL_TABLE_NAME(
					"tbl") "WHERE dropped IS NULL AND EXISTS (SELECT FROM pg_class WHERE oid = tbl OFFSET 0)"
						   " AND names[cardinality(names)] IS DISTINCT FROM" SQL_TABLE_NAME(
							   "tbl") "RETURNING id, names[cardinality(names) - 1]"))
	{
		const Source *source = source_get(row_int(row, 0));
		const char *former = row_text(row, 1);

		if (warns && former && !source->is_matched)
			ereport(WARNING,
					errmsg("the tracked table %s is now %s, and a table that takes its former name is not tracked",
						   former, table_name(source->table)),
					errhint("If one does, track it: %s",
							source_statement(source, former)));
	}
}

/* The table has a new name or new columns. */
static void
after_naming(Oid table)
{
	patterns_apply(table);
	foreach_ptr(Source, source,
				sources_query("FROM reclaim.gc_source s WHERE cardinality(names) > 1"
							  " AND dropped IS NULL AND $1 = ANY (names)",
							  q_text(table_name(table))))
		problem_announce(source->collection, source_successor(source));
}

/* Might it give a table another name, with its schema? */
static bool
moves_tables(const Node *statement)
{
	if (IsA(statement, RenameStmt))
		return ((const RenameStmt *) statement)->renameType == OBJECT_TABLE ||
			   ((const RenameStmt *) statement)->renameType == OBJECT_SCHEMA;
	return IsA(statement, AlterObjectSchemaStmt) &&
		   ((const AlterObjectSchemaStmt *) statement)->objectType ==
			   OBJECT_TABLE;
}

static bool
adds_column(const Node *statement)
{
	foreach_ptr(AlterTableCmd, command,
				IsA(statement, AlterTableStmt) ?
					((const AlterTableStmt *) statement)->cmds :
					NIL)
		if (command->subtype == AT_AddColumn ||
			command->subtype == AT_AlterColumnType)
			return true;
	return false;
}

/* Handle each table that the statement created or altered. */
static void
after_command(const Node *statement)
{
	bool is_current = schema_is_current();
	const Rows *tables =
		query("SELECT DISTINCT objid, command_tag <> 'ALTER TABLE'"
			  " FROM pg_event_trigger_ddl_commands()"
			  " WHERE object_type IN ('table', 'table column')");

	if (is_current && moves_tables(statement))
	{
		note_new_names(tables->nrows > 0);
		sources_invalidate();
		if (tables->nrows == 0)
			patterns_apply(InvalidOid);
	}
	foreach_row(row, tables)
	{
		Oid table = row_oid(row, 0);

		if (row_bool(row, 1))
		{
			foreach_ptr(Source, source, sources_above(table))
				source_watch(source, table);
		}
		else if (IsA(statement, AlterTableStmt))
			after_alter(table, (const AlterTableStmt *) statement);
		if (is_current &&
			(!IsA(statement, AlterTableStmt) || adds_column(statement)))
			after_naming(table);
	}
}

static void
follow_ddl(FunctionCallInfo fcinfo)
{
	const EventTriggerData *event = (EventTriggerData *) fcinfo->context;

	if (!query_row("SELECT FROM reclaim.gc_source WHERE id > 0 LIMIT 1") &&
		!patterns_exist())
		return;
	if (strcmp(event->event, "ddl_command_start") == 0)
		before_rename(event->parsetree);
	else if (strcmp(event->event, "sql_drop") == 0)
		after_drop();
	else
	{
		after_rename();
		after_command(event->parsetree);
	}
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

	if (source_is_being_watched())
		PG_RETURN_VOID();

	/* A rename that failed has left its list behind. */
	is_start = strcmp(event->event, "ddl_command_start") == 0;
	if (is_start || !is_rename(event->parsetree))
		parsed_sources = NIL;
	if ((!is_start || is_rename(event->parsetree)) && schema_is_ready())
		trigger_call(follow_ddl, fcinfo);
	PG_RETURN_VOID();
}
