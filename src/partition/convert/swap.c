/*
 * swap.c
 *		Putting a partitioned table in the place of a plain one.
 *
 * Whoever waits for the table meanwhile looks its name up again, and finds the
 * new one.  The statements run as the caller, who may own views and
 * publications that the table's owner does not.
 */
#include "postgres.h"

#include "commands/tablespace.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"

#include "compat/foreach.h"
#include "compat/table_catalog.h"
#include "partition/convert/conversion.h"
#include "partition/convert/new_keys.h"
#include "partition/create.h"
#include "partition/seal.h"

#define BOUND_CHECK "pg_reclaim_bound"

/* The first partition has at least this long, or one width, left to run. */
#define MARGIN_USECS USECS_PER_MINUTE

/* A time that is further ahead than both of these is taken for a mistake. */
#define MAX_WIDTHS_AHEAD 100
#define MAX_USECS_AHEAD (366 * USECS_PER_DAY)

#define caller_ddl(...) query_as(GetUserId(), psprintf(__VA_ARGS__))

static void
check_not_far_ahead(const Conversion *conversion, int64 position,
					int64 highest)
{
	const PartitionedTable *table = &conversion->table;

	if (highest >
			width_add(table, conversion->width, position, MAX_WIDTHS_AHEAD) &&
		key_as_bound(table, highest) > GetCurrentTimestamp() + MAX_USECS_AHEAD)
		conversion_refuse(conversion, ERRCODE_CHECK_VIOLATION,
						  psprintf("A row has \"%s\" = %s, and the first partition would take all new rows until then.",
								   table->key_column,
								   key_literal(table->key_type, highest)),
						  "Correct or delete the rows that are so far ahead.");
}

/* The margin lasts until the next partition is made, in a later step. */
int64
conversion_choose_bound(const Conversion *conversion)
{
	const PartitionedTable *table = &conversion->table;
	Width width = conversion->width;
	KeyScan keys = conversion->keys;
	int64 position = BOUND_MIN;
	int64 bound;

	new_keys_add_to(&keys);
	if (keys.nulls > 0)
		conversion_refuse(conversion, ERRCODE_NOT_NULL_VIOLATION,
						  psprintf("Column \"%s\" has NULLs, and no partition takes those.",
								   table->key_column),
						  "Give those rows a value, and make the column NOT NULL.");
	if (table->is_by_time)
	{
		int64 margin = table->key_type == DATEOID ?
						   MARGIN_USECS :
						   Min(MARGIN_USECS, width.keys);

		position = bound_as_key(table, GetCurrentTimestamp() + margin);
		check_not_far_ahead(conversion, position, keys.highest);
		position = Max(position, keys.highest);
	}
	else
	{
		(void) partitions_sequence_position(table, &position);
		position = Max(position, keys.highest);
		position =
			position == BOUND_MIN ? 0 : width_add(table, width, position, 1);
	}

	bound = position == BOUND_MAX ?
				BOUND_MAX :
				width_step_past(table, width,
								width_round_down(table, width, position),
								position);
	if (bound == BOUND_MAX)
		conversion_refuse(conversion, ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE,
						  psprintf("The type of column \"%s\" has no room for a second partition.",
								   table->key_column),
						  "Choose a smaller width, or a larger type.");
	return bound;
}

/* Writes that the trigger missed may have any key. */
static void
check_version(const Conversion *conversion)
{
	const Row *row =
		query_row(CONVERSION_VERSION, q_oid(conversion->table.relation));

	if (row == NULL || strcmp(row_text(row, 0), conversion->version) != 0)
		conversion_refuse(conversion, ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
						  "It was altered, truncated or rewritten meanwhile.",
						  "Try again.");
}

static void
run_statements(const List *statements)
{
	foreach_ptr(char, statement, statements)
		query_as(GetUserId(), statement);
}

/* Give up the names of the table and of its indexes. */
static void
rename_away(Oid relation)
{
	Oid schema = get_rel_namespace(relation);

	foreach_row(row,
				query("SELECT indexrelid FROM pg_index WHERE indrelid = $1"
					  " UNION ALL SELECT $1",
					  q_oid(relation)))
		caller_ddl("ALTER TABLE %s RENAME TO %s",
				   relation_name(row_oid(row, 0)),
				   quote_identifier(partition_choose_name(row_oid(row, 0),
														  schema, "first")));
}

/* With no privileges but its owner's, whatever the default ones are */
static Oid
create_parent(const Conversion *conversion)
{
	const PartitionedTable *table = &conversion->table;
	Oid plain = table->relation;
	Oid tablespace = get_rel_tablespace(plain);
	Oid parent;

	caller_ddl("CREATE TABLE %s (LIKE %s INCLUDING ALL EXCLUDING CONSTRAINTS"
			   " EXCLUDING IDENTITY EXCLUDING INDEXES) PARTITION BY RANGE (%s) %s;"
			   "ALTER TABLE %s OWNER TO %s",
			   table->name, relation_name(plain),
			   quote_identifier(table->key_column),
			   OidIsValid(tablespace) ?
				   psprintf("TABLESPACE %s",
							quote_identifier(get_tablespace_name(tablespace))) :
				   "",
			   table->name,
			   quote_identifier(
				   GetUserNameFromId(conversion->store.owner, false)));
	parent =
		get_relname_relid(conversion->table_name, get_rel_namespace(plain));
	foreach_row(row,
				query("SELECT DISTINCT " ROLE_NAME(
						  "grantee") " FROM pg_class, aclexplode(relacl)"
									 " WHERE oid = $1 AND grantee <> relowner",
					  q_oid(parent)))
		caller_ddl("REVOKE ALL ON %s FROM %s", table->name, row_text(row, 0));
	return parent;
}

/* The CHECK spares the attach its scan.  We know that it holds. */
static void
attach_first(const Conversion *conversion, Oid parent)
{
	PartitionedTable table = conversion->table;
	Oid first = table.relation;
	const char *key = quote_identifier(table.key_column);

	table.relation = parent;
	table_add_proven_check(first, BOUND_CHECK,
						   psprintf("%s IS NOT NULL AND %s < %s", key, key,
									key_literal(table.key_type,
												conversion->bound)));
	partition_attach(&table, first,
					 partition_bounds_sql(&table,
										  (KeyRange){BOUND_MIN,
													 conversion->bound}));
	caller_ddl("ALTER TABLE %s DROP CONSTRAINT " BOUND_CHECK
			   ", NO FORCE ROW LEVEL SECURITY",
			   relation_name(first));
	partition_limit_grants(&table, first);
}

static void
create_store(const Conversion *conversion)
{
	const Row *schema =
		query_row("SELECT extnamespace::regnamespace::text FROM pg_extension"
				  " WHERE extname = '" EXTENSION_NAME "'");

	query_as(GetUserId(),
			 psprintf("SELECT %s.reclaim_store_create($1, 'partitions', $2, $3, $4, $5::regrole)",
					  row_text(schema, 0)),
			 q_text(conversion->store.name), q_text(conversion->table.name),
			 q_datum(INTERVALOID, IntervalPGetDatum(conversion->grace)),
			 q_settings(&conversion->store.settings),
			 q_oid(conversion->store.owner));
}

static void
replace_table(void *arg)
{
	Conversion *conversion = arg;
	Oid plain = conversion->table.relation;
	ConversionScript script;
	Oid parent;

	check_version(conversion);
	conversion_precheck(conversion);
	conversion->bound = conversion_choose_bound(conversion);
	script = conversion_script(conversion);

	seal_drop_triggers(&conversion->store, plain);
	run_statements(script.take_off);
	rename_away(plain);
	parent = create_parent(conversion);
	table_move_identities(plain, parent);
	run_statements(script.put_on);
	attach_first(conversion, parent);
	run_statements(script.finish);
	create_store(conversion);
}

static void
swap_locked(void *conversion)
{
	call_with_store_settings(&((Conversion *) conversion)->store, GetUserId(),
							 replace_table, conversion);
}

/* Users lock a view before its table. */
void
conversion_swap(void *arg)
{
	Conversion *conversion = arg;
	Oid plain = conversion->table.relation;
	List *requests = NIL;

	foreach_oid(view, conversion_views(conversion))
		requests = request_lock(requests, view, AccessExclusiveLock);
	requests = request_lock(requests, plain, AccessExclusiveLock);
	requests = request_neighbour_locks(requests, plain, AccessExclusiveLock);
	locks_run(conversion->limit, requests, swap_locked, conversion);
}
