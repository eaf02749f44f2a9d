/*
 * derived.c
 *		derived_prefix: the folders that live as long as a key does.
 *
 * The key that a folder derives from is its "original".  When an original is
 * condemned, and again when it is deleted, its folders are queued.  To tell
 * whether an object in such a folder is held, the expression has to be run
 * backwards.  That is easy for 'before' || key || 'after'.  Any other is run
 * forwards on every key that could be an original.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "nodes/nodeFuncs.h"
#include "storage/lmgr.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "rules/gc/cluster/node.h"
#include "rules/gc/folder/derived.h"
#include "rules/gc/folder/prefix.h"
#include "rules/gc/track/fence.h"
#include "rules/gc/track/lookup.h"
#include "runtime/step.h"

/* An original may itself lie in a derived folder. */
#define MAX_GENERATIONS 8

#define CANDIDATES_PER_QUERY 5000

/* One of the prefixes that the expression gives */
typedef struct Template
{
	StringInfoData before; /* the constant text that it starts with */
	StringInfoData after;
	int nkeys;	   /* how often it has the plain key */
	bool is_other; /* it has something else */
} Template;

typedef struct Derivation
{
	const Dataset *collection;
	const char *sql; /* gives (key, prefix) for the keys in $1 */
	List *templates;
	bool is_reversible;
} Derivation;

/* Running the expression forwards, to find the originals of some folders */
typedef struct OriginalSearch
{
	const Derivation *derivation;
	KeySet *set;
	const KeySet *folders;
	List *added;
	bool are_rooted; /* the present candidates */
	MemoryContext memory;
	KeySet *candidates; /* in that memory; or NULL */
} OriginalSearch;

typedef struct RemovedKeys
{
	const Dataset *collection;
	KeySet *keys;
} RemovedKeys;

static void
read_template(Template *template, Node *node)
{
	const Const *constant = (const Const *) node;

	if (IsA(node, OpExpr) && ((OpExpr *) node)->opfuncid == F_TEXTCAT)
	{
		read_template(template, linitial(((OpExpr *) node)->args));
		read_template(template, lsecond(((OpExpr *) node)->args));
	}
	else if (IsA(node, RelabelType))
		read_template(template, (Node *) ((RelabelType *) node)->arg);
	else if (IsA(node, Var))
		template->nkeys++;
	else if (IsA(node, Const) && constant->consttype == TEXTOID &&
			 !constant->constisnull)
		appendStringInfoString(template->nkeys > 0 || template->is_other ?
								   &template->after :
								   &template->before,
							   TextDatumGetCString(constant->constvalue));
	else
		template->is_other = true;
}

/* NULL if there is no such setting.  It is parsed as if on the queue. */
static Derivation *
derivation_of(const Dataset *collection)
{
	const char *text = setting_text(&collection->settings, "derived_prefix");
	const Expression *expression;
	Derivation *derivation;
	Oid queue;

	if (text == NULL)
		return NULL;
	queue = schema_relation("gc_queue");
	LockRelationOid(queue, AccessShareLock);
	expression = expression_load(queue, text, collection->owner);
	if ((expression->type.element != TEXTOID &&
		 expression->type.element != VARCHAROID) ||
		!equal(expression->attnums, list_make1_int(get_attnum(queue, "key"))))
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg(
					"derived_prefix must give text or text[], from \"key\""),
				errhint("For example, 'variants/' || key || '/'."));

	derivation = palloc(sizeof(Derivation));
	*derivation =
		(Derivation){collection,
					 psprintf("SELECT key, %s(%s)::text FROM unnest($1) key",
							  expression->type.is_array ? "unnest" : "",
							  expression_text(expression, queue)),
					 .is_reversible = true};
	foreach_ptr(Node, node,
				IsA(expression->planned, ArrayExpr) ?
					((ArrayExpr *) expression->planned)->elements :
					list_make1(expression->planned))
	{
		Template *template = palloc0(sizeof(Template));

		initStringInfo(&template->before);
		initStringInfo(&template->after);
		read_template(template, node);
		derivation->is_reversible &=
			template->nkeys == 1 && !template->is_other;
		derivation->templates = lappend(derivation->templates, template);
	}
	return derivation;
}

static Rows *
derive(const Derivation *derivation, const List *keys)
{
	return query_as(derivation->collection->owner, derivation->sql,
					q_keys(keys));
}

KeySet *
derived_folders(const Dataset *collection, const List *keys)
{
	const Derivation *derivation = keys ? derivation_of(collection) : NULL;
	KeySet *folders = keyset_create();
	bool has_warned = false;

	foreach_row(row, derivation ? derive(derivation, keys) : NULL)
	{
		const char *prefix = row_text(row, 1);

		if (prefix && is_valid_prefix(collection, prefix))
			keyset_add(folders, prefix);
		else if (prefix && !is_folder(prefix) && !has_warned)
		{
			has_warned = true;
			ereport(WARNING, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("derived_prefix of collection \"%s\" gives \"%s\" for the key \"%s\", which holds and deletes nothing",
						   collection->name, prefix, row_text(row, 0)),
					errhint(
						"A prefix must end in \"/\". For a single derived object, set parent_key."));
		}
	}
	return folders;
}

static void
check_no_nodes(const Dataset *collection)
{
	if (nodes_of(collection) != NIL)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg(
					"a collection with nodes needs a derived_prefix that has the key unchanged"),
				errhint("For example, 'variants/' || key || '/'."));
}

static void
try_on_a_key(void *collection)
{
	(void) derived_folders(collection, list_make1(&(Key){"a/b.png"}));
}

void
derived_check_setting(const Dataset *collection)
{
	const Derivation *derivation = derivation_of(collection);

	if (derivation == NULL)
		return;
	if (collection->store == NULL)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg(
					"derived_prefix is set on the collection that has the store"));
	check_has_folders(collection, "a derived_prefix");

	/* The expression may fail on a key that is not of the application's form. */
	(void) attempt_in_subtransaction(try_on_a_key,
									 unconstify(Dataset *, collection));
	if (derivation->is_reversible)
		return;
	check_no_nodes(collection);
	ereport(NOTICE,
			errmsg("a key cannot be read back from this derived_prefix"),
			errdetail(
				"Each check of a derived object will read all the tracked tables."));
}

bool
derived_needs_listing(const Dataset *collection)
{
	const Derivation *derivation = derivation_of(collection);

	foreach_ptr(Source, source,
				derivation && !derivation->is_reversible ?
					sources_of(collection) :
					NIL)
		if (source->is_prefix)
			return true;
	return false;
}

/* Make the key a parent of all under the folder.  Adds it to "added" if it is
 * new. */
static Key *
add_original(KeySet *set, const Key *folder, const char *text, List **added)
{
	Key *original = keyset_add(set, text);

	if (!original->is_subject && !original->is_parent)
		*added = lappend(*added, original);
	original->is_parent = true;
	foreach_ptr(Key, child, folder->dependents)
		if (child != original)
		{
			original->dependents = lappend(original->dependents, child);
			child->originals = lappend(child->originals, original);
		}
	return original;
}

static bool
starts_with(const char *text, const StringInfoData *start)
{
	return strncmp(text, start->data, start->len) == 0;
}

static List *
add_by_templates(const Derivation *derivation, KeySet *set,
				 const KeySet *folders)
{
	List *added = NIL;

	foreach_ptr(Key, folder, folders->keys)
		foreach_ptr(Template, template, derivation->templates)
		{
			int length = (int) strlen(folder->text) - template->before.len -
						 template->after.len;
			const char *key;

			if (length <= 0 || !starts_with(folder->text, &template->before))
				continue;
			key = folder->text + template->before.len;
			if (strcmp(key + length, template->after.data) != 0 ||
				!pg_verifymbstr(key, length, true))
				continue;
			key = pnstrdup(key, length);
			if (is_valid_key(derivation->collection, key))
				add_original(set, folder, key, &added);
		}
	return added;
}

/*
 * One original that a row names is enough.  Of those that lie in their own
 * folder only the first counts, or they would all wait for each other.
 */
static void
try_candidates(OriginalSearch *search)
{
	MemoryContext caller = MemoryContextSwitchTo(search->memory);
	const Rows *rows = search->candidates ? derive(search->derivation,
												   search->candidates->keys) :
											NULL;

	MemoryContextSwitchTo(search->set->memory);
	foreach_row(row, rows)
	{
		Key *folder = NULL;
		const char *key = NULL;

		MemoryContextSwitchTo(search->memory);
		if (!row_is_null(row, 1) &&
			(folder = keyset_find(search->folders, row_text(row, 1))) != NULL)
			key = row_text(row, 0);
		MemoryContextSwitchTo(search->set->memory);
		if (key == NULL || folder->is_rooted ||
			(!search->are_rooted &&
			 strncmp(key, folder->text, strlen(folder->text)) == 0 &&
			 folder->count++ > 0))
			continue;

		/* What a row names needs no original of its own. */
		add_original(search->set, folder, key, &search->added)->has_originals |=
			search->are_rooted;
		folder->is_rooted = search->are_rooted;
	}
	MemoryContextSwitchTo(caller);
	MemoryContextReset(search->memory);
	search->candidates = NULL;
}

static void
add_candidate(const char *key, void *arg)
{
	OriginalSearch *search = arg;
	MemoryContext caller;

	if (!is_valid_key(search->derivation->collection, key))
		return;
	caller = MemoryContextSwitchTo(search->memory);
	if (search->candidates == NULL)
		search->candidates = keyset_create();
	keyset_add(search->candidates, key);
	MemoryContextSwitchTo(caller);
	if (list_length(search->candidates->keys) == CANDIDATES_PER_QUERY)
		try_candidates(search);
}

static void
add_listed_candidate(const Listed *entry, void *search)
{
	if (pg_verifymbstr(entry->key, (int) strlen(entry->key), true))
		add_candidate(entry->key, search);
}

/* The keys of our own tables, with the condemned last and in their order */
static void
try_known_keys(OriginalSearch *search)
{
	const Dataset *collection = search->derivation->collection;
	QueryScan *known =
		query_scan("SELECT key FROM reclaim.gc_alias WHERE collection_id = $1"
				   " UNION ALL SELECT key FROM reclaim.gc_hold WHERE collection_id = $1"
				   " UNION ALL SELECT key FROM reclaim.pin WHERE store_id = $2"
				   " UNION ALL SELECT to_key FROM reclaim.gc_link WHERE collection_id = $1"
				   " UNION ALL (SELECT key FROM reclaim.object WHERE store_id = $2"
				   "  ORDER BY condemned_at, id)",
				   q_int(collection->id), q_int(collection->store->id));
	const Row *row;

	while ((row = query_scan_next(known)) != NULL)
	{
		char *key = row_text(row, 0);

		add_candidate(key, search);
		pfree(key);
	}
	query_scan_close(known);
}

static List *
add_by_search(const Derivation *derivation, KeySet *set, const KeySet *folders,
			  bool yields)
{
	const Dataset *collection = derivation->collection;
	OriginalSearch search = {derivation, set, folders, .are_rooted = true};
	Lookup *lookup = lookup_begin(collection, yields);

	check_no_nodes(collection);
	search.memory =
		AllocSetContextCreate(CurrentMemoryContext, "pg_reclaim candidates",
							  ALLOCSET_DEFAULT_SIZES);
	foreach_ptr(Source, source, lookup->sources)
		if (!source->is_prefix)
			lookup_find(lookup, source, source->table, NULL, false,
						add_candidate, &search);
	lookup_end(lookup);
	try_candidates(&search);

	search.are_rooted = false;
	try_known_keys(&search);

	/* Only the store knows the keys that a row holds by a prefix. */
	if (!yields && derived_needs_listing(collection))
		collection->store->kind->list(collection->store, "",
									  add_listed_candidate, &search);
	try_candidates(&search);
	MemoryContextDelete(search.memory);
	return search.added;
}

/* The folders above the Keys that start as a derived one does */
static KeySet *
possible_folders(const Derivation *derivation, const List *keys)
{
	KeySet *folders = keyset_create();

	foreach_ptr(Key, folder, folders_above(keys)->keys)
		foreach_ptr(Template, template, derivation->templates)
			if (starts_with(folder->text, &template->before))
				keyset_add(folders, folder->text)->dependents =
					folder->dependents;
	return folders;
}

bool
derived_may_hold(const Dataset *collection, const List *keys)
{
	const Derivation *derivation = derivation_of(collection);

	return derivation && derivation->is_reversible &&
		   add_by_templates(derivation, keyset_create(),
							possible_folders(derivation, keys)) != NIL;
}

void
derived_add_originals(const Dataset *collection, KeySet *set, bool yields)
{
	const Derivation *derivation = derivation_of(collection);
	const List *keys = derivation ? list_copy(set->keys) : NIL;

	for (int i = 0; i < MAX_GENERATIONS && keys != NIL; i++)
	{
		List *children = NIL;
		const KeySet *folders;

		foreach_ptr(Key, key, keys)
			if ((key->is_subject || key->is_parent) && !key->has_originals)
			{
				key->has_originals = true;
				children = lappend(children, key);
			}
		folders = possible_folders(derivation, children);
		keys = folders->keys == NIL ?
				   NIL :
			   derivation->is_reversible ?
				   add_by_templates(derivation, set, folders) :
				   add_by_search(derivation, set, folders, yields);
	}
}

void
derived_lose(const Dataset *collection, const List *keys)
{
	foreach_ptr(Key, folder, derived_folders(collection, keys)->keys)
		queue_append(collection, folder_entry(FOLDER_DERIVED, folder->text),
					 (Loss){LOST_BY_ORIGINAL, GetCurrentTimestamp()});
}

bool
derived_rescue(const Dataset *collection, const List *keys)
{
	bool has_queued = false;

	foreach_ptr(Key, folder, derived_folders(collection, keys)->keys)
		has_queued |= queue_condemned_under(collection, folder->text);
	return has_queued;
}

static void
lose_removed(void *arg)
{
	const RemovedKeys *removed = arg;

	derived_lose(removed->collection, removed->keys->keys);
}

/* An error here would keep the history from being written. */
bool
derived_removed(const Dataset *collection, const List *removals)
{
	RemovedKeys removed = {collection, keyset_create()};

	if (setting_text(&collection->settings, "derived_prefix") == NULL ||
		!schema_is_current())
		return false;
	foreach_ptr(Removal, removal, removals)
		keyset_add(removed.keys, removal->key);
	return attempt_in_subtransaction(lose_removed, &removed) == NULL;
}
