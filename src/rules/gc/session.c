/*
 * session.c
 *		Sessions, which hold keys until they are closed or their lease ends.
 *
 * Whoever adds a hold key-share-locks the session's row.  The row goes only
 * under a lock that conflicts with that, so no hold outlives it.
 *
 * An id says which collection it is of, so that a node can take up a session
 * that it has not heard of without asking anyone.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "model/dataset.h"
#include "rules/gc/gc.h"
#include "rules/gc/session.h"
#include "rules/gc/track/fence.h"
#include "runtime/wake.h"

PG_FUNCTION_INFO_V1(gc_session_open);
PG_FUNCTION_INFO_V1(gc_session_hold);
PG_FUNCTION_INFO_V1(gc_session_release);
PG_FUNCTION_INFO_V1(gc_session_renew);
PG_FUNCTION_INFO_V1(gc_session_close);
PG_FUNCTION_INFO_V1(gc_expect);

#define EXPIRY_BATCH 200

#define TAG_BITS 19
#define RANDOM_BITS 44

/* SQL: when a closed session's row may go.  Other nodes have to hear of it. */
#define KEPT_UNTIL(id) \
	" CASE WHEN" IS_SHARED( \
		id) "THEN now() + interval '1 day' ELSE '-infinity' END "

typedef struct Session
{
	int64 id;
	const Dataset *collection; /* NULL: there is no such session */
	bool is_over;
} Session;

/* A random number of so many bits */
static int64
draw(int bits)
{
	uint64 value;

	if (!pg_strong_random(&value, sizeof(value)))
		elog(ERROR, "could not draw a random number");
	return (int64) (value >> (64 - bits));
}

int32
session_tag_draw(void)
{
	return (int32) draw(TAG_BITS) | 1 << (TAG_BITS - 1);
}

static int64
open_session(const Dataset *collection, const char *purpose, Datum ttl)
{
	const Rows *added;

	(void) interval_usecs(DatumGetIntervalP(ttl), "ttl");
	added =
		query("INSERT INTO reclaim.gc_session"
			  " SELECT (session_tag::bigint << $5) | $1, id, $3, $4, t, t,"
			  "  t + reclaim.fixed($4)"
			  " FROM reclaim.gc_collection, clock_timestamp() t WHERE id = $2"
			  " ON CONFLICT DO NOTHING RETURNING id",
			  q_bigint(draw(RANDOM_BITS)), q_int(collection->id),
			  q_text(purpose), q_datum(INTERVALOID, ttl), q_int(RANDOM_BITS));
	if (added->nrows == 0)
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg("could not draw a new session id"),
				errhint("Try again."));
	return row_bigint(added->rows, 0);
}

/*
 * Make a local record of a session that another node opened.  Its lease is
 * kept by that node and the coordinator.
 */
static const Row *
take_up(int64 id)
{
	const Rows *shared =
		query("SELECT id FROM reclaim.gc_collection c"
			  " WHERE session_tag = $1 >> $2 AND" IS_SHARED("c.id"),
			  q_bigint(id), q_int(RANDOM_BITS));

	if (shared->nrows != 1)
		return NULL;
	query("INSERT INTO reclaim.gc_session"
		  " VALUES ($1, $2, 'session', NULL, now(), '-infinity', now() + interval '1 hour')"
		  " ON CONFLICT DO NOTHING",
		  q_bigint(id), q_int(row_int(shared->rows, 0)));
	return shared->rows;
}

/* The session in the first argument, locked against expiry */
static Session
find_session(FunctionCallInfo fcinfo)
{
	Session session = {arg_bigint(fcinfo, 0, "session")};
	const Row *row;

	PreventCommandIfReadOnly("using a session");
	row =
		query_row("SELECT collection_id FROM reclaim.gc_session WHERE id = $1",
				  q_bigint(session.id));
	if (row == NULL)
		row = take_up(session.id);
	session.collection = row ? dataset_get(row_int(row, 0)) : NULL;
	if (session.collection == NULL)
		return session;
	check_user_may_use(session.collection->owner, "collection",
					   session.collection->name);

	row = query_row("SELECT closed OR" SESSION_IS_OVER
					"FROM reclaim.gc_session s WHERE id = $1 FOR KEY SHARE",
					q_bigint(session.id));
	session.is_over = row == NULL || row_bool(row, 0);
	return session;
}

static void
report_no_session(int level)
{
	ereport(level, errcode(ERRCODE_UNDEFINED_OBJECT),
			errmsg("there is no such open session"),
			errdetail("It was closed, has expired, or never existed."),
			errhint("The view reclaim.sessions lists the sessions."));
}

static Session
live_session(FunctionCallInfo fcinfo)
{
	Session session = find_session(fcinfo);

	if (session.collection == NULL || session.is_over)
		report_no_session(ERROR);
	return session;
}

/* A new session has no holds, and looking would fail SERIALIZABLE writers. */
static void
hold_keys(const Dataset *collection, int64 session, bool is_new,
		  const List *keys)
{
	Writer *writer = writer_begin(collection);

	foreach_ptr(Key, key, keys)
		writer_claim(key->text, writer);
	query("INSERT INTO reclaim.gc_hold SELECT $1, $2, k FROM unnest($3) k"
		  " WHERE $4 OR NOT EXISTS (SELECT FROM reclaim.gc_hold"
		  "  WHERE session_id = $2 AND key = k OFFSET 0)",
		  q_int(collection->id), q_bigint(session), q_keys(keys),
		  q_bool(is_new));
}

#define RELEASE(holds) \
	"WITH gone AS (DELETE FROM reclaim.gc_hold WHERE " holds \
	" RETURNING collection_id, key)" \
	" INSERT INTO reclaim.gc_queue SELECT * FROM gone"

bool
sessions_expire(const Dataset *collection)
{
	const Rows *over =
		query("SELECT id FROM reclaim.gc_session s WHERE collection_id = $1"
			  " AND" SESSION_IS_OVER "LIMIT $2 FOR UPDATE SKIP LOCKED",
			  q_int(collection->id), q_int(EXPIRY_BATCH));

	foreach_row(row, over)
	{
		QueryArg id = q_bigint(row_bigint(row, 0));

		query(RELEASE("session_id = $1"), id);
		query("DELETE FROM reclaim.gc_session WHERE id = $1", id);
	}
	return over->nrows == EXPIRY_BATCH;
}

void
sessions_close(const Dataset *collection, QueryArg ids, bool announced)
{
	query("INSERT INTO reclaim.gc_session"
		  " SELECT u, $1, 'session', NULL, now(), '-infinity', now() FROM unnest($2) u"
		  " ON CONFLICT DO NOTHING",
		  q_int(collection->id), ids);
	query("UPDATE reclaim.gc_session SET closed = true, announced = $3,"
		  " closed_xid = pg_current_xact_id(),"
		  " expires_at =" KEPT_UNTIL(
			  "$1") "WHERE id = ANY (ARRAY("
					"  SELECT id FROM reclaim.gc_session WHERE id = ANY ($2) AND collection_id = $1"
					"   AND (NOT closed OR $3 AND NOT announced) FOR UPDATE SKIP LOCKED))",
		  q_int(collection->id), ids, q_bool(announced));
	query(RELEASE("session_id = ANY (ARRAY(SELECT id FROM reclaim.gc_session"
				  " WHERE id = ANY ($1) AND closed))"),
		  ids);
}

Datum
gc_session_open(PG_FUNCTION_ARGS)
{
	PG_RETURN_INT64(open_session(dataset_from_arg(fcinfo, &gc_rule), "session",
								 arg_datum(fcinfo, 1, "ttl")));
}

Datum
gc_expect(PG_FUNCTION_ARGS)
{
	const Dataset *collection = dataset_from_arg(fcinfo, &gc_rule);
	const List *keys = arg_keys(collection, fcinfo, 1, "keys");

	hold_keys(collection,
			  open_session(collection, "upload", arg_datum(fcinfo, 2, "ttl")),
			  true, keys);
	PG_RETURN_VOID();
}

Datum
gc_session_hold(PG_FUNCTION_ARGS)
{
	Session session = live_session(fcinfo);

	hold_keys(session.collection, session.id, false,
			  arg_keys(session.collection, fcinfo, 1, "keys"));
	PG_RETURN_VOID();
}

Datum
gc_session_release(PG_FUNCTION_ARGS)
{
	Session session = live_session(fcinfo);

	writer_begin(session.collection);
	query(RELEASE("session_id = $1 AND key = ANY ($2)"), q_bigint(session.id),
		  q_keys(arg_keys(session.collection, fcinfo, 1, "keys")));
	wake_at_commit();
	PG_RETURN_VOID();
}

Datum
gc_session_renew(PG_FUNCTION_ARGS)
{
	query("UPDATE reclaim.gc_session SET renewed_at = clock_timestamp(),"
		  " expires_at = clock_timestamp() + reclaim.fixed(coalesce(ttl, '1 hour'))"
		  " WHERE id = $1 AND NOT closed",
		  q_bigint(live_session(fcinfo).id));
	PG_RETURN_VOID();
}

/* The row stays until the judge drops it, as a hold may be being added. */
Datum
gc_session_close(PG_FUNCTION_ARGS)
{
	Session session = find_session(fcinfo);

	if (session.collection == NULL)
	{
		report_no_session(WARNING);
		PG_RETURN_VOID();
	}
	writer_begin(session.collection);
	query("UPDATE reclaim.gc_session s SET closed = true, closed_xid = pg_current_xact_id(),"
		  " expires_at =" KEPT_UNTIL("s.collection_id") "WHERE id = $1",
		  q_bigint(session.id));
	query(RELEASE("session_id = $1"), q_bigint(session.id));
	wake_at_commit();
	PG_RETURN_VOID();
}
