/*
 * spill.c
 *		An array of any length in bounded memory.
 *
 * A direct-mapped cache of pages in front of a sparse temporary file.
 */
#include "postgres.h"

#include "commands/tablespace.h"
#include "miscadmin.h"
#include "storage/fd.h"
#include "utils/memutils.h"
#include "utils/wait_event.h"

#include "base/spill.h"

#define PAGE_BYTES 16384
#define MAX_CACHED_PAGES 4096

typedef struct CachedPage
{
	int64 number;
	char *data; /* NULL: this place in the cache is still unused */
} CachedPage;

struct SpillArray
{
	MemoryContext memory;
	Size element_size;
	File file; /* -1 until the first eviction */
	int npages;
	CachedPage pages[FLEXIBLE_ARRAY_MEMBER];
};

SpillArray *
spill_create(Size element_size)
{
	int npages =
		Min(maintenance_work_mem / 2 / (PAGE_BYTES / 1024), MAX_CACHED_PAGES);
	MemoryContext memory =
		AllocSetContextCreate(CurrentMemoryContext, "pg_reclaim spill",
							  ALLOCSET_SMALL_SIZES);
	SpillArray *array =
		MemoryContextAllocZero(memory, offsetof(SpillArray, pages) +
										   sizeof(CachedPage) * npages);

	array->memory = memory;
	array->element_size = element_size;
	array->file = -1;
	array->npages = npages;
	return array;
}

static void
write_page(SpillArray *array, const CachedPage *page)
{
	if (array->file < 0)
	{
		PrepareTempTablespaces();
		array->file = OpenTemporaryFile(false);
	}
	if (FileWrite(array->file, page->data, PAGE_BYTES,
				  page->number * PAGE_BYTES,
				  WAIT_EVENT_BUFFILE_WRITE) != PAGE_BYTES)
		ereport(ERROR, errcode_for_file_access(),
				errmsg("could not write to a temporary file: %m"));
}

static void
read_page(const SpillArray *array, CachedPage *page)
{
	memset(page->data, 0, PAGE_BYTES);
	if (array->file >= 0 &&
		FileRead(array->file, page->data, PAGE_BYTES,
				 page->number * PAGE_BYTES, WAIT_EVENT_BUFFILE_READ) < 0)
		ereport(ERROR, errcode_for_file_access(),
				errmsg("could not read from a temporary file: %m"));
}

void *
spill_at(SpillArray *array, int64 index)
{
	int64 per_page = (int64) (PAGE_BYTES / array->element_size);
	int64 number = index / per_page;
	CachedPage *page = &array->pages[number % array->npages];

	Assert(index >= 0);
	if (page->data == NULL || page->number != number)
	{
		if (page->data == NULL)
			page->data = MemoryContextAlloc(array->memory, PAGE_BYTES);
		else
			write_page(array, page);
		page->number = number;
		read_page(array, page);
	}
	return page->data + (index % per_page) * array->element_size;
}

void
spill_destroy(SpillArray *array)
{
	if (array->file >= 0)
		FileClose(array->file);
	MemoryContextDelete(array->memory);
}
