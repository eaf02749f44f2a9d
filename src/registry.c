/*
 * registry.c
 *		Every kind of store and every rule.
 */
#include "postgres.h"

#include "core/kind.h"
#include "core/rule.h"
#include "gc/gc.h"
#include "journal/journal.h"
#include "ledger/ledger.h"
#include "region/region.h"
#include "store/directory.h"
#include "store/external.h"
#include "store/large_object.h"
#include "store/partitions.h"
#include "store/s3.h"
#include "wal/wal.h"

const StoreKind *const store_kinds[] = {
	&directory_kind,  &external_kind, &large_object_kind,
	&partitions_kind, &s3_kind,		  NULL,
};

/* A pass applies them in this order. */
const Rule *const rules[] = {
	&journal_rule, &wal_rule,	 &topic_rule, &bookie_rule,
	&gc_rule,	   &region_rule, NULL,
};
