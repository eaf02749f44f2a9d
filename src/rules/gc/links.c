/*
 * links.c
 *		The links between objects that this database has.
 */
#include "postgres.h"

#include "model/object_state.h"
#include "rules/gc/links.h"

#define REACH(near, far) \
	query("WITH RECURSIVE reach (key) AS (SELECT l." far " FROM unnest($2) k" \
		  "  JOIN reclaim.gc_link l ON l.collection_id = $1 AND l." near \
		  " = k" \
		  " UNION SELECT l." far " FROM reach r" \
		  "  JOIN reclaim.gc_link l ON l.collection_id = $1 AND l." near \
		  " = r.key)" \
		  " SELECT key, NULL, NULL, NULL, NULL::timestamptz FROM reach", \
		  id, q_keys(keys))

/* Most collections have no links, and skip the queries below. */
static bool
has_links(const Dataset *collection)
{
	return query_row("SELECT FROM reclaim.gc_link WHERE collection_id = $1 LIMIT 1",
					 q_int(collection->id)) != NULL;
}

List *
links_find(const Dataset *collection, Question question, const List *keys)
{
	QueryArg id = q_int(collection->id);

	if (!has_links(collection))
		return NIL;
	if (question == ASK_ALL_LINKS)
		return references_from(
			query("SELECT to_key, 'link', from_key, NULL, NULL::timestamptz"
				  " FROM reclaim.gc_link WHERE collection_id = $1",
				  id));
	if (question == ASK_DESCENDANTS)
		return references_from(REACH("from_key", "to_key"));
	if (question == ASK_ANCESTORS)
		return references_from(REACH("to_key", "from_key"));
	return references_from(
		query("SELECT l.to_key, 'link', l.from_key, NULL, NULL::timestamptz"
			  " FROM unnest($2) k, LATERAL (SELECT * FROM reclaim.gc_link"
			  "  WHERE collection_id = $1 AND to_key = k OFFSET 0) l",
			  id, q_keys(keys)));
}

bool
links_remove(const Dataset *collection, const List *gone)
{
	QueryArg id = q_int(collection->id);
	QueryArg keys;

	if (!has_links(collection))
		return false;
	keys = q_keys(gone);
	query("DELETE FROM reclaim.gc_link WHERE ctid = ANY (ARRAY("
		  " SELECT l.ctid FROM unnest($2) k, LATERAL (SELECT ctid FROM reclaim.gc_link"
		  "  WHERE collection_id = $1 AND to_key = k OFFSET 0) l))",
		  id, keys);
	return row_bool(query_row("WITH cut AS (DELETE FROM reclaim.gc_link"
							  "  WHERE collection_id = $1 AND from_key = ANY ($2) RETURNING to_key),"
							  " queued AS (INSERT INTO reclaim.gc_queue SELECT $1, to_key FROM cut"
							  "  WHERE NOT EXISTS (SELECT FROM reclaim.object"
							  "   WHERE store_id = $3 AND key = to_key AND state <>" SQL_LIVE
							  "))"
							  " SELECT EXISTS (SELECT FROM cut)",
							  id, keys,
							  q_int(collection->store ? collection->store->id :
														0)),
					0);
}
