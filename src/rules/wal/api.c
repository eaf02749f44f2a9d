/*
 * api.c
 *		The SQL functions that create a wal, append to it and reclaim it.
 *
 * Those about flushes are in flush.c, and those about holders in retain.c.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "common/hashfn.h"
#include "utils/hsearch.h"

#include "compat/foreach.h"
#include "model/dataset.h"
#include "model/object.h"
#include "purge/condemn.h"
#include "rules/wal/append.h"
#include "rules/wal/archive/archive.h"
#include "rules/wal/arguments.h"
#include "rules/wal/decide.h"
#include "rules/wal/wal.h"

PG_FUNCTION_INFO_V1(wal_create);
PG_FUNCTION_INFO_V1(wal_append);
PG_FUNCTION_INFO_V1(wal_append_many);
PG_FUNCTION_INFO_V1(wal_roll);
PG_FUNCTION_INFO_V1(wal_reclaim);

/* A batch's edits of one family; the names still lie in the arguments. */
typedef struct GroupKey
{
	const text *region;
	const text *family; /* NULL: not in memory */
} GroupKey;

typedef struct Group
{
	GroupKey key;
	int64 lowest;
	int64 highest;
} Group;

Datum
wal_create(PG_FUNCTION_ARGS)
{
	const char *name = arg_text(fcinfo, 0, "wal");
	const char *store = arg_text(fcinfo, 1, "store");
	Settings settings = settings_make(NULL, wal_rule.settings);
	const Dataset *wal;

	settings_set_from_arg(&settings, "max_segments", fcinfo, 2, INT8OID);
	settings_set_from_arg(&settings, "format", fcinfo, 3, TEXTOID);
	settings_set_from_arg(&settings, "slow_flush", fcinfo, 4, INTERVALOID);
	settings_set_from_arg(&settings, "segment_size", fcinfo, 5, TEXTOID);
	settings_set_from_arg(&settings, "slots", fcinfo, 6, BOOLOID);
	settings_set_from_arg(&settings, "recovery_window", fcinfo, 7,
						  INTERVALOID);
	settings_set_from_arg(&settings, "list_interval", fcinfo, 8, INTERVALOID);
	if (PG_NARGS() > 9)
		settings_set_from_arg(&settings, "keep_backups", fcinfo, 9, INT8OID);
	wal_check_settings(&settings);

	/* The archive outlives this server, so its default is written down. */
	if (setting_text(&settings, "format") &&
		!setting_text(&settings, "segment_size"))
		settings_set(&settings, "segment_size",
					 psprintf("%d", wal_segment_size));

	wal = dataset_create(&wal_rule, name, store, &settings);
	if (wal_is_archive(wal))
		archive_check_store(wal);
	query("INSERT INTO reclaim.wal (id) VALUES ($1)", q_int(wal->id));
	query("INSERT INTO reclaim.wal_gone VALUES ($1, '{}')", q_int(wal->id));
	admissions_reset();
	PG_RETURN_VOID();
}

Datum
wal_append(PG_FUNCTION_ARGS)
{
	const Dataset *wal = arg_wal_with_regions(fcinfo);
	const char *segment = arg_text(fcinfo, 1, "segment");
	const char *region = arg_name(fcinfo, 2, "region");
	const List *families = arg_families(fcinfo, 3);
	int64 seq = arg_seq(fcinfo, 4, "seq");
	Edits *edits = palloc(sizeof(Edits) * list_length(families));
	int count = 0;

	if (arg_bool(fcinfo, 5, "in_memory"))
	{
		foreach_ptr(char, family, families)
			edits[count++] = (Edits){region, family, seq, seq};
	}
	else
		edits[count++] = (Edits){region, NOT_IN_MEMORY, seq, seq};
	edits_append(wal, segment, edits, count);
	PG_RETURN_VOID();
}

static uint32
hash_name(const text *name)
{
	return name ? hash_bytes((const unsigned char *) VARDATA_ANY(name),
							 (int) VARSIZE_ANY_EXHDR(name)) :
				  0;
}

static bool
names_differ(const text *a, const text *b)
{
	if (a == NULL || b == NULL)
		return a != b;
	return VARSIZE_ANY_EXHDR(a) != VARSIZE_ANY_EXHDR(b) ||
		   memcmp(VARDATA_ANY(a), VARDATA_ANY(b), VARSIZE_ANY_EXHDR(a)) != 0;
}

static uint32
hash_group(const void *key, Size size)
{
	const GroupKey *group = key;

	return hash_combine(hash_name(group->region), hash_name(group->family));
}

static int
groups_differ(const void *one, const void *other, Size size)
{
	const GroupKey *a = one;
	const GroupKey *b = other;

	return names_differ(a->region, b->region) ||
		   names_differ(a->family, b->family);
}

/* Find the lowest and highest id of each family in a batch. */
static HTAB *
group_batch(FunctionCallInfo fcinfo)
{
	ArrayArg regions = arg_array(fcinfo, 2, "regions");
	ArrayArg families = arg_array(fcinfo, 3, "families");
	ArrayArg seqs = arg_array(fcinfo, 4, "seqs");
	ArrayArg in_memory = {.count = -1};
	HASHCTL layout = {.keysize = sizeof(GroupKey),
					  .entrysize = sizeof(Group),
					  .hash = hash_group,
					  .match = groups_differ,
					  .hcxt = CurrentMemoryContext};
	HTAB *groups =
		hash_create("pg_reclaim edits", 256, &layout,
					HASH_ELEM | HASH_FUNCTION | HASH_COMPARE | HASH_CONTEXT);

	if (!PG_ARGISNULL(5))
		in_memory = arg_array(fcinfo, 5, "in_memory");
	check_same_length(&seqs, "seqs", &regions, "regions");
	check_same_length(&seqs, "seqs", &families, "families");
	check_same_length(&seqs, "seqs", &in_memory, "in_memory");
	for (int i = 0; i < seqs.count; i++)
	{
		int64 seq = checked_seq(DatumGetInt64(seqs.values[i]), "seqs");
		GroupKey key = {DatumGetTextPP(regions.values[i]),
						in_memory.count < 0 ||
								DatumGetBool(in_memory.values[i]) ?
							DatumGetTextPP(families.values[i]) :
							NULL};
		bool found;
		Group *group = hash_search(groups, &key, HASH_ENTER, &found);

		group->lowest = found ? Min(group->lowest, seq) : seq;
		group->highest = found ? Max(group->highest, seq) : seq;
	}
	return groups;
}

static const char *
checked_name(const text *name, const char *what)
{
	char *string = text_to_cstring(name);

	check_name(string, what);
	return string;
}

static int
compare_regions(const void *a, const void *b)
{
	return strcmp(((const Edits *) a)->region, ((const Edits *) b)->region);
}

Datum
wal_append_many(PG_FUNCTION_ARGS)
{
	const Dataset *wal = arg_wal_with_regions(fcinfo);
	const char *segment = arg_text(fcinfo, 1, "segment");
	HTAB *groups = group_batch(fcinfo);
	Edits *edits = palloc(sizeof(Edits) * hash_get_num_entries(groups));
	int count = 0;
	HASH_SEQ_STATUS scan;
	const Group *group;

	hash_seq_init(&scan, groups);
	while ((group = hash_seq_search(&scan)) != NULL)
		edits[count++] =
			(Edits){checked_name(group->key.region, "regions"),
					group->key.family ?
						checked_name(group->key.family, "families") :
						NOT_IN_MEMORY,
					group->lowest, group->highest};

	/* Two batches that both bring new regions must not deadlock. */
	qsort(edits, count, sizeof(Edits), compare_regions);
	edits_append(wal, segment, edits, count);
	PG_RETURN_VOID();
}

Datum
wal_roll(PG_FUNCTION_ARGS)
{
	const Dataset *wal = arg_wal_with_regions(fcinfo);
	Output *output = output_begin(fcinfo);
	int64 sealed;

	if (!PG_ARGISNULL(2))
		check_not_negative(PG_GETARG_INT64(2), "bytes");
	sealed = wal_segment_roll(wal, arg_text_or_null(fcinfo, 1));
	if (sealed == 0)
		return (Datum) 0;
	if (!PG_ARGISNULL(2))
		object_set_bytes(wal, object_key(sealed), PG_GETARG_INT64(2));

	foreach_row(row,
				query("SELECT (SELECT name FROM reclaim.wal_region WHERE id = region_id),"
					  " max(highest) FROM reclaim.wal_mark_now WHERE segment_id = $1"
					  " GROUP BY region_id ORDER BY 1",
					  q_bigint(sealed)))
		output_row(output, q_text(row_text(row, 0)),
				   q_bigint(row_bigint(row, 1)));
	return (Datum) 0;
}

Datum
wal_reclaim(PG_FUNCTION_ARGS)
{
	return reclaim_function(fcinfo, &wal_rule);
}
