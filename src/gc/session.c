/*
 * session.c
 *		Sessions, which hold keys until they are closed or their lease ends.
 *
 * Whoever adds a hold key-share-locks the session's row.  The row goes only
 * under a lock that conflicts with that, so no hold outlives it.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "core/wake.h"
#include "gc/fence.h"
#include "gc/gc.h"
#include "gc/session.h"

PG_FUNCTION_INFO_V1(gc_session_open);
PG_FUNCTION_INFO_V1(gc_session_hold);
PG_FUNCTION_INFO_V1(gc_session_release);
PG_FUNCTION_INFO_V1(gc_session_renew);
PG_FUNCTION_INFO_V1(gc_session_close);
PG_FUNCTION_INFO_V1(gc_expect);

#define EXPIRY_BATCH 200

/* Ids fit a JavaScript number. */
#define ID_BITS 53

typedef struct Session
{
	int64 id;
	const Dataset *collection; /* NULL: there is no such session */
	bool is_over;
} Session;

static int64
open_session(const Dataset *collection, const char *purpose, Datum ttl)
{
	const Row *row = NULL;

	(void) interval_usecs(DatumGetIntervalP(ttl), "ttl");
	while (row == NULL)
	{
		uint64 id;

		if (!pg_strong_random(&id, sizeof(id)))
			elog(ERROR, "could not draw a session id");
		row =
			query_row("INSERT INTO reclaim.gc_session"
					  " SELECT $1, $2, $3, $4, t, t, t + reclaim.fixed($4)"
					  " FROM clock_timestamp() t ON CONFLICT DO NOTHING RETURNING id",
					  q_bigint((int64) (id >> (64 - ID_BITS))),
					  q_int(collection->id), q_text(purpose),
					  q_datum(INTERVALOID, ttl));
	}
	return row_bigint(row, 0);
}

static Session
find_session(FunctionCallInfo fcinfo)
{
	Session session = {arg_bigint(fcinfo, 0, "session")};
	const Row *row;

	PreventCommandIfReadOnly("using a session");
	row =
		query_row("SELECT collection_id FROM reclaim.gc_session WHERE id = $1",
				  q_bigint(session.id));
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

static void
hold_keys(const Dataset *collection, int64 session, const List *keys)
{
	Writer *writer = writer_begin(collection);

	foreach_ptr(Key, key, keys)
		writer_claim(key->text, writer);
	query("INSERT INTO reclaim.gc_hold SELECT $1, $2, k FROM unnest($3) k"
		  " WHERE NOT EXISTS (SELECT FROM reclaim.gc_hold"
		  "  WHERE session_id = $2 AND key = k OFFSET 0)",
		  q_int(collection->id), q_bigint(session), q_keys(keys));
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
			  keys);
	PG_RETURN_VOID();
}

Datum
gc_session_hold(PG_FUNCTION_ARGS)
{
	Session session = live_session(fcinfo);

	hold_keys(session.collection, session.id,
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
		  " expires_at = clock_timestamp() + reclaim.fixed(expires_at - renewed_at)"
		  " WHERE id = $1 AND NOT closed",
		  q_bigint(live_session(fcinfo).id));
	PG_RETURN_VOID();
}

/* The row stays for the judge, along with any hold that is being added. */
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
	query("UPDATE reclaim.gc_session SET closed = true, expires_at = '-infinity'"
		  " WHERE id = $1",
		  q_bigint(session.id));
	query(RELEASE("session_id = $1"), q_bigint(session.id));
	wake_at_commit();
	PG_RETURN_VOID();
}
