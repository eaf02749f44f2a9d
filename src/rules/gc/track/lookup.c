/*
 * lookup.c
 *		Looking for references in the tracked tables.
 *
 * One snapshot serves all tables, so that a key that moves from one to another
 * is found.  A table that was rewritten after the snapshot would look empty,
 * and is read in a new one.  A move may be missed then.  The last look can
 * afford that, because a writer that names a condemned key queues it.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_inherits.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/rls.h"
#include "utils/snapmgr.h"

#include "compat/lock_waiters.h"
#include "rules/gc/folder/prefix.h"
#include "rules/gc/track/lookup.h"
#include "rules/gc/track/table_scan.h"
#include "runtime/step.h"

/* A search of one source */
typedef struct SourceLookup
{
	Lookup *lookup;
	const Source *source;
	const KeySet *wanted; /* for a prefix, the folders above the wanted keys */
	bool every_row;
	KeyFunction report;
	void *arg;
} SourceLookup;

#define HEARTBEAT_MS 50

static TimestampTz heartbeat_statement;
static TimestampTz last_heartbeat;

void
lookups_send_heartbeats(void)
{
	heartbeat_statement = last_heartbeat = GetCurrentStatementStartTimestamp();
}

/* A coordinator gives up on a node that says nothing for too long. */
void
lookup_heartbeat(void)
{
	if (heartbeat_statement != GetCurrentStatementStartTimestamp() ||
		!TimestampDifferenceExceeds(last_heartbeat, GetCurrentTimestamp(),
									HEARTBEAT_MS))
		return;
	last_heartbeat = GetCurrentTimestamp();
	ereport(INFO, errmsg_internal("still looking for references"));
}

Lookup *
lookup_begin(const Dataset *collection, bool yields)
{
	Lookup *lookup = palloc0(sizeof(Lookup));

	lookup->collection = collection;
	lookup->yields = yields;

	/* Wait for the DDL that is under way, so that the snapshot sees its work. */
	foreach_ptr(Source, source, sources_of(collection))
		if (!source->dropped)
		{
			LockRelationOid(source->table, AccessShareLock);
			UnlockRelationOid(source->table, AccessShareLock);
		}
	lookup->catalog_version = catalog_version();
	collection_check(collection, ERROR);
	lookup->sources = sources_of(collection);
	lookup->snapshot = RegisterSnapshot(GetLatestSnapshot());
	return lookup;
}

void
lookup_end(Lookup *lookup)
{
	UnregisterSnapshot(lookup->snapshot);
}

/* Raise a lock error if somebody waits for us, and we are to give way. */
static void
yield_to_ddl(void *arg)
{
	const SourceLookup *search = arg;
	int waiter = search->lookup->yields ? lock_waiter() : 0;

	wait_check_interrupts();
	lookup_heartbeat();
	if (waiter != 0)
		ereport(ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE),
				errmsg("the search for references gave way to backend %d",
					   waiter));
}

/* The tables with rows under this one, which is locked; they are not. */
static List *
leaves_of(Oid table)
{
	List *leaves = NIL;

	foreach_oid(each, find_all_inheritors(table, NoLock, NULL))
		if (get_rel_relkind(each) == RELKIND_RELATION)
			leaves = lappend_oid(leaves, each);
	return leaves;
}

bool
source_is_indexed(const Source *source, Oid table, Oid owner)
{
	bool is_indexed = true;

	/* A table without partitions may have the index for those to come. */
	const List *leaves = leaves_of(table);

	foreach_oid(oid, leaves ? leaves : list_make1_oid(table))
	{
		Relation leaf =
			is_indexed ? try_table_open(oid, AccessShareLock) : NULL;

		if (leaf == NULL)
			continue;
		is_indexed =
			table_is_indexed(leaf, source_expression(source, oid, owner));
		table_close(leaf, AccessShareLock);
	}
	return is_indexed;
}

/*
 * The query checks grants on columns, and words the error.  But planning it
 * locks every index, so the usual case does without.
 */
void
source_check_readable(const Source *source, Oid owner)
{
	if (pg_class_aclcheck(source->table, owner, ACL_SELECT) != ACLCHECK_OK ||
		check_enable_rls(source->table, owner, true) == RLS_ENABLED)
		query_as(owner,
				 psprintf("SELECT (%s) FROM %s WHERE false",
						  source->expression, table_name(source->table)));
}

/* Was the table's present file the one that it had in the snapshot? */
static bool
snapshot_sees_file(Relation table, Snapshot snapshot)
{
	Relation classes = table_open(RelationRelationId, AccessShareLock);
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple class;
	bool sees;

	ScanKeyInit(&key, Anum_pg_class_oid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(RelationGetRelid(table)));
	scan =
		systable_beginscan(classes, ClassOidIndexId, true, snapshot, 1, &key);
	class = systable_getnext(scan);
	sees = class && ((Form_pg_class) GETSTRUCT(class))->relfilenode ==
						table->rd_rel->relfilenode;
	systable_endscan(scan);
	table_close(classes, AccessShareLock);
	return sees;
}

static Snapshot
snapshot_for(const Lookup *lookup, Relation table)
{
	if (lookup->snapshot && snapshot_sees_file(table, lookup->snapshot))
		return lookup->snapshot;
	if (lookup->is_exact)
		ereport(ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE),
				errmsg("table %s was created or rewritten after the cut",
					   table_name(RelationGetRelid(table))));
	return GetLatestSnapshot();
}

static void
report_found(const char *value, void *arg)
{
	const SourceLookup *search = arg;

	if (search->wanted == NULL || !search->source->is_prefix)
	{
		search->report(value, search->arg);
		return;
	}
	foreach_ptr(Key, key, keyset_find(search->wanted, value)->dependents)
		search->report(key->text, search->arg);
}

static void
search_leaf(SourceLookup *search, Oid oid)
{
	Lookup *lookup = search->lookup;
	Relation table = try_table_open(oid, AccessShareLock);
	TableScan scan = {table,
					  .source = search->source,
					  .owner = lookup->collection->owner,
					  .wanted = search->wanted,
					  .every_row = search->every_row,
					  .report = report_found,
					  .pause = yield_to_ddl,
					  .arg = search};

	if (table == NULL)
		return;
	if (!RELATION_IS_OTHER_TEMP(table))
	{
		scan.snapshot = RegisterSnapshot(snapshot_for(lookup, table));
		lookup->has_scanned |= !table_scan_keys(&scan);
		UnregisterSnapshot(scan.snapshot);
	}
	table_close(table, AccessShareLock);
}

/* The caller has locked the table. */
static void
search_table(SourceLookup search, Oid table)
{
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext all = AllocSetContextCreate(caller, "pg_reclaim lookup",
											  ALLOCSET_DEFAULT_SIZES);
	MemoryContext each =
		AllocSetContextCreate(all, "pg_reclaim table", ALLOCSET_DEFAULT_SIZES);

	MemoryContextSwitchTo(all);
	if (search.wanted && search.source->is_prefix)
		search.wanted = folders_above(search.wanted->keys);
	foreach_oid(leaf, leaves_of(table))
	{
		MemoryContextSwitchTo(each);
		search_leaf(&search, leaf);
		MemoryContextSwitchTo(all);
		MemoryContextReset(each);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(all);
}

void
lookup_find(Lookup *lookup, const Source *source, Oid table,
			const KeySet *wanted, bool every_row, KeyFunction report,
			void *arg)
{
	if (wanted && wanted->keys == NIL)
		return;
	LockRelationOid(table, AccessShareLock);

	/* A rename or a drop may have committed since the sources were read. */
	if (catalog_version() != lookup->catalog_version)
	{
		source = source_get(source->id);
		if (source && source_problem(source))
			collection_check(lookup->collection, ERROR);
	}
	if (source)
	{
		source_check_readable(source, lookup->collection->owner);
		search_table((SourceLookup){lookup, source, wanted, every_row, report,
									arg},
					 table);
	}
	UnlockRelationOid(table, AccessShareLock);
}

/* The owner's rights matter only if the owner's code gets to see the rows. */
void
table_find_keys(const Dataset *collection, const Source *source, Oid table,
				const KeySet *wanted, KeyFunction report, void *arg)
{
	Lookup lookup = {collection};

	LockRelationOid(table, AccessShareLock);
	if (!source_expression(source, table, collection->owner)->is_safe)
		source_check_readable(source, collection->owner);
	search_table((SourceLookup){&lookup, source, wanted, false, report, arg},
				 table);
}
