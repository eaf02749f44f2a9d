/*
 * object.c
 *		The live objects that a rule tells the core about.
 */
#include "postgres.h"

#include "access/xact.h"

#include "base/server_settings.h"
#include "model/dataset.h"
#include "model/kind.h"
#include "model/object.h"
#include "model/object_state.h"
#include "model/totals.h"
#include "runtime/step.h"

/* An exabyte, which leaves room to add sizes up */
#define MAX_OBJECT_BYTES (INT64CONST(1) << 60)

/*
 * How long a statement waits for stores.  Giving up on a thread takes up to
 * 100 ms more.  An answer that comes at once does not count.
 */
#define WRITER_PATIENCE_MS 350
#define AT_ONCE_MS 5

typedef struct WriterLook
{
	const Store *store;
	Look look;
	int timeout_ms;
} WriterLook;

#define BY_KEY(store, key) \
	METATABLE_KEY(Int32GetDatum((store)->id), CStringGetTextDatum(key))

static void
check_bytes(int64 bytes)
{
	if (bytes < 0 || bytes > MAX_OBJECT_BYTES)
		ereport(ERROR, errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE),
				errmsg("an object's size must be between 0 and 2^60 bytes"));
}

Row *
object_blank(Metatable *table, const Dataset *dataset, const char *key,
			 int64 bytes)
{
	Row *row = metatable_blank(table);

	totals_add(dataset->store->id, true, 1, bytes);
	row_set(row, OBJECT_ID, Int64GetDatum(metatable_next_id("object_id_seq")));
	row_set(row, OBJECT_BYTES, Int64GetDatum(bytes));
	row_set(row, OBJECT_CREATED_AT,
			TimestampTzGetDatum(GetCurrentTimestamp()));
	row_set(row, OBJECT_STORE_ID, Int32GetDatum(dataset->store->id));
	row_set(row, OBJECT_DATASET_ID, Int32GetDatum(dataset->id));
	row_set(row, OBJECT_STATE, CStringGetTextDatum(STATE_LIVE));
	row_set(row, OBJECT_KEY, CStringGetTextDatum(key));
	return row;
}

int64
object_create(const Dataset *dataset, const char *key, int64 bytes)
{
	const Store *store = dataset->store;
	Metatable *table = metatable_begin("object", "object_by_key", true);
	const Row *row;
	int64 id;

	store_check_key(store, key);
	check_bytes(bytes);
	row = metatable_find(table, BY_KEY(store, key));
	if (row)
		ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT),
				errmsg("store \"%s\" already has an object \"%s\"",
					   store->name, key),
				errdetail("It is %s.", row_text(row, OBJECT_STATE)),
				errhint(
					"Use another key. The view reclaim.objects shows whose it is."));

	id = row_bigint(object_blank(table, dataset, key, bytes), OBJECT_ID);
	metatable_add(table);
	metatable_finish(table);
	return id;
}

int64
object_find(const Dataset *dataset, const char *key)
{
	Metatable *table = metatable_begin("object", "object_by_key", false);
	const Row *row = metatable_find(table, BY_KEY(dataset->store, key));
	int64 id = row && row_int(row, OBJECT_DATASET_ID) == dataset->id ?
				   row_bigint(row, OBJECT_ID) :
				   0;

	metatable_finish(table);
	return id;
}

/* NULL if it is gone */
char *
object_key(int64 object)
{
	Metatable *table = metatable_begin("object", "object_pkey", false);
	const Row *row =
		metatable_find(table, METATABLE_KEY(Int64GetDatum(object)));
	char *key = row ? row_text(row, OBJECT_KEY) : NULL;

	metatable_finish(table);
	return key;
}

void
object_resize(Row *row, int64 bytes)
{
	totals_add(row_int(row, OBJECT_STORE_ID),
			   row_is_null(row, OBJECT_CONDEMNED_AT), 0,
			   bytes - row_bigint(row, OBJECT_BYTES));
	row_set(row, OBJECT_BYTES, Int64GetDatum(bytes));
}

static void
change_bytes(const Dataset *dataset, const char *key, int64 bytes, bool add)
{
	Metatable *table = metatable_begin("object", "object_by_key", true);
	Row *row = metatable_find_locked(table, BY_KEY(dataset->store, key));

	check_bytes(bytes);
	if (row)
	{
		bytes += add ? row_bigint(row, OBJECT_BYTES) : 0;
		check_bytes(bytes);
		object_resize(row, bytes);
		metatable_save(table);
	}
	metatable_finish(table);
}

void
object_add_bytes(const Dataset *dataset, const char *key, int64 bytes)
{
	if (bytes != 0)
		change_bytes(dataset, key, bytes, true);
}

void
object_set_bytes(const Dataset *dataset, const char *key, int64 bytes)
{
	change_bytes(dataset, key, bytes, false);
}

void
object_rename(const Store *store, int64 object, const char *key)
{
	query("INSERT INTO reclaim.pin"
		  " SELECT store_id, $3, name, since, until FROM reclaim.pin"
		  " WHERE store_id = $1 AND key = $2 ON CONFLICT DO NOTHING",
		  q_int(store->id), q_text(object_key(object)), q_text(key));
	query("DELETE FROM reclaim.pin WHERE store_id = $1 AND key = $2 AND key <> $3",
		  q_int(store->id), q_text(object_key(object)), q_text(key));
	query("UPDATE reclaim.object SET key = $2 WHERE id = $1", q_bigint(object),
		  q_text(key));
}

/* The purge marks a row under its lock, so either it wins or we do. */
int
objects_rescue(const int64 *objects, int count)
{
	QueryArg ids = q_bigints(objects, count);

	foreach_row(row,
				query("UPDATE reclaim.object SET state =" SQL_LIVE
					  ", condemned_at = NULL,"
					  " condemned_xid = NULL, outlives = NULL," CLEAR_SETBACK
					  " WHERE id = ANY ($1) AND state =" SQL_CONDEMNED
					  "RETURNING store_id, bytes",
					  ids))
		totals_move(row_int(row, 0), true, row_bigint(row, 1));
	return row_int(query_row("SELECT count(*)::int FROM reclaim.object"
							 " WHERE id = ANY ($1) AND state =" SQL_LIVE,
							 ids),
				   0);
}

void
objects_take_over(const Dataset *dataset)
{
	query("UPDATE reclaim.object SET dataset_id = $2 WHERE store_id = $1 AND dataset_id + 0 <> $2",
		  q_int(dataset->store->id), q_int(dataset->id));
}

void
objects_forget(const int64 *objects, int count)
{
	foreach_row(row,
				query("DELETE FROM reclaim.object WHERE id = ANY ($1) AND state <>" SQL_DELETING
					  "RETURNING store_id, condemned_at IS NULL, bytes",
					  q_bigints(objects, count)))
		totals_add(row_int(row, 0), row_bool(row, 1), -1, -row_bigint(row, 2));
}

static void
ask_store(void *arg)
{
	WriterLook *asking = arg;

	asking->store->kind->look(asking->store, &asking->look, 1,
							  asking->timeout_ms);
}

/* The application must go on, so a store that does not say counts as "no". */
static bool
is_surely_absent(const Store *store, const char *key)
{
	static TimestampTz statement;
	static long patience_ms;
	static bool has_warned;
	TimestampTz start = GetCurrentTimestamp();
	WriterLook asking = {store, {key, .problem = "it is too slow"}};

	if (statement != GetCurrentStatementStartTimestamp())
	{
		statement = GetCurrentStatementStartTimestamp();
		patience_ms = WRITER_PATIENCE_MS;
		has_warned = false;
	}
	if (patience_ms > 0)
	{
		const ErrorData *error;
		long waited;

		asking.look.problem = NULL;
		asking.timeout_ms = (int) Min(patience_ms, reclaim_io_timeout_ms);
		error = attempt_in_subtransaction(ask_store, &asking);
		waited = TimestampDifferenceMilliseconds(start, GetCurrentTimestamp());
		patience_ms -= waited > AT_ONCE_MS ? waited : 0;
		if (error)
			asking.look = (Look){key, .problem = error->message};
	}
	if (asking.look.presence == PRESENCE_UNKNOWN && !has_warned)
	{
		has_warned = true;
		ereport(WARNING, errcode(ERRCODE_IO_ERROR),
				errmsg("object \"%s\" of store \"%s\" was deleted, and may not exist again",
					   key, store->name),
				errdetail("The store did not say: %s.", asking.look.problem),
				errhint(
					"The write goes through. reclaim_verify() finds the objects that are missing."));
	}
	return asking.look.presence == PRESENCE_ABSENT;
}

static bool
is_in_history(const Store *store, const char *key)
{
	Metatable *history = metatable_begin("deletion", "deletion_by_key", false);
	const Row *line;

	metatable_seek(history, BY_KEY(store, key));
	do
		line = metatable_next(history);
	while (line && row_bool(line, DELETION_REUSED));
	metatable_finish(history);
	return line != NULL;
}

bool
object_was_deleted(const Store *store, const char *key)
{
	if (!is_in_history(store, key))
		return false;
	if (store->kind->look)
		return is_surely_absent(store, key);

	/* Only a rule that owns its store lets its users announce a reuse. */
	return dataset_owning(store) != NULL;
}

void
object_announce_reuse(const Store *store, const char *key)
{
	if (store->kind->look == NULL && object_was_deleted(store, key))
		query("UPDATE reclaim.deletion SET reused = true"
			  " WHERE store_id = $1 AND key = $2 AND NOT reused",
			  q_int(store->id), q_text(key));
}
