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
#include "catalog/dependency.h"
#include "catalog/indexing.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_largeobject.h"
#include "catalog/pg_largeobject_metadata.h"
#include "commands/comment.h"
#include "commands/seclabel.h"
#include "miscadmin.h"
#include "storage/large_object.h"
#include "utils/acl.h"
#include "utils/fmgroids.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "core/each.h"
#include "core/failure.h"
#include "core/removal.h"
#include "core/step.h"
#include "store/large_object.h"

/* One of the two catalogs, to be searched by a large object's OID */
typedef struct Catalog
{
	Relation heap;
	Relation index;
	Snapshot snapshot;
} Catalog;

typedef struct Unlinking
{
	const Store *store;
	const List *removals;
	int first; /* of this step */
	int next;
	Outcome *outcomes; /* which count only once the step has committed */
	Catalog objects;
	Catalog pages;
	bool has_labels;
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

static Catalog
open_catalog(Oid heap, Oid index, LOCKMODE mode)
{
	Catalog catalog = {table_open(heap, mode)};

	catalog.index = index_open(index, AccessShareLock);
	catalog.snapshot = RegisterSnapshot(GetLatestSnapshot());
	return catalog;
}

static void
close_catalog(const Catalog *catalog)
{
	UnregisterSnapshot(catalog->snapshot);
	index_close(catalog->index, NoLock);
	table_close(catalog->heap, NoLock);
}

/* The OID is the first column of both. */
static SysScanDesc
seek(const Catalog *catalog, Oid object)
{
	ScanKeyData key;

	ScanKeyInit(&key, 1, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(object));
	return systable_beginscan_ordered(catalog->heap, catalog->index,
									  catalog->snapshot, 1, &key);
}

/* The offset of the end of a page's data */
static int64
page_end(HeapTuple tuple)
{
	Form_pg_largeobject page = (Form_pg_largeobject) GETSTRUCT(tuple);

	return (int64) page->pageno * LOBLKSIZE +
		   (int64) toast_raw_datum_size(PointerGetDatum(&page->data)) -
		   VARHDRSZ;
}

static int64
size_of(const Catalog *pages, Oid object)
{
	SysScanDesc scan = seek(pages, object);
	HeapTuple last = systable_getnext_ordered(scan, BackwardScanDirection);
	int64 bytes = last ? page_end(last) : 0;

	systable_endscan_ordered(scan);
	return bytes;
}

static bool
stat_object(const Store *store, const char *key, int64 *bytes)
{
	Catalog pages;

	if (!LargeObjectExists(atooid(key)))
		return false;
	pages = open_catalog(LargeObjectRelationId, LargeObjectLOidPNIndexId,
						 AccessShareLock);
	*bytes = size_of(&pages, atooid(key));
	close_catalog(&pages);
	return true;
}

static void
list_objects(const Store *store, ListFunction report, void *arg)
{
	Catalog pages = open_catalog(LargeObjectRelationId,
								 LargeObjectLOidPNIndexId, AccessShareLock);
	QueryScan *scan = query_scan("SELECT oid FROM pg_largeobject_metadata"
								 " WHERE pg_has_role($1, lomowner, 'USAGE')",
								 q_oid(store->owner));
	const Row *row;

	while ((row = query_scan_next(scan)) != NULL)
	{
		char key[MAXINT8LEN + 1];

		pg_lltoa(row_oid(row, 0), key);
		report(&(Listed){key, size_of(&pages, row_oid(row, 0))}, arg);
	}
	query_scan_close(scan);
	close_catalog(&pages);
}

static int64
delete_pages(const Catalog *pages, Oid object)
{
	SysScanDesc scan = seek(pages, object);
	HeapTuple page;
	int64 bytes = 0;

	while ((page = systable_getnext_ordered(scan, ForwardScanDirection)))
	{
		CHECK_FOR_INTERRUPTS();
		bytes = page_end(page);
		CatalogTupleDelete(pages->heap, &page->t_self);
	}
	systable_endscan_ordered(scan);
	return bytes;
}

/*
 * What lo_unlink() does, less its search of pg_depend, where no large object
 * is, and its lock on each object, of which a batch has too many.
 */
static Outcome
unlink_object(const Unlinking *job, Removal *removal)
{
	ObjectAddress address = {LargeObjectRelationId, atooid(removal->key), 0};
	SysScanDesc scan = seek(&job->objects, address.objectId);
	HeapTuple tuple = systable_getnext_ordered(scan, ForwardScanDirection);
	Outcome outcome = OUTCOME_DELETED;

	if (tuple == NULL)
		outcome = OUTCOME_MISSING;
	else if (!has_privs_of_role(job->store->owner,
								((Form_pg_largeobject_metadata) GETSTRUCT(
									 tuple))
									->lomowner))
	{
		removal_fail(removal,
					 "the store's owner does not own the large object");
		outcome = OUTCOME_SETBACK;
	}
	else
	{
		InvokeObjectDropHook(address.classId, address.objectId, 0);
		CatalogTupleDelete(job->objects.heap, &tuple->t_self);
		removal->bytes = delete_pages(&job->pages, address.objectId);
		deleteSharedDependencyRecordsFor(address.classId, address.objectId, 0);
		DeleteComments(address.objectId, address.classId, 0);
		if (job->has_labels)
			DeleteSecurityLabel(&address);
	}
	systable_endscan_ordered(scan);
	return outcome;
}

static void
unlink_some(void *arg)
{
	Unlinking *job = arg;
	TimestampTz start = GetCurrentTimestamp();

	job->has_labels =
		query_row("SELECT FROM pg_seclabel WHERE classoid = $1 LIMIT 1",
				  q_oid(LargeObjectRelationId)) != NULL;
	job->objects =
		open_catalog(LargeObjectMetadataRelationId,
					 LargeObjectMetadataOidIndexId, RowExclusiveLock);
	job->pages = open_catalog(LargeObjectRelationId, LargeObjectLOidPNIndexId,
							  RowExclusiveLock);
	do
	{
		Removal *removal = list_nth(job->removals, job->next);

		job->outcomes[job->next] = removal->outcome == OUTCOME_UNTRIED ?
									   unlink_object(job, removal) :
									   removal->outcome;
	} while (++job->next < list_length(job->removals) &&
			 !TimestampDifferenceExceeds(start, GetCurrentTimestamp(),
										 STEP_BUDGET_MS));
	close_catalog(&job->pages);
	close_catalog(&job->objects);
}

/* When one fails, the step is done again without it. */
static void
remove_objects(const Store *store, List *removals)
{
	Unlinking job = {store, removals,
					 .outcomes =
						 palloc(sizeof(Outcome) * list_length(removals))};

	while (job.first < list_length(removals))
	{
		ErrorData *error = step_try(unlink_some, &job);

		if (error)
		{
			Removal *culprit =
				list_nth(removals, Min(job.next, list_length(removals) - 1));

			if (culprit->outcome != OUTCOME_UNTRIED)
				ReThrowError(error);
			removal_fail(culprit, failure_text(error));
			if (failure_is_lock(error))
				culprit->setback.kind = "lock";
			job.next = job.first;
		}
		for (; job.first < job.next; job.first++)
			((Removal *) list_nth(removals, job.first))->outcome =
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
	.stat = stat_object,
	.list = list_objects,
	.remove = remove_objects,
};
