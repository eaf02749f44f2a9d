/*
 * wanted.c
 *		The keys that a search is for, with what the store has beside them.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "model/kind.h"
#include "rules/gc/search/wanted.h"
#include "rules/gc/track/lookup.h"

/* The conversions between the database's encoding and UTF-8 */
typedef struct Conversions
{
	FmgrInfo from_utf8;
	FmgrInfo to_utf8;
} Conversions;

typedef struct StoreNames
{
	Wanted *wanted;
	const Dataset *collection;
	KeySet *linked_folders; /* each has its links' Keys as "dependents" */
} StoreNames;

void
run_briefly(bool in_steps, StepFunction function, void *arg)
{
	if (in_steps)
		step_run(function, arg);
	else
		run_and_roll_back(function, arg);
}

/* A Recoder.  pg_server_to_any() would need a transaction, and could fail. */
static char *
recode(const char *text, bool to_utf8, void *arg)
{
	Conversions *conversions = arg;
	int length = (int) strlen(text);
	int ours = GetDatabaseEncoding();
	char *result = palloc((Size) length * MAX_CONVERSION_GROWTH + 1);
	Datum converted =
		FunctionCall6(to_utf8 ? &conversions->to_utf8 :
								&conversions->from_utf8,
					  Int32GetDatum(to_utf8 ? ours : PG_UTF8),
					  Int32GetDatum(to_utf8 ? PG_UTF8 : ours),
					  CStringGetDatum(text), CStringGetDatum(result),
					  Int32GetDatum(length), BoolGetDatum(true));

	if (DatumGetInt32(converted) == length)
		return result;
	pfree(result);
	return NULL;
}

static void
find_conversions(void *arg)
{
	NameSet *names = arg;
	Oid from_utf8 = FindDefaultConversionProc(PG_UTF8, GetDatabaseEncoding());
	Oid to_utf8 = FindDefaultConversionProc(GetDatabaseEncoding(), PG_UTF8);
	Conversions *conversions;

	if (!OidIsValid(from_utf8) || !OidIsValid(to_utf8))
		return;
	conversions = palloc(sizeof(Conversions));
	fmgr_info(from_utf8, &conversions->from_utf8);
	fmgr_info(to_utf8, &conversions->to_utf8);
	names->recode = recode;
	names->recode_arg = conversions;
}

Wanted *
wanted_begin(const Store *store, int64 expected, bool in_steps)
{
	MemoryContext memory =
		AllocSetContextCreate(CurrentMemoryContext, "pg_reclaim search",
							  ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(memory);
	Wanted *wanted = palloc0(sizeof(Wanted));

	wanted->memory = memory;
	wanted->matcher =
		matcher_create(expected, (Size) maintenance_work_mem * 1024);
	wanted->room = 1024;
	wanted->tags = palloc(sizeof(int64) * wanted->room);
	wanted->folder_of = palloc(sizeof(uint32) * wanted->room);
	folders_init(&wanted->folders, (Size) maintenance_work_mem * 1024 / 4);
	wanted->has_integers = store->kind->content == CONTENT_LARGE_OBJECTS;
	wanted->keys_exist = store->kind->list == NULL;
	if (GetDatabaseEncoding() != PG_UTF8)
		run_briefly(in_steps, find_conversions, &wanted->matcher->names);
	MemoryContextSwitchTo(caller);
	return wanted;
}

bool
wanted_is_full(const Wanted *wanted)
{
	return matcher_is_full(wanted->matcher) ||
		   folders_are_full(&wanted->folders);
}

void
wanted_add(Wanted *wanted, const char *key, int64 tag)
{
	MemoryContext caller = MemoryContextSwitchTo(wanted->memory);

	if (wanted->count == wanted->room)
	{
		wanted->room += wanted->room / 4;
		wanted->tags = repalloc(wanted->tags, sizeof(int64) * wanted->room);
		wanted->folder_of =
			repalloc(wanted->folder_of, sizeof(uint32) * wanted->room);
	}
	wanted->folder_of[wanted->count] = folders_add(&wanted->folders, key);
	wanted->tags[wanted->count] = tag;
	matcher_add_key(wanted->matcher, key, wanted->count++, wanted->keys_exist);
	wanted->has_uuids =
		wanted->has_uuids || type_can_give((KeyType){UUIDOID}, key);
	MemoryContextSwitchTo(caller);
}

/* If "target" is a wanted key, "name" is another name for it. */
static void
add_link(const Wanted *wanted, const char *name, const char *target)
{
	const Spelling *key = names_find(&wanted->matcher->names, target);

	if (key && key->id != NO_KEY)
		matcher_add_key(wanted->matcher, name, key->id | THROUGH_LINK, true);
}

static void
take_name(const char *name, const char *target, void *arg)
{
	StoreNames *names = arg;
	MemoryContext caller = MemoryContextSwitchTo(names->wanted->memory);

	if (target && target[strlen(target) - 1] == '/')
	{
		Key *folder = keyset_add(names->linked_folders, target);

		folder->dependents = lappend(folder->dependents,
									 keyset_add(names->linked_folders, name));
	}
	else if (target)
		add_link(names->wanted, name, target);
	matcher_note_object(names->wanted->matcher, name);
	MemoryContextSwitchTo(caller);
}

static void
take_listed(const Listed *entry, void *names)
{
	take_name(entry->key, NULL, names);
}

static void
take_tracked(const char *key, void *names)
{
	take_name(key, NULL, names);
}

/* Add the names that a file has through links to the folders above it. */
static void
add_linked_paths(const char *name, const char *target, void *arg)
{
	const StoreNames *names = arg;
	MemoryContext caller = MemoryContextSwitchTo(names->wanted->memory);

	for (const char *slash = name; (slash = strchr(slash, '/')) != NULL;)
	{
		char *path = pnstrdup(name, ++slash - name);
		const Key *folder = keyset_find(names->linked_folders, path);

		foreach_ptr(Key, link, folder ? folder->dependents : NIL)
		{
			char *alias = psprintf("%s/%s", link->text, slash);

			add_link(names->wanted, alias, target ? target : name);
			pfree(alias);
		}
		pfree(path);
	}
	MemoryContextSwitchTo(caller);
}

static void
list_store(void *arg)
{
	StoreNames *names = arg;
	const Store *store = names->collection->store;

	if (store->kind->list_names == NULL)
	{
		store->kind->list(store, "", take_listed, names);
		return;
	}
	store->kind->list_names(store, take_name, names);
	if (names->linked_folders->keys != NIL)
		store->kind->list_names(store, add_linked_paths, names);
}

/* Where the store cannot be listed, the tracked rows say what is in it. */
static void
list_tracked(void *arg)
{
	StoreNames *names = arg;
	Lookup *lookup = lookup_begin(names->collection, true);

	foreach_ptr(Source, source, lookup->sources)
		lookup_find(lookup, source, source->table, NULL, true, take_tracked,
					names);
	lookup_end(lookup);
}

void
wanted_complete(Wanted *wanted, const Dataset *collection, bool in_steps)
{
	const StoreKind *kind = collection->store->kind;
	StoreNames names = {wanted, collection, keyset_create()};

	if (kind->list == NULL)
		run_briefly(in_steps, list_tracked, &names);
	else if (kind->is_outside)
		list_store(&names);
	else
		run_briefly(in_steps, list_store, &names);
}
