/*
 * dump.c
 *		Rows that exist only in dumps, and tell a restore what it should have.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/tableam.h"
#include "access/xlog.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "base/args.h"
#include "base/schema.h"
#include "compat/foreach.h"
#include "model/identity/dump.h"

PG_FUNCTION_INFO_V1(dumped_table_rows);

/* SQL: the names in reclaim.dumped_table whose rows have not come back */
#define UNFILLED_TABLES \
	" SELECT name FROM reclaim.dumped_table" \
	" WHERE pg_relation_size(to_regclass(name)) = 0 "

QueryMode
dump_begin(const char *table)
{
	AclResult result =
		pg_class_aclcheck(schema_relation(table), GetUserId(), ACL_SELECT);

	if (result != ACLCHECK_OK)
		aclcheck_error(result, OBJECT_TABLE, table);
	return (QueryMode){.snapshot = GetActiveSnapshot(), .bulk = true};
}

/* NULL if it is locked or gone.  A table that the dump leaves out may be. */
static Relation
open_unless_locked(Oid table)
{
	Relation relation;

	if (!ConditionalLockRelationOid(table, AccessShareLock))
		return NULL;
	relation = try_relation_open(table, NoLock);
	if (relation == NULL)
		UnlockRelationOid(table, AccessShareLock);
	return relation;
}

bool
dump_sees_rows(const QueryMode *mode, Oid table)
{
	Relation relation = open_unless_locked(table);
	bool has_rows = true;

	if (relation == NULL)
		return true;
	if (RelationIsPermanent(relation) || !RecoveryInProgress())
	{
		TupleTableSlot *row = table_slot_create(relation, NULL);
		TableScanDesc scan = table_beginscan_strat(relation, mode->snapshot, 0,
												   NULL, true, false);

		has_rows = table_scan_getnextslot(scan, ForwardScanDirection, row);
		table_endscan(scan);
		ExecDropSingleTupleTableSlot(row);
	}
	relation_close(relation, AccessShareLock);
	return has_rows;
}

/* Going by its size, rows that were restored and then deleted still count. */
bool
relation_is_blank(Oid table)
{
	Relation relation = open_unless_locked(table);
	bool is_blank;

	if (relation == NULL)
		return false;
	is_blank = relation->rd_rel->relkind == RELKIND_RELATION &&
			   (RelationIsPermanent(relation) || !RecoveryInProgress()) &&
			   RelationGetNumberOfBlocks(relation) == 0;
	relation_close(relation, AccessShareLock);
	return is_blank;
}

/* Nothing is kept because of the history or a failure, so a dump may omit
 * them. */
Datum
dumped_table_rows(PG_FUNCTION_ARGS)
{
	const QueryMode mode = dump_begin("dumped_table");
	Output *output = output_begin(fcinfo);

	foreach_row(row,
				query_run(&mode,
						  "SELECT c.oid, c.oid::regclass::text FROM pg_extension e, pg_class c"
						  " WHERE e.extname = '" EXTENSION_NAME
						  "' AND c.relkind = 'r' AND c.relpersistence = 'p'"
						  "  AND (c.oid = ANY (e.extconfig) OR c.oid = 'reclaim.ledger'::regclass)"
						  "  AND c.relname NOT IN ('deletion', 'failure', 'dumped_table', 'dumped_ledger',"
						  "   'gc_dumped_table')"
						  " ORDER BY 2",
						  QUERY_ARGS()))
		if (dump_sees_rows(&mode, row_oid(row, 0)))
			output_row(output, q_text(row_text(row, 1)));

	/* A copy of an incomplete copy is incomplete too. */
	foreach_row(row, query_run(&mode, UNFILLED_TABLES, QUERY_ARGS()))
		output_row(output, q_text(row_text(row, 0)));
	return (Datum) 0;
}

void
dump_check_restored(void)
{
	const char *names =
		row_text(query_row("SELECT string_agg(name, ', ' ORDER BY name)"
						   " FROM (" UNFILLED_TABLES ") t"),
				 0);

	if (names)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("the rows of %s were not restored", names),
				errdetail(
					"Without them, objects that are needed could be deleted."),
				errhint(
					"Restore from a dump that has the whole schema reclaim. To do without those rows, have a superuser empty reclaim.dumped_table."));
	query("DELETE FROM reclaim.dumped_table");
}
