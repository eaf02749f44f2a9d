/*
 * registry.c
 *		Every kind of store and every rule.
 */
#include "postgres.h"

#include "model/kind.h"
#include "model/rule.h"
#include "rules/gc/gc.h"
#include "rules/journal/journal.h"
#include "rules/ledger/ledger.h"
#include "rules/region/region.h"
#include "rules/wal/wal.h"
#include "stores/bucket/azure.h"
#include "stores/bucket/s3.h"
#include "stores/directory/directory.h"
#include "stores/external/external.h"
#include "stores/large_object/large_object.h"
#include "stores/partitions/partitions.h"

const StoreKind *const store_kinds[] = {
	&directory_kind,
	&external_kind,
	&large_object_kind,
	&partitions_kind,
	&s3_kind.kind,
	&azure_kind.kind,
	NULL,
};

/* A pass applies them in this order. */
const Rule *const rules[] = {
	&journal_rule, &wal_rule,	 &topic_rule, &bookie_rule,
	&gc_rule,	   &region_rule, NULL,
};
