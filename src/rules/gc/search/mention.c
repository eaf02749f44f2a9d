/*
 * mention.c
 *		The mentions that were found, and the holds that they are.
 */
#include "postgres.h"

#include "base/schema.h"
#include "rules/gc/search/keep.h"
#include "rules/gc/search/mention.h"

void
mentions_record(const Dataset *collection, const Finding *finding,
				const List *keys, bool by_sweep)
{
	int64 *sizes = palloc(sizeof(int64) * list_length(keys));

	foreach_ptr(Key, key, keys)
		sizes[foreach_current_index(key)] = key->bytes;
	query("INSERT INTO reclaim.gc_mention"
		  " SELECT $1, key, $4, $5, $6, $7, $8, $9, bytes, now(), clock_timestamp()"
		  " FROM unnest($2, $3) k (key, bytes)"
		  " ON CONFLICT (collection_id, key, node, tbl, col) DO UPDATE"
		  " SET how = $7, hint = $8, by_sweep = $9, found_at = excluded.found_at",
		  q_int(collection->id), q_keys(keys),
		  q_bigints(sizes, list_length(keys)), q_text(finding->node),
		  q_text(finding->table), q_text(finding->column),
		  q_text(finding->how), q_text(finding->hint), q_bool(by_sweep));
}

void
mentions_forget_swept(const Dataset *collection)
{
	query("DELETE FROM reclaim.gc_mention WHERE ctid = ANY (ARRAY("
		  " SELECT ctid FROM reclaim.gc_mention WHERE collection_id = $1 AND by_sweep"
		  " FOR UPDATE SKIP LOCKED))",
		  q_int(collection->id));
}

/* Most collections have none, and skip the lookups. */
static bool
has_mentions(const Dataset *collection)
{
	return schema_is_current() &&
		   query_row("SELECT FROM reclaim.gc_mention WHERE collection_id = $1 LIMIT 1",
					 q_int(collection->id));
}

void
mentions_forget(const Dataset *collection, const List *keys)
{
	if (keys != NIL && has_mentions(collection))
		query("DELETE FROM reclaim.gc_mention WHERE ctid = ANY (ARRAY("
			  " SELECT m.ctid FROM unnest($2) k, LATERAL (SELECT ctid FROM reclaim.gc_mention"
			  "  WHERE collection_id = $1 AND key = k FOR UPDATE SKIP LOCKED) m))",
			  q_int(collection->id), q_keys(keys));
}

KeySet *
mentions_find(const Dataset *collection, const List *keys)
{
	if (keys == NIL || !has_mentions(collection))
		return keyset_create();
	return keyset_add_rows(keyset_create(),
						   query("SELECT k FROM unnest($2) k, LATERAL (SELECT FROM reclaim.gc_mention"
								 " WHERE collection_id = $1 AND key = k LIMIT 1) m",
								 q_int(collection->id), q_keys(keys)));
}

const char *
mention_hint(const Dataset *collection, const Finding *finding,
			 const char *key)
{
	return finding->hint ? finding->hint :
						   psprintf("SELECT gc_keep(%s, ARRAY[%s]);",
									sql_literal(collection->name),
									sql_literal(keep_pattern_for(key)));
}

static const char *
describe(const Finding *finding)
{
	if (strcmp(finding->how, "default") == 0)
		return "the column's default names it";
	if (strcmp(finding->how, "link") == 0)
		return "a row names a symbolic link to it";
	if (finding->hint == NULL)
		return "a row names it in a spelling that cannot be tracked; if no row there needs its object, call gc_ignore()";
	if (strstr(finding->hint, "prefix => true"))
		return "a row names its folder; if no row there needs what is in it, call gc_ignore() instead";
	if (strstr(finding->hint, "gc_track("))
		return "a row names it; if no row there needs its object, call gc_ignore() instead";
	return "its name is in a row's text; follow the hint only if no row there needs its object";
}

static List *
holds_on(const Dataset *collection, const char *key, bool by_sweep,
		 int64 *bytes)
{
	List *holds = NIL;

	if (!schema_is_current())
		return NIL;
	foreach_row(row,
				query("SELECT node, tbl, col, how, hint, since, bytes"
					  " FROM reclaim.gc_mention"
					  " WHERE collection_id = $1 AND key = $2 AND (by_sweep OR NOT $3)"
					  " ORDER BY node, tbl, col",
					  q_int(collection->id), q_text(key), q_bool(by_sweep)))
	{
		Finding finding = {row_text(row, 0), row_text(row, 1),
						   row_text(row, 2), row_text(row, 3),
						   row_text(row, 4)};

		holds =
			add_hold(holds, .kind = "mention",
					 .holder = finding_holder(&finding),
					 .since = row_time(row, 5), .detail = describe(&finding),
					 .hint = mention_hint(collection, &finding, key));
		if (bytes)
			*bytes = row_bigint(row, 6);
	}
	return holds;
}

List *
mention_holds(const Dataset *collection, const char *key)
{
	return holds_on(collection, key, false, NULL);
}

List *
swept_mention_holds(const Dataset *collection, const char *key, int64 *bytes)
{
	return holds_on(collection, key, true, bytes);
}
