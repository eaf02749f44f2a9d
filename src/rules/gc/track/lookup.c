/*
 * lookup.c
 *		Looking for references in the tracked tables.
 *
 * SQL only narrows the rows down.  Whether a value is a wanted key is decided
 * here, byte for byte, by the code that the trigger uses.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_am.h"
#include "catalog/pg_inherits.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "storage/lmgr.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "compat/lock_waiters.h"
#include "rules/gc/track/lookup.h"
#include "runtime/step.h"

/* Between two checks for waiting DDL */
#define PROBES_PER_QUERY 4000
#define ROWS_PER_CHECK 1000

typedef struct TableLookup
{
	Lookup *lookup;
	const KeySet *wanted;
	KeyFunction report;
	void *arg;
	KeyType type;
} TableLookup;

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
	lookup->reader = collection->owner;
	lookup->yields = yields;
	foreach_ptr(Source, source, sources_of(collection))
		if (!source->dropped)
		{
			LockRelationOid(source->table, AccessShareLock);
			lookup->tables =
				list_concat(lookup->tables,
							find_all_inheritors(source->table, AccessShareLock,
												NULL));
		}

	/* A rename or a drop may have committed while we waited. */
	collection_check(collection, ERROR);
	lookup->sources = sources_of(collection);
	foreach_ptr(Source, source, lookup->sources)
		if (!list_member_oid(lookup->tables, source->table))
			ereport(ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE),
					errmsg("table %s was tracked during the search for references",
						   table_name(source->table)));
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
yield_to_ddl(const Lookup *lookup)
{
	int waiter = lookup->yields ? lock_waiter() : 0;

	wait_check_interrupts();
	lookup_heartbeat();
	if (waiter != 0)
		ereport(ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE),
				errmsg("the search for references gave way to backend %d",
					   waiter));
}

static Node *
without_relabeling(void *expression)
{
	Node *node = expression;

	while (IsA(node, RelabelType))
		node = (Node *) ((RelabelType *) node)->arg;
	return node;
}

/* Can this index find the rows in which the expression gives a certain key? */
static bool
index_serves(Relation index, const Expression *expression)
{
	Node *value = without_relabeling(expression->planned);
	AttrNumber column = index->rd_index->indkey.values[0];
	List *predicate = RelationGetIndexPredicate(index);
	NullTest *not_null = makeNode(NullTest);
	Oid method = index->rd_rel->relam;

	not_null->arg = (Expr *) value;
	not_null->nulltesttype = IS_NOT_NULL;
	if (!index->rd_index->indisvalid ||
		(expression->type.is_array ?
			 method != GIN_AM_OID :
			 method != BTREE_AM_OID && method != HASH_AM_OID) ||
		index->rd_indcollation[0] !=
			exprCollation((Node *) expression->planned) ||
		!predicate_implied_by(predicate, list_make1(not_null), false))
		return false;
	if (column != 0)
		return IsA(value, Var) && ((Var *) value)->varattno == column;
	return equal(value, without_relabeling(
							linitial(RelationGetIndexExpressions(index))));
}

static bool
table_is_indexed(Oid relation, const Expression *expression)
{
	Relation table = table_open(relation, NoLock);
	bool found = false;

	foreach_oid(oid, RelationGetIndexList(table))
	{
		Relation index = index_open(oid, AccessShareLock);

		found |= index_serves(index, expression);
		index_close(index, AccessShareLock);
	}
	table_close(table, NoLock);
	return found;
}

/* No operator finds a key in jsonb, or in an array of a domain. */
static bool
can_be_searched(const Expression *expression)
{
	Oid type = getBaseType(exprType((Node *) expression->planned));

	return expression->type.element != JSONBOID &&
		   (!expression->type.is_array ||
			get_element_type(type) == expression->type.element);
}

bool
source_is_indexed(const Source *source, Oid table, Oid owner)
{
	foreach_oid(each, find_all_inheritors(table, AccessShareLock, NULL))
	{
		const Expression *expression =
			expression_load(each, source->expression, owner);

		if (!can_be_searched(expression))
			return false;

		/* A valid index on a partitioned table is on all its partitions. */
		if (get_rel_relkind(each) == RELKIND_PARTITIONED_TABLE)
		{
			if (each == table && table_is_indexed(each, expression))
				return true;
		}
		else if (!table_is_indexed(each, expression))
			return false;
	}
	return true;
}

static void
report_if_wanted(const char *key, void *arg)
{
	const TableLookup *search = arg;

	if (search->wanted == NULL || keyset_find(search->wanted, key))
		search->report(key, search->arg);
}

/* Report the wanted keys in the values that this query returns. */
static void
run_query(TableLookup *search, const char *sql, const List *keys)
{
	const Lookup *lookup = search->lookup;
	MemoryContext memory =
		AllocSetContextCreate(CurrentMemoryContext, "pg_reclaim values",
							  ALLOCSET_DEFAULT_SIZES);
	QueryScan *scan =
		query_scan_open(&(QueryMode){.role = lookup->reader,
									 .snapshot = lookup->snapshot},
						sql, QUERY_ARGS(q_keys(keys)));
	const Row *row;

	for (int64 n = 0; (row = query_scan_next(scan)) != NULL; n++)
	{
		MemoryContext caller = MemoryContextSwitchTo(memory);

		if (!row_is_null(row, 0))
			value_keys(search->type, row->values[0], report_if_wanted, search);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(memory);
		if (n % ROWS_PER_CHECK == 0)
			yield_to_ddl(lookup);
	}
	query_scan_close(scan);
	MemoryContextDelete(memory);
}

/* Probe for a few keys at a time, by index whatever the statistics say. */
static void
run_probes(TableLookup *search, const char *sql, const List *keys)
{
	int size =
		Max(PROBES_PER_QUERY / Max(list_length(search->lookup->tables), 1), 1);
	int level = NewGUCNestLevel();
	List *some = NIL;

	set_config_option("enable_seqscan", "off", PGC_USERSET, PGC_S_SESSION,
					  GUC_ACTION_SAVE, true, 0, false);
	foreach_ptr(Key, key, keys)
	{
		some = lappend(some, key);
		if (list_length(some) < size && key != llast(keys))
			continue;
		run_query(search, sql, some);
		yield_to_ddl(search->lookup);
		some = NIL;
	}
	AtEOXact_GUC(false, level);
}

/*
 * A probe stops at a key's first row, unless the collation may let through a
 * row with another key.
 */
static char *
probe_sql(const char *select, const char *value, const Expression *expression,
		  bool every_row)
{
	const char *type = format_type_be(expression->type.element);
	Oid collation = exprCollation((Node *) expression->planned);

	if (expression->type.is_array)
		return psprintf("%s WHERE %s && $1::%s[]", select, value, type);
	if (every_row ||
		(OidIsValid(collation) && !get_collation_isdeterministic(collation)))
		return psprintf("%s WHERE %s = ANY ($1::%s[])", select, value, type);
	return psprintf("SELECT found.* FROM unnest($1::%s[]) \"the key\" (\"the key\"),"
					" LATERAL (%s WHERE %s = \"the key\".\"the key\" LIMIT 1) found",
					type, select, value);
}

void
lookup_find(Lookup *lookup, const Source *source, Oid table,
			const KeySet *wanted, bool every_row, KeyFunction report,
			void *arg)
{
	Oid owner = lookup->collection->owner;
	const Expression *expression =
		expression_load(table, source->expression, owner);
	const char *value = psprintf("(%s)", source->expression);
	const char *select =
		psprintf("SELECT %s FROM %s", value, table_name(table));
	TableLookup search = {lookup, wanted, report, arg, expression->type};
	List *keys = NIL;

	foreach_ptr(Key, key, wanted ? wanted->keys : NIL)
		if (type_can_give(search.type, key->text))
			keys = lappend(keys, key);
	if (wanted && keys == NIL)
		return;

	if (wanted && source_is_indexed(source, table, owner))
	{
		const char *sql = probe_sql(select, value, expression, every_row);

		/* A row with two wanted keys must not be counted in two queries. */
		if (every_row && search.type.is_array)
			run_query(&search, sql, keys);
		else
			run_probes(&search, sql, keys);
		return;
	}

	/* Also return 3% of the rows, so that we check regularly for waiting DDL. */
	lookup->has_scanned = true;
	if (wanted && can_be_searched(expression) && !search.type.is_array)
		select = psprintf("%s WHERE %s = ANY ($1::%s[]) OR random() < 0.03",
						  select, value, format_type_be(search.type.element));
	run_query(&search, select, keys);
}

/*
 * A grant on a table does not let one read its partitions by name.  So a
 * partition's owner reads it, unless that would run_query another role's code.
 */
void
table_find_keys(const Dataset *collection, const Source *source, Oid table,
				const KeySet *wanted, KeyFunction report, void *arg)
{
	Lookup lookup = {.collection = collection, .reader = collection->owner};

	LockRelationOid(table, AccessShareLock);
	if (table != source->table &&
		expression_load(table, source->expression, collection->owner)->is_safe)
		lookup.reader =
			row_oid(query_row("SELECT relowner FROM pg_class WHERE oid = $1",
							  q_oid(table)),
					0);
	lookup_find(&lookup, source, table, wanted, false, report, arg);
}
