/*
 * reference_query.c
 *		Who refers to these keys, in this database and on the nodes?
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/resowner.h"

#include "rules/gc/cluster/node.h"
#include "rules/gc/links.h"
#include "rules/gc/reference_query.h"
#include "rules/gc/search/keep.h"
#include "rules/gc/session.h"
#include "rules/gc/track/lookup.h"
#include "runtime/step.h"

/*
 * After this many crossings between nodes, it is cheaper to fetch every link.
 */
#define MAX_CROSSINGS 8

typedef struct RootSearch
{
	ReferenceQuery *ref_query;
	const List *keys;
	bool every_row;
	List *answers;
} RootSearch;

static void
count_key(const char *key, void *set)
{
	keyset_find(set, key)->count++;
}

/* One Reference for each tracked source and wanted key that it names */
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
				answers =
					add_reference(answers,
								  (Reference){key->text, "row", table,
											  source->expression, key->count});
			key->count = 0;
		}
	}
	return answers;
}

/* The aliases and sessions that name the keys */
static List *
find_names(const ReferenceQuery *ref_query, const List *keys,
		   Snapshot snapshot)
{
	const Dataset *collection = ref_query->collection;

	return references_from(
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
							 q_bool(ref_query->ignores_expired))));
}

/* Read rows, aliases and sessions in one snapshot, and gc_keep()'s patterns. */
static void
find_roots(void *arg)
{
	RootSearch *search = arg;
	ReferenceQuery *ref_query = search->ref_query;
	Lookup *lookup = lookup_begin(ref_query->collection, ref_query->yields);
	KeySet *wanted = keyset_create();

	foreach_ptr(Key, key, search->keys)
		keyset_add(wanted, key->text);
	search->answers =
		list_concat(find_rows(lookup, wanted, search->every_row),
					find_names(ref_query, search->keys, lookup->snapshot));
	search->answers =
		list_concat(search->answers,
					keep_find(ref_query->collection, search->keys));
	ref_query->has_scanned |= lookup->has_scanned;
	lookup_end(lookup);
}

List *
reference_query_local(ReferenceQuery *ref_query, Question question,
					  const List *keys)
{
	RootSearch search = {ref_query, keys, question == ASK_REFERENCES};

	if (question == ASK_ROOTED || question == ASK_REFERENCES)
		run_and_roll_back(find_roots, &search);
	if (question == ASK_ROOTED)
		return search.answers;
	return list_concat(search.answers,
					   links_find(ref_query->collection, question, keys));
}

/* Put one question to this database and to each node. */
static List *
ask_all(ReferenceQuery *ref_query, List *nodes, Question question,
		const List *keys)
{
	List *answers = reference_query_local(ref_query, question, keys);

	if (nodes == NIL)
		return answers;
	nodes_ask(nodes, &(Request){"inquire",
								NUMBERS(question, ref_query->yields,
										ref_query->ignores_expired),
								keys});
	nodes_check(nodes);
	foreach_ptr(Peer, node, nodes)
		answers = list_concat(answers, node->answers);
	return answers;
}

/* Add to "reached" all that the frontier leads to, by these links. */
static void
reach_in_memory(KeySet *reached, List *frontier, const List *links,
				bool forward)
{
	KeySet *graph = keyset_create();

	foreach_ptr(Reference, link, links)
	{
		Key *near = keyset_add(graph, forward ? link->holder : link->key);

		near->dependents =
			lappend(near->dependents,
					keyset_add(graph, forward ? link->key : link->holder));
	}
	for (int i = 0; i < list_length(frontier); i++)
	{
		const Key *near =
			keyset_add(graph, ((Key *) list_nth(frontier, i))->text);

		foreach_ptr(Key, far, near->dependents)
			if (!keyset_find(reached, far->text))
				frontier = lappend(frontier, keyset_add(reached, far->text));
	}
}

/*
 * Follow links across nodes.  Each node follows its own links to their end,
 * and the keys that any of them reached are the next round's start.
 */
static List *
reach_across(ReferenceQuery *ref_query, List *nodes, Question direction,
			 const List *keys)
{
	KeySet *reached = keyset_create();
	List *frontier = list_copy(keys);
	List *answers = NIL;

	for (int i = 0; i < MAX_CROSSINGS && frontier != NIL; i++)
	{
		const List *found = ask_all(ref_query, nodes, direction, frontier);

		frontier = NIL;
		foreach_ptr(Reference, answer, found)
			if (!keyset_find(reached, answer->key))
				frontier = lappend(frontier, keyset_add(reached, answer->key));
	}
	if (frontier != NIL)
		reach_in_memory(reached, frontier,
						ask_all(ref_query, nodes, ASK_ALL_LINKS, NIL),
						direction == ASK_DESCENDANTS);
	foreach_ptr(Key, key, reached->keys)
		answers = add_reference(answers, (Reference){key->text});
	return answers;
}

List *
reference_query(ReferenceQuery *ref_query, Question question, const List *keys)
{
	List *nodes;

	if (keys == NIL)
		return NIL;
	nodes = nodes_of(ref_query->collection);
	if (nodes && (question == ASK_DESCENDANTS || question == ASK_ANCESTORS))
		return reach_across(ref_query, nodes, question, keys);
	return ask_all(ref_query, nodes, question, keys);
}
