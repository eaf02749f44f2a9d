/*
 * tid_bitmap.h
 *		Reading a TIDBitmap, on every version of PostgreSQL.
 */
#ifndef RECLAIM_COMPAT_TID_BITMAP_H
#define RECLAIM_COMPAT_TID_BITMAP_H

#include "access/htup_details.h"
#include "nodes/tidbitmap.h"

#if PG_VERSION_NUM < 180000
#define TBMPrivateIterator TBMIterator
#define tbm_begin_private_iterate tbm_begin_iterate
#define tbm_end_private_iterate tbm_end_iterate
#endif

typedef struct BitmapPage
{
	BlockNumber block;
	int count;
	OffsetNumber offsets[MaxHeapTuplesPerPage];
} BitmapPage;

/* Returns false at the end.  A lossy page has every offset that there can be. */
static inline bool
bitmap_next_page(TBMPrivateIterator *iterator, BitmapPage *page)
{
#if PG_VERSION_NUM >= 180000
	TBMIterateResult result;

	if (!tbm_private_iterate(iterator, &result))
		return false;
	page->block = result.blockno;
	page->count = result.lossy ? -1 :
								 tbm_extract_page_tuple(&result, page->offsets,
														MaxHeapTuplesPerPage);
#else
	const TBMIterateResult *result = tbm_iterate(iterator);

	if (result == NULL)
		return false;
	page->block = result->blockno;
	page->count = result->ntuples;
	memcpy(page->offsets, result->offsets,
		   sizeof(OffsetNumber) * Max(page->count, 0));
#endif
	if (page->count < 0)
		for (page->count = 0; page->count < MaxHeapTuplesPerPage;
			 page->count++)
			page->offsets[page->count] = FirstOffsetNumber + page->count;
	return true;
}

#endif
