/*
 * large_object.c
 *		The large_object store: the large objects of this database.
 *
 * It holds those that the store's owner could unlink.
 */
#include "postgres.h"

#include <limits.h>

#include "access/detoast.h"
#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_description.h"
#include "catalog/pg_largeobject.h"
#include "catalog/pg_largeobject_metadata.h"
#include "catalog/pg_seclabel.h"
#include "catalog/pg_shdepend.h"
#include "commands/comment.h"
#include "commands/seclabel.h"
#include "miscadmin.h"
#include "storage/large_object.h"
#include "utils/acl.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"

#include "compat/foreach.h"
#include "model/failure.h"
#include "model/removal.h"
#include "runtime/step.h"
#include "stores/large_object/large_object.h"

#define NOT_THE_OWNER "the store's owner does not own the large object"

/* The catalogs that know of a large object */
typedef struct Catalogs
{
	Metatable *objects;
	Metatable *pages;
	Metatable *roles; /* its dependencies on them */
	Metatable *comments;
	Metatable *labels;
} Catalogs;

typedef struct CatalogLook
{
	const Store *store;
	Look *looks;
	int count;
} CatalogLook;

typedef struct Unlinking
{
	const Store *store;
	List *removals;
	int first; /* of this step */
	int next;
	Outcome *outcomes; /* which count only once the step has committed */
} Unlinking;

static void
locate(Store *store)
{
	if (store->location)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("a large_object store has no location"),
				errhint("Leave the argument out."));
}

static bool
overlaps(const Store *store, const Store *other)
{
	return true;
}

static const char *
key_problem(const char *key)
{
	size_t length = strspn(key, "0123456789");

	if (key[length] != '\0' || key[0] == '0' || length > 10 ||
		strtoll(key, NULL, 10) > OID_MAX)
		return "A key is a large object's OID, in decimal, with no leading zero.";
	return NULL;
}

/* The offset of the end of a page's data */
static int64
page_end(int32 number, Datum data)
{
	return (int64) number * LOBLKSIZE + (int64) toast_raw_datum_size(data) -
		   VARHDRSZ;
}

static int64
size_of(Oid object)
{
	Relation pages = table_open(LargeObjectRelationId, AccessShareLock);
	Relation index = index_open(LargeObjectLOidPNIndexId, AccessShareLock);
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple last;
	int64 bytes = 0;

	ScanKeyInit(&key, Anum_pg_largeobject_loid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(object));
	scan = systable_beginscan_ordered(pages, index, NULL, 1, &key);
	if ((last = systable_getnext_ordered(scan, BackwardScanDirection)) != NULL)
	{
		Form_pg_largeobject page = (Form_pg_largeobject) GETSTRUCT(last);

		bytes = page_end(page->pageno, PointerGetDatum(&page->data));
	}
	systable_endscan_ordered(scan);
	index_close(index, NoLock);
	table_close(pages, NoLock);
	return bytes;
}

static bool
owner_may_unlink(const Store *store, const Row *object)
{
	return has_privs_of_role(store->owner,
							 row_oid(object,
									 Anum_pg_largeobject_metadata_lomowner -
										 1));
}

/* The purge learns the size as it unlinks, so only a single look measures it. */
static void
look_in_catalog(void *arg)
{
	const CatalogLook *job = arg;
	Metatable *objects =
		metatable_begin_by_oid(LargeObjectMetadataRelationId,
							   LargeObjectMetadataOidIndexId, false);

	for (Look *look = job->looks; look < job->looks + job->count; look++)
	{
		Oid object = atooid(look->key);
		const Row *row =
			metatable_find(objects, METATABLE_KEY(ObjectIdGetDatum(object)));

		look->presence = row ? PRESENCE_OBJECT : PRESENCE_ABSENT;
		if (row && !owner_may_unlink(job->store, row))
			look->problem = NOT_THE_OWNER;
		if (row && job->count == 1)
			look->bytes = size_of(object);
	}
	metatable_finish(objects);
}

static void
look_at_objects(const Store *store, Look *looks, int count, int timeout_ms)
{
	CatalogLook job = {store, looks, count};

	if (IsTransactionState())
		look_in_catalog(&job);
	else
		step_run(look_in_catalog, &job);
}

static void
list_objects(const Store *store, const char *folder, ListFunction report,
			 void *arg)
{
	QueryScan *scan = query_scan("SELECT oid FROM pg_largeobject_metadata"
								 " WHERE pg_has_role($1, lomowner, 'USAGE')",
								 q_oid(store->owner));
	const Row *row;

	while ((row = query_scan_next(scan)) != NULL)
	{
		char key[MAXINT8LEN + 1];

		pg_lltoa(row_oid(row, 0), key);
		report(&(Listed){key, size_of(row_oid(row, 0))}, arg);
	}
	query_scan_close(scan);
}

static int64
delete_pages(Metatable *pages, Oid object)
{
	const Row *page;
	int64 bytes = 0;

	metatable_seek(pages, METATABLE_KEY(ObjectIdGetDatum(object)));
	while ((page = metatable_next(pages)) != NULL)
	{
		bytes = page_end(row_int(page, Anum_pg_largeobject_pageno - 1),
						 page->values[Anum_pg_largeobject_data - 1]);
		metatable_remove(pages);
	}
	return bytes;
}

static bool
has_oid(Metatable *catalog, Oid object)
{
	metatable_seek(catalog, METATABLE_KEY(ObjectIdGetDatum(object)));
	return metatable_next(catalog) != NULL;
}

static void
delete_mentions(const Catalogs *catalogs, Oid object)
{
	metatable_seek(catalogs->roles,
				   METATABLE_KEY(ObjectIdGetDatum(MyDatabaseId),
								 ObjectIdGetDatum(LargeObjectRelationId),
								 ObjectIdGetDatum(object)));
	while (metatable_next(catalogs->roles))
		metatable_remove(catalogs->roles);
	if (has_oid(catalogs->comments, object))
		DeleteComments(object, LargeObjectRelationId, 0);
	if (has_oid(catalogs->labels, object))
		DeleteSecurityLabel(&(ObjectAddress){LargeObjectRelationId, object});
}

/*
 * What lo_unlink() does, less its search of pg_depend, where no large object
 * is, and its lock on each object, of which a batch has too many.
 */
static Outcome
unlink_object(const Store *store, const Catalogs *catalogs, Removal *removal)
{
	Oid object = atooid(removal->key);
	const Row *row = metatable_find(catalogs->objects,
									METATABLE_KEY(ObjectIdGetDatum(object)));

	if (row == NULL)
		return OUTCOME_MISSING;
	if (!owner_may_unlink(store, row))
	{
		removal_fail(removal, NOT_THE_OWNER);
		removal->is_intact = true;
		return OUTCOME_SETBACK;
	}
	InvokeObjectDropHook(LargeObjectRelationId, object, 0);
	metatable_remove(catalogs->objects);
	removal->bytes = delete_pages(catalogs->pages, object);
	delete_mentions(catalogs, object);
	return OUTCOME_DELETED;
}

static void
unlink_some(void *arg)
{
	Unlinking *job = arg;
	TimestampTz start = GetCurrentTimestamp();
	Catalogs catalogs = {
		metatable_begin_by_oid(LargeObjectMetadataRelationId,
							   LargeObjectMetadataOidIndexId, true),
		metatable_begin_by_oid(LargeObjectRelationId, LargeObjectLOidPNIndexId,
							   true),
		metatable_begin_by_oid(SharedDependRelationId,
							   SharedDependDependerIndexId, true),
		metatable_begin_by_oid(DescriptionRelationId, DescriptionObjIndexId,
							   false),
		metatable_begin_by_oid(SecLabelRelationId, SecLabelObjectIndexId,
							   false),
	};

	do
	{
		Removal *removal = list_nth(job->removals, job->next);

		job->outcomes[job->next] =
			removal->outcome == OUTCOME_UNTRIED ?
				unlink_object(job->store, &catalogs, removal) :
				removal->outcome;
	} while (++job->next < list_length(job->removals) &&
			 !TimestampDifferenceExceeds(start, GetCurrentTimestamp(),
										 STEP_BUDGET_MS));
	metatable_finish(catalogs.labels);
	metatable_finish(catalogs.comments);
	metatable_finish(catalogs.roles);
	metatable_finish(catalogs.pages);
	metatable_finish(catalogs.objects);
}

/* Keys have no leading zeroes, so the shorter is the lower. */
static int
compare_oids(const ListCell *a, const ListCell *b)
{
	const char *left = ((Removal *) lfirst(a))->key;
	const char *right = ((Removal *) lfirst(b))->key;
	int longer = (int) strlen(left) - (int) strlen(right);

	return longer != 0 ? longer : strcmp(left, right);
}

/* When one fails, the step is done again without it. */
static void
remove_objects(const Store *store, List *removals)
{
	Unlinking job = {store, list_copy(removals),
					 .outcomes =
						 palloc(sizeof(Outcome) * list_length(removals))};

	list_sort(job.removals, compare_oids);
	while (job.first < list_length(removals))
	{
		ErrorData *error = step_try(unlink_some, &job);

		if (error)
		{
			Removal *culprit =
				list_nth(job.removals,
						 Min(job.next, list_length(removals) - 1));

			if (culprit->outcome != OUTCOME_UNTRIED)
				ReThrowError(error);
			removal_fail(culprit, failure_text(error));
			culprit->is_intact = true;
			if (failure_is_lock(error))
				culprit->setback.kind = "lock";
			job.next = job.first;
		}
		for (; job.first < job.next; job.first++)
			((Removal *) list_nth(job.removals, job.first))->outcome =
				job.outcomes[job.first];
	}
}

const StoreKind large_object_kind = {
	.name = "large_object",
	.content = CONTENT_LARGE_OBJECTS,
	.has_single_dataset = true,
	.locate = locate,
	.overlaps = overlaps,
	.key_problem = key_problem,
	.look = look_at_objects,
	.list = list_objects,
	.remove = remove_objects,
};
