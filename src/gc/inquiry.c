/*
 * inquiry.c
 *		The questions that a collection's nodes answer about a batch of keys.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/resowner.h"

#include "gc/inquiry.h"
#include "gc/lookup.h"
#include "gc/session.h"

static List *
add_answer(List *answers, Answer answer)
{
	Answer *copy = palloc(sizeof(Answer));

	*copy = answer;
	return lappend(answers, copy);
}

/* From rows of (key, kind, holder, detail, since) */
static List *
answers_from(const Rows *rows)
{
	List *answers = NIL;

	foreach_row(row, rows)
		answers =
			add_answer(answers, (Answer){row_text(row, 0), row_text(row, 1),
										 row_text(row, 2), row_text(row, 3), 1,
										 row_time(row, 4)});
	return answers;
}

static void
count_key(const char *key, void *set)
{
	keyset_find(set, key)->count++;
}

static List *
find_rows(Lookup *lookup, KeySet *wanted, bool every_row)
{
	List *answers = NIL;

	foreach_ptr(Source, source, lookup->sources)
	{
		const char *table = table_name(source->table);

		lookup_find(lookup, source, source->table, wanted, every_row,
					count_key, wanted);
		foreach_ptr(Key, key, wanted->keys)
		{
			if (key->count > 0)
				answers = add_answer(answers,
									 (Answer){key->text, "row", table,
											  source->expression, key->count});
			key->count = 0;
		}
	}
	return answers;
}

static List *
find_names(const Inquiry *inquiry, const List *keys, Snapshot snapshot)
{
	const Dataset *collection = inquiry->collection;

	return answers_from(
		query_run(&(QueryMode){.snapshot = snapshot, .keep_plan = true},
				  "SELECT a.key, 'alias', a.alias, NULL, a.since"
				  "  FROM unnest($2) k JOIN reclaim.gc_alias a ON a.collection_id = $1 AND a.key = k"
				  "  WHERE EXISTS (SELECT FROM reclaim.gc_alias WHERE collection_id = $1)"
				  " UNION ALL SELECT DISTINCT h.key, 'session', s.id::text, format('%s until %s',"
				  "   CASE s.purpose WHEN 'upload' THEN 'expected' ELSE 'leased' END, s.expires_at),"
				  "   s.opened_at"
				  "  FROM unnest($2) k JOIN reclaim.gc_hold h ON h.collection_id = $1 AND h.key = k"
				  "  JOIN reclaim.gc_session s ON s.id = h.session_id"
				  "  WHERE EXISTS (SELECT FROM reclaim.gc_hold WHERE collection_id = $1)"
				  "   AND NOT ($3 AND" SESSION_IS_OVER ")",
				  QUERY_ARGS(q_int(collection->id), q_keys(keys),
							 q_bool(inquiry->ignores_expired))));
}

/*
 * Rolling the subtransaction back lets go of the tables' locks, so that DDL
 * does not wait for whatever the caller does next.
 */
static List *
find_roots(Inquiry *inquiry, const List *keys, bool every_row)
{
	MemoryContext memory = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;
	KeySet *wanted = keyset_create();
	List *volatile answers = NIL;
	ErrorData *volatile error = NULL;

	foreach_ptr(Key, key, keys)
		keyset_add(wanted, key->text);

	BeginInternalSubTransaction(NULL);
	MemoryContextSwitchTo(memory);
	PG_TRY();
	{
		Lookup *lookup = lookup_begin(inquiry->collection, inquiry->yields);

		answers = list_concat(find_rows(lookup, wanted, every_row),
							  find_names(inquiry, keys, lookup->snapshot));
		inquiry->has_scanned |= lookup->has_scanned;
		lookup_end(lookup);
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(memory);
		error = CopyErrorData();
		FlushErrorState();
	}
	PG_END_TRY();
	RollbackAndReleaseCurrentSubTransaction();
	MemoryContextSwitchTo(memory);
	CurrentResourceOwner = owner;
	if (error)
		ReThrowError(error);
	return answers;
}

#define REACH(near, far) \
	query("WITH RECURSIVE reach (key) AS (SELECT l." far " FROM unnest($2) k" \
		  "  JOIN reclaim.gc_link l ON l.collection_id = $1 AND l." near \
		  " = k" \
		  " UNION SELECT l." far " FROM reach r" \
		  "  JOIN reclaim.gc_link l ON l.collection_id = $1 AND l." near \
		  " = r.key)" \
		  " SELECT key, NULL, NULL, NULL, NULL::timestamptz FROM reach", \
		  id, q_keys(keys))

static List *
find_links(const Inquiry *inquiry, Question question, const List *keys)
{
	QueryArg id = q_int(inquiry->collection->id);

	if (!query_row("SELECT FROM reclaim.gc_link WHERE collection_id = $1 LIMIT 1",
				   id))
		return NIL;
	if (question == ASK_DESCENDANTS)
		return answers_from(REACH("from_key", "to_key"));
	if (question == ASK_ANCESTORS)
		return answers_from(REACH("to_key", "from_key"));
	return answers_from(
		query("SELECT l.to_key, 'link', l.from_key, NULL, NULL::timestamptz"
			  " FROM unnest($2) k, LATERAL (SELECT * FROM reclaim.gc_link"
			  "  WHERE collection_id = $1 AND to_key = k OFFSET 0) l",
			  id, q_keys(keys)));
}

List *
inquire(Inquiry *inquiry, Question question, const List *keys)
{
	List *answers = NIL;

	if (keys == NIL)
		return NIL;
	if (question == ASK_ROOTED || question == ASK_REFERENCES)
		answers = find_roots(inquiry, keys, question == ASK_REFERENCES);
	if (question != ASK_ROOTED)
		answers = list_concat(answers, find_links(inquiry, question, keys));
	return answers;
}
