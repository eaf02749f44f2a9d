/*
 * table_catalog.c
 *		Changes to a table that no statement makes in the way that we need.
 *
 * Each leaves the catalog as some statement would, and goes through the
 * functions that tablecmds.c uses for it in PostgreSQL 15 to 18.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/heap.h"
#include "catalog/indexing.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_trigger.h"
#include "parser/parser.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "compat/foreach.h"
#include "compat/table_catalog.h"

/* As CREATE TABLE does, which has no rows to read.  The parser fills the node.
 */
void
table_add_proven_check(Oid relation, const char *name, const char *condition)
{
	const char *sql = psprintf("ALTER TABLE t ADD CONSTRAINT %s CHECK (%s)",
							   quote_identifier(name), condition);
	const RawStmt *parsed = linitial(raw_parser(sql, RAW_PARSE_DEFAULT));
	const AlterTableCmd *command =
		linitial(castNode(AlterTableStmt, parsed->stmt)->cmds);
	Relation table = table_open(relation, AccessExclusiveLock);

	AddRelationNewConstraints(table, NIL, list_make1(command->def), false,
							  true, false, sql);
	table_close(table, NoLock);
	CommandCounterIncrement();
}

static void
set_identity(Oid relation, AttrNumber column, char identity)
{
	Relation catalog = table_open(AttributeRelationId, RowExclusiveLock);
	HeapTuple tuple = SearchSysCacheCopy2(ATTNUM, ObjectIdGetDatum(relation),
										  Int16GetDatum(column));

	if (tuple == NULL)
		elog(ERROR, "table %u has no column %d", relation, column);
	((Form_pg_attribute) GETSTRUCT(tuple))->attidentity = identity;
	CatalogTupleUpdate(catalog, &tuple->t_self, tuple);
	table_close(catalog, RowExclusiveLock);
}

/* An identity column is a flag, and an internal dependency of its sequence. */
void
table_move_identities(Oid from, Oid to)
{
	foreach_oid(sequence, getOwnedSequences(from))
	{
		ObjectAddress dependent = {RelationRelationId, sequence, 0};
		ObjectAddress owner = {RelationRelationId, to, 0};
		Oid relation;
		int32 column;
		HeapTuple tuple;
		Form_pg_attribute attribute;

		if (!sequenceIsOwned(sequence, DEPENDENCY_INTERNAL, &relation,
							 &column))
			continue;
		tuple = SearchSysCacheCopy2(ATTNUM, ObjectIdGetDatum(from),
									Int16GetDatum(column));
		if (tuple == NULL)
			elog(ERROR, "table %u has no column %d", from, column);
		attribute = (Form_pg_attribute) GETSTRUCT(tuple);
		owner.objectSubId = get_attnum(to, NameStr(attribute->attname));

		set_identity(to, owner.objectSubId, attribute->attidentity);
		set_identity(from, column, '\0');
		deleteDependencyRecordsForClass(RelationRelationId, sequence,
										RelationRelationId,
										DEPENDENCY_INTERNAL);
		recordDependencyOn(&dependent, &owner, DEPENDENCY_INTERNAL);
	}
	CommandCounterIncrement();
}

static void
end_partition_dependency(Oid catalog, Oid object)
{
	deleteDependencyRecordsForClass(catalog, object, catalog,
									DEPENDENCY_PARTITION_PRI);
	deleteDependencyRecordsForClass(catalog, object, RelationRelationId,
									DEPENDENCY_PARTITION_SEC);
}

/*
 * A detach would make each key the partition's own, with triggers on the table
 * that it points at, and the drop would remove those again.  Both lock that
 * table.  An inherited key has triggers only on the partition.
 */
void
partition_drop_inherited_keys(Oid partition)
{
	Relation table = table_open(partition, AccessExclusiveLock);
	ObjectAddresses *keys = new_object_addresses();

	foreach_ptr(ForeignKeyCacheInfo, key,
				(List *) copyObjectImpl(RelationGetFKeyList(table)))
	{
		HeapTuple tuple =
			SearchSysCacheCopy1(CONSTROID, ObjectIdGetDatum(key->conoid));

		if (tuple == NULL ||
			!OidIsValid(((Form_pg_constraint) GETSTRUCT(tuple))->conparentid))
			continue;
		end_partition_dependency(ConstraintRelationId, key->conoid);
		for (int i = 0; table->trigdesc && i < table->trigdesc->numtriggers;
			 i++)
			if (table->trigdesc->triggers[i].tgconstraint == key->conoid)
				end_partition_dependency(TriggerRelationId,
										 table->trigdesc->triggers[i].tgoid);
		add_exact_object_address(&(ObjectAddress){ConstraintRelationId,
												  key->conoid, 0},
								 keys);
	}
	table_close(table, NoLock);
	CommandCounterIncrement();
	performMultipleDeletions(keys, DROP_RESTRICT, PERFORM_DELETION_INTERNAL);
	CommandCounterIncrement();
}

/*
 * The statement itself commits in its middle.  That cannot be done in a step,
 * nor as the table's owner in a restricted operation.
 */
void
partition_begin_detach(Oid parent, Oid partition)
{
	Relation catalog = table_open(InheritsRelationId, RowExclusiveLock);
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;

	ScanKeyInit(&key, Anum_pg_inherits_inhrelid, BTEqualStrategyNumber,
				F_OIDEQ, ObjectIdGetDatum(partition));
	scan = systable_beginscan(catalog, InheritsRelidSeqnoIndexId, true, NULL,
							  1, &key);
	tuple = heap_copytuple(systable_getnext(scan));
	if (tuple == NULL ||
		((Form_pg_inherits) GETSTRUCT(tuple))->inhparent != parent)
		elog(ERROR, "table %u is no partition of table %u", partition, parent);
	((Form_pg_inherits) GETSTRUCT(tuple))->inhdetachpending = true;
	CatalogTupleUpdate(catalog, &tuple->t_self, tuple);
	systable_endscan(scan);
	table_close(catalog, RowExclusiveLock);
	CacheInvalidateRelcacheByRelid(parent);
	CommandCounterIncrement();
}
