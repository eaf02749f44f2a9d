/*
 * queue.c
 *		What the judge is to look at: keys, and folders whose keys are wanted.
 */
#include "postgres.h"

#include "base/metatable/metatable.h"
#include "model/object_state.h"
#include "rules/gc/folder/prefix.h"
#include "rules/gc/track/queue.h"
#include "rules/gc/track/source.h"
#include "rules/gc/track/valid_key.h"

char *
folder_entry(char kind, const char *prefix)
{
	return psprintf("%c%s", kind, prefix);
}

static bool
is_folder_entry(const char *entry)
{
	return (entry[0] == FOLDER_OF_ROW || entry[0] == FOLDER_DERIVED) &&
		   is_folder(entry);
}

const char *
queue_entry(const Dataset *collection, const char *value, bool is_prefix)
{
	if (is_prefix)
		return is_valid_prefix(collection, value) ?
				   folder_entry(FOLDER_OF_ROW, value) :
				   NULL;
	return is_valid_key(collection, value) && !is_folder_entry(value) ? value :
																		NULL;
}

static void
append(Metatable *queue, const Dataset *collection, const char *entry,
	   Loss loss)
{
	Row *row = metatable_blank(queue);

	row_set(row, GC_QUEUE_COLLECTION_ID, Int32GetDatum(collection->id));
	row_set(row, GC_QUEUE_KEY, CStringGetTextDatum(entry));
	if (loss.by != 0)
		row_set(row, GC_QUEUE_LOST_BY, Int32GetDatum(loss.by));
	if (loss.at != 0)
		row_set(row, GC_QUEUE_LOST_AT, TimestampTzGetDatum(loss.at));
	metatable_add(queue);
}

void
queue_append(const Dataset *collection, const char *entry, Loss loss)
{
	Metatable *queue = metatable_begin("gc_queue", NULL, true);

	append(queue, collection, entry, loss);
	metatable_finish(queue);
}

void
queue_add_lost(const Dataset *collection, const List *keys, Loss loss)
{
	Metatable *queue;

	if (keys == NIL)
		return;
	queue = metatable_begin("gc_queue", NULL, true);
	foreach_ptr(Key, key, keys)
		if (is_folder_entry(key->text) ?
				is_valid_prefix(collection, key->text + 1) :
				is_valid_key(collection, key->text))
			append(queue, collection, key->text, loss);
	metatable_finish(queue);
}

void
queue_add(const Dataset *collection, const List *keys)
{
	queue_add_lost(collection, keys, (Loss){0});
}

bool
queue_condemned_under(const Dataset *collection, const char *prefix)
{
	return query("INSERT INTO reclaim.gc_queue SELECT $1, key, NULL, NULL FROM reclaim.object"
				 " WHERE store_id = $2 AND key > $3 AND key < $4 AND state =" SQL_CONDEMNED,
				 q_int(collection->id), q_int(collection->store->id),
				 q_text(prefix), q_text(folder_end(prefix)))
			   ->processed > 0;
}

/* "loss.by", in words */
static const char *
loser_name(int32 by)
{
	const Source *source = by > 0 ? source_get(by) : NULL;

	if (source && !source->dropped)
		return source_name(source);
	return by == LOST_BY_PARTITION ? "a partition that was dropped" :
		   by == LOST_BY_ORIGINAL  ? "the object that it derives from" :
		   by > 0				   ? "a table that is no longer tracked" :
									 "an alias, a session, a link or a node";
}

/* Why a key is garbage.  "names" remembers those that were looked up. */
static char *
reason_for(Loss loss, KeySet *names)
{
	char digits[12];
	Key *name;

	pg_ltoa(loss.by, digits);
	name = keyset_add(names, digits);
	if (name->reason == NULL)
		name->reason = loser_name(loss.by);
	return psprintf("lost by %s%s%s", name->reason, loss.at ? " at " : "",
					loss.at ? timestamptz_to_str(loss.at) : "");
}

KeySet *
queue_take(const Dataset *collection, const List *keys)
{
	Metatable *queue = metatable_begin("gc_queue", "gc_queue_by_key", true);
	KeySet *found = keyset_create();
	KeySet *names = keyset_create();
	Loss described = {0};
	const char *reason = NULL;

	foreach_ptr(Key, key, keys)
	{
		const Row *row;
		Loss last = {0};
		bool is_queued = false;

		metatable_seek(queue, METATABLE_KEY(Int32GetDatum(collection->id),
											CStringGetTextDatum(key->text)));
		while ((row = metatable_next(queue)) != NULL)
		{
			if (row_time(row, GC_QUEUE_LOST_AT) >= last.at)
				last = (Loss){row_int(row, GC_QUEUE_LOST_BY),
							  row_time(row, GC_QUEUE_LOST_AT)};
			is_queued = true;
			(void) metatable_take(queue);
		}
		if (!is_queued)
			continue;
		if (reason == NULL || last.by != described.by ||
			last.at != described.at)
			reason = reason_for(last, names);
		described = last;
		keyset_add(found, key->text)->reason = reason;
	}
	metatable_finish(queue);
	return found;
}

KeySet *
queue_find(const Dataset *collection, const List *keys)
{
	Metatable *queue = metatable_begin("gc_queue", "gc_queue_by_key", false);
	KeySet *found = keyset_create();

	foreach_ptr(Key, key, keys)
	{
		metatable_seek(queue, METATABLE_KEY(Int32GetDatum(collection->id),
											CStringGetTextDatum(key->text)));
		if (metatable_next(queue))
			keyset_add(found, key->text);
	}
	metatable_finish(queue);
	return found;
}
