/*
 * trace.c
 *		Which of a batch of keys does something hold?
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"

#include "base/schema.h"
#include "rules/gc/folder/derived.h"
#include "rules/gc/trace.h"
#include "rules/gc/track/expression.h"
#include "rules/gc/track/fence.h"

/* parent_key may give a longer key for every key. */
#define MAX_GENERATIONS 8

Trace *
trace_begin(const Dataset *collection, bool yields)
{
	Trace *trace = palloc(sizeof(Trace));

	*trace = (Trace){{collection, yields}, keyset_create()};
	return trace;
}

Key *
trace_add(Trace *trace, const char *subject)
{
	Key *key = keyset_add(trace->set, subject);

	key->is_subject = true;
	return key;
}

List *
trace_subjects(const Trace *trace)
{
	List *subjects = NIL;

	foreach_ptr(Key, key, trace->set->keys)
		if (key->is_subject)
			subjects = lappend(subjects, key);
	return subjects;
}

/* It is parsed as if on the queue, which has a column "key". */
static char *
parent_key_text(const char *text, Oid owner)
{
	Oid queue = schema_relation("gc_queue");
	const Expression *expression;

	LockRelationOid(queue, AccessShareLock);
	expression = OidIsValid(owner) ? expression_load(queue, text, owner) :
									 expression_from_user(queue, text);
	if (expression->type.is_array || expression->type.element == JSONBOID ||
		!equal(expression->attnums, list_make1_int(get_attnum(queue, "key"))))
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("parent_key must give one key, from \"key\""));
	return expression_text(expression, queue);
}

char *
parent_key_from_user(const char *text)
{
	return text ? parent_key_text(text, InvalidOid) : NULL;
}

char *
parent_key_of(const Dataset *collection)
{
	const char *text = setting_text(&collection->settings, "parent_key");

	return text ? parent_key_text(text, collection->owner) : NULL;
}

void
trace_add_parent_keys(Trace *trace)
{
	const Dataset *collection = trace->ref_query.collection;
	const char *expression = parent_key_of(collection);
	List *children = NIL;

	foreach_ptr(Key, key, expression ? trace->set->keys : NIL)
		if (key->is_subject && key->parent == NULL)
			children = lappend(children, key);

	for (int i = 0; i < MAX_GENERATIONS && children != NIL; i++)
	{
		const Rows *rows =
			query_as(collection->owner,
					 psprintf("SELECT key, (%s)::text FROM unnest($1) key",
							  expression),
					 q_keys(children));

		children = NIL;
		foreach_row(row, rows)
		{
			Key *child = keyset_find(trace->set, row_text(row, 0));
			const char *text = row_text(row, 1);
			Key *parent;

			if (!text || !is_valid_key(collection, text) ||
				strcmp(text, child->text) == 0)
				continue;
			parent = child->parent = keyset_add(trace->set, text);
			parent->dependents = lappend(parent->dependents, child);
			if (!parent->is_subject && !parent->is_parent)
				children = lappend(children, parent);
			parent->is_parent = true;
		}
	}
}

static void
add_parents(Trace *trace)
{
	trace_add_parent_keys(trace);
	derived_add_originals(trace->ref_query.collection, trace->set,
						  trace->ref_query.yields);
}

/* Look up the roots of the subjects and parents that are new. */
static void
probe(Trace *trace)
{
	List *keys = NIL;

	foreach_ptr(Key, key, trace->set->keys)
		if ((key->is_subject || key->is_parent) && !key->was_probed)
		{
			key->was_probed = true;
			keys = lappend(keys, key);
		}
	foreach_ptr(Reference, root,
				reference_query(&trace->ref_query, ASK_ROOTED, keys))
		keyset_add(trace->set, root->key)->is_rooted = true;
}

/* Read the state of the keys that are new. */
static void
read_fences(const Trace *trace)
{
	List *keys = NIL;

	foreach_ptr(Key, key, trace->set->keys)
	{
		if (!key->was_looked_up)
			keys = lappend(keys, key);
		key->was_looked_up = true;
	}
	fences_read(trace->ref_query.collection, keys);
}

/*
 * Make subjects of the keys that links lead to or from.  Returns the new ones.
 */
static List *
add_reachable(Trace *trace, Question direction, const List *from)
{
	List *added = NIL;

	foreach_ptr(Reference, found,
				reference_query(&trace->ref_query, direction, from))
	{
		Key *key = keyset_add(trace->set, found->key);

		if (!key->is_subject)
			added = lappend(added, key);
		key->is_subject = true;
	}
	return added;
}

List *
trace_add_descendants(Trace *trace)
{
	List *changed = NIL;

	probe(trace);
	read_fences(trace);
	foreach_ptr(Key, key, trace->set->keys)
		if (!key->is_rooted || key->fence == FENCE_CONDEMNED)
			changed = lappend(changed, key);
	return add_reachable(trace, ASK_DESCENDANTS, changed);
}

void
trace_add_ancestors(Trace *trace)
{
	add_parents(trace);
	add_reachable(trace, ASK_ANCESTORS, list_copy(trace->set->keys));
}

/* Record the links into all keys of the trace. */
static void
read_links(Trace *trace)
{
	foreach_ptr(Reference, link,
				reference_query(&trace->ref_query, ASK_LINKS_INTO,
								list_copy(trace->set->keys)))
	{
		Key *source = keyset_add(trace->set, link->holder);

		source->links_out = true;
		source->dependents =
			lappend(source->dependents, keyset_add(trace->set, link->key));
	}
}

/*
 * Hold all that depends on these keys.  Breadth first needs no stack, and
 * gives the shortest chains.
 */
static void
spread(List *held)
{
	for (int i = 0; i < list_length(held); i++)
	{
		Key *key = list_nth(held, i);

		CHECK_FOR_INTERRUPTS();
		foreach_ptr(Key, dependent, key->dependents)
			if (dependent->origin == NULL &&
				dependent->fence != FENCE_DELETING)
			{
				dependent->origin = key->origin;
				dependent->held_by = key;
				held = lappend(held, dependent);
			}
	}
	list_free(held);
}

void
trace_hold(Key *origin)
{
	if (origin->origin)
		return;
	origin->origin = origin;
	spread(list_make1(origin));
}

void
trace_run(Trace *trace)
{
	List *origins = NIL;

	Assert(trace->ref_query.collection->store != NULL);
	add_parents(trace);
	probe(trace);
	read_links(trace);
	read_fences(trace);

	foreach_ptr(Key, key, trace->set->keys)
		if (key->is_rooted ||
			(!key->is_subject && key->links_out && key->fence == FENCE_NONE))
		{
			key->origin = key;
			origins = lappend(origins, key);
		}
	spread(origins);
}
