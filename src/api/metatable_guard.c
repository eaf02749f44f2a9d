/*
 * metatable_guard.c
 *		The event trigger that refuses DDL which would break our tables.
 *
 * metatable/check.c would notice afterwards, but by failing the application's
 * writes.  It is better that the DDL fails.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "commands/event_trigger.h"
#include "nodes/makefuncs.h"
#include "utils/lsyscache.h"

#include "base/metatable/check.h"
#include "base/schema.h"
#include "compat/foreach.h"

PG_FUNCTION_INFO_V1(reclaim_guard_tables);

/* The name of the relation, if it is in our schema */
static const char *
our_relation(const RangeVar *name)
{
	Oid relation = name ? RangeVarGetRelid(name, NoLock, true) : InvalidOid;

	return OidIsValid(relation) && get_rel_namespace(relation) ==
									   get_namespace_oid("reclaim", true) ?
			   get_rel_name(relation) :
			   NULL;
}

static bool
is_harmless_index(const IndexStmt *index)
{
	foreach_ptr(IndexElem, column, index->indexParams)
		if (column->expr)
			return false;
	return !index->unique && index->whereClause == NULL &&
		   strcmp(index->accessMethod, "btree") == 0;
}

static bool
is_harmless_change(const AlterTableStmt *statement)
{
	foreach_ptr(AlterTableCmd, command, statement->cmds)
		if (command->subtype == AT_AddColumn ||
			command->subtype == AT_DropColumn ||
			command->subtype == AT_AlterColumnType ||
			(command->subtype == AT_AddConstraint &&
			 castNode(Constraint, command->def)->contype != CONSTR_CHECK) ||
			(command->subtype == AT_DropConstraint &&
			 metatable_check_needs_index(command->name)))
			return false;
	return true;
}

static const char *
needed_index_among(const List *names)
{
	foreach_ptr(List, name, names)
	{
		const char *index = our_relation(makeRangeVarFromNameList(name));

		if (index && metatable_check_needs_index(index))
			return index;
	}
	return NULL;
}

/* The table or index of ours that the statement would break, or NULL */
static const char *
broken_by(Node *statement)
{
	if (IsA(statement, IndexStmt))
		return is_harmless_index((IndexStmt *) statement) ?
				   NULL :
				   our_relation(((IndexStmt *) statement)->relation);
	if (IsA(statement, AlterTableStmt))
	{
		const AlterTableStmt *alter = (AlterTableStmt *) statement;

		return is_harmless_change(alter) ? NULL :
										   our_relation(alter->relation);
	}
	if (IsA(statement, RenameStmt))
	{
		const RenameStmt *rename = (RenameStmt *) statement;
		const char *name = our_relation(rename->relation);

		return name && (rename->renameType != OBJECT_INDEX ||
						metatable_check_needs_index(name)) ?
				   name :
				   NULL;
	}
	if (IsA(statement, AlterObjectSchemaStmt))
		return our_relation(((AlterObjectSchemaStmt *) statement)->relation);
	if (IsA(statement, DropStmt))
		return needed_index_among(((DropStmt *) statement)->objects);
	return NULL;
}

static bool
renames_our_schema(Node *statement)
{
	return IsA(statement, RenameStmt) &&
		   ((RenameStmt *) statement)->renameType == OBJECT_SCHEMA &&
		   strcmp(((RenameStmt *) statement)->subname, "reclaim") == 0;
}

Datum
reclaim_guard_tables(PG_FUNCTION_ARGS)
{
	Node *statement;
	const char *relation;

	if (!CALLED_AS_EVENT_TRIGGER(fcinfo))
		ereport(ERROR,
				errcode(ERRCODE_E_R_I_E_EVENT_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("guard_tables() is only for event triggers"));
	if (!schema_is_ready())
		PG_RETURN_VOID();

	statement = ((EventTriggerData *) fcinfo->context)->parsetree;
	if (renames_our_schema(statement))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot rename schema \"reclaim\""),
				errdetail(
					"pg_reclaim's triggers find their tables by that name."));
	relation = broken_by(statement);
	if (relation)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot change reclaim.%s in this way", relation),
				errdetail(
					"pg_reclaim depends on the names, columns and indexes of its tables, and the application's writes could fail."),
				errhint(
					"You may add an index that is a plain B-tree and not unique. To undo an earlier change, disable the event trigger pg_reclaim_guard meanwhile."));
	PG_RETURN_VOID();
}
