/*
 * orphans.c
 *		What a sweep has found, and its search for mentions of that.
 */
#include "postgres.h"

#include "lib/bloomfilter.h"
#include "storage/buffile.h"
#include "utils/memutils.h"

#include "rules/gc/search/mention.h"
#include "rules/gc/search/orphans.h"
#include "rules/gc/search/scan.h"

#define MAX_WARNINGS 10
#define FILTER_KB (16 * 1024)

/* A place in the file is its segment's number above these bits. */
#define OFFSET_BITS 40

/* The file has only "length" bytes of the key. */
typedef struct Orphan
{
	int64 bytes;
	TimestampTz modified;
	int64 length;
	char key[MAX_KEY_BYTES + 1];
} Orphan;

/* What one column mentions, for a warning */
typedef struct MentionSummary
{
	char *holder;
	char *example;
	char *hint;
	int64 count;
} MentionSummary;

struct Orphans
{
	const Dataset *collection;
	bool in_steps;
	bool dry_run;
	MemoryContext memory;
	BufFile *file; /* NULL until there is one */
	int64 count;

	/* The share that is being searched for, and its first one's number */
	Wanted *wanted;
	int64 first;
	const Finding *finding;
	const List *found;

	bits8 *is_mentioned; /* by number */
	int64 nmentioned;
	bloom_filter *filter; /* of their keys */
	List *summaries;
	bool has_more_columns;
};

Orphans *
orphans_begin(const Dataset *collection, bool in_steps)
{
	Orphans *orphans = palloc(sizeof(Orphans));

	*orphans = (Orphans){collection, in_steps, .memory = CurrentMemoryContext};
	return orphans;
}

void
orphans_add(Orphans *orphans, const Listed *entry)
{
	MemoryContext caller = MemoryContextSwitchTo(orphans->memory);
	Orphan orphan;

	orphan.bytes = entry->bytes;
	orphan.modified = entry->modified;
	orphan.length =
		(int64) strlcpy(orphan.key, entry->key, sizeof(orphan.key));
	Assert(orphan.length <= MAX_KEY_BYTES);
	if (orphans->file == NULL)
		orphans->file = BufFileCreateTemp(true);
	BufFileWrite(orphans->file, &orphan,
				 offsetof(Orphan, key) + orphan.length);
	orphans->count++;
	MemoryContextSwitchTo(caller);
}

void
orphans_end(Orphans *orphans)
{
	BufFile *file = orphans->file;

	orphans->file = NULL;
	if (file)
		BufFileClose(file);
}

static int64
tell(const Orphans *orphans)
{
	int segment;
	off_t offset;

	BufFileTell(orphans->file, &segment, &offset);
	return (int64) segment << OFFSET_BITS | offset;
}

/* Read the orphan at this place.  The file is left at the next one. */
static void
read_orphan(const Orphans *orphans, int64 place, Orphan *orphan)
{
	if (BufFileSeek(orphans->file, (int) (place >> OFFSET_BITS),
					place & ((INT64CONST(1) << OFFSET_BITS) - 1),
					SEEK_SET) != 0 ||
		BufFileRead(orphans->file, orphan, offsetof(Orphan, key)) !=
			offsetof(Orphan, key) ||
		BufFileRead(orphans->file, orphan->key, orphan->length) !=
			(size_t) orphan->length)
		elog(ERROR, "could not read a sweep's temporary file");
	orphan->key[orphan->length] = '\0';
}

static bool
is_mentioned(const Orphans *orphans, int64 n)
{
	return orphans->is_mentioned[n / 8] & 1 << n % 8;
}

static void
set_mentioned(Orphans *orphans, int64 n, const char *key)
{
	MemoryContext caller = MemoryContextSwitchTo(orphans->memory);

	if (orphans->filter == NULL)
		orphans->filter = bloom_create(orphans->count * 4, FILTER_KB, 0);
	bloom_add_element(orphans->filter,
					  (unsigned char *) unconstify(char *, key), strlen(key));
	orphans->nmentioned += !is_mentioned(orphans, n);
	orphans->is_mentioned[n / 8] |= 1 << n % 8;
	MemoryContextSwitchTo(caller);
}

/* Count the finding towards its column's warning. */
static void
summarize(Orphans *orphans, const Finding *finding, const char *example)
{
	const char *holder = finding_holder(finding);
	const char *hint = mention_hint(orphans->collection, finding, example);
	MentionSummary *summary = NULL;
	MemoryContext caller = MemoryContextSwitchTo(orphans->memory);

	foreach_ptr(MentionSummary, each, orphans->summaries)
		if (strcmp(each->holder, holder) == 0)
			summary = each;
	if (summary == NULL && list_length(orphans->summaries) < MAX_WARNINGS)
	{
		summary = palloc(sizeof(MentionSummary));
		*summary =
			(MentionSummary){pstrdup(holder), pstrdup(example), pstrdup(hint)};
		orphans->summaries = lappend(orphans->summaries, summary);
	}
	if (summary)
		summary->count += finding->nkeys;
	orphans->has_more_columns |= summary == NULL;
	MemoryContextSwitchTo(caller);
}

static void
record_finding(void *arg)
{
	const Orphans *orphans = arg;

	mentions_record(orphans->collection, orphans->finding, orphans->found,
					true);
}

static void
take_finding(const Finding *finding, void *arg)
{
	Orphans *orphans = arg;
	MemoryContext memory =
		AllocSetContextCreate(CurrentMemoryContext, "pg_reclaim finding",
							  ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(memory);
	KeySet *found = keyset_create();
	Orphan orphan;

	for (int i = 0; i < finding->nkeys; i++)
	{
		read_orphan(orphans, orphans->wanted->tags[finding->keys[i]], &orphan);
		keyset_add(found, orphan.key)->bytes = orphan.bytes;
		set_mentioned(orphans, orphans->first + finding->keys[i], orphan.key);
	}
	summarize(orphans, finding, ((Key *) linitial(found->keys))->text);
	orphans->finding = finding;
	orphans->found = found->keys;
	if (!orphans->dry_run && orphans->in_steps)
		step_run(record_finding, orphans);
	else if (!orphans->dry_run)
		record_finding(orphans);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(memory);
}

/* Search for as many as fit in memory, from this place on.  Returns the next. */
static int64
search_share(Orphans *orphans, int64 place)
{
	Wanted *wanted = orphans->wanted =
		wanted_begin(orphans->collection->store,
					 orphans->count - orphans->first, orphans->in_steps);
	MentionScan scan = {orphans->collection, wanted, orphans->in_steps,
						.report = take_finding, .arg = orphans};
	Orphan orphan;

	while (orphans->first + wanted->count < orphans->count &&
		   !wanted_is_full(wanted))
	{
		read_orphan(orphans, place, &orphan);
		wanted_add(wanted, orphan.key, place);
		place = tell(orphans);
	}
	wanted_complete(wanted, orphans->collection, orphans->in_steps);
	(void) scan_run(&scan);
	orphans->first += wanted->count;
	MemoryContextDelete(wanted->memory);
	return place;
}

static void
warn_of_mentions(const Orphans *orphans)
{
	foreach_ptr(MentionSummary, summary, orphans->summaries)
		ereport(WARNING,
				errmsg_plural("the sweep leaves %lld object that %s mentions",
							  "the sweep leaves %lld objects that %s mentions",
							  summary->count, (long long) summary->count,
							  summary->holder),
				errdetail("One is \"%s\".", summary->example),
				errhint("%s", summary->hint));
	if (orphans->has_more_columns)
		ereport(WARNING,
				errmsg("the sweep leaves %lld mentioned objects in all, and names only the first %d columns",
					   (long long) orphans->nmentioned, MAX_WARNINGS),
				errhint(
					"After a sweep that is no dry run, reclaim.holds has them all."));
}

int64
orphans_search(Orphans *orphans, bool dry_run)
{
	int64 place = 0;

	orphans->dry_run = dry_run;
	orphans->is_mentioned =
		MemoryContextAllocZero(orphans->memory, orphans->count / 8 + 1);
	while (orphans->first < orphans->count)
		place = search_share(orphans, place);
	warn_of_mentions(orphans);
	return orphans->nmentioned;
}

void
orphans_list_unmentioned(Orphans *orphans, ListFunction report, void *arg)
{
	Orphan orphan;

	for (int64 n = 0; n < orphans->count; n++)
	{
		read_orphan(orphans, n == 0 ? 0 : tell(orphans), &orphan);
		if (!is_mentioned(orphans, n))
			report(&(Listed){orphan.key, orphan.bytes, orphan.modified}, arg);
	}
}

bool
orphans_may_be_mentioned(const Orphans *orphans, const char *key)
{
	return orphans->filter &&
		   !bloom_lacks_element(orphans->filter,
								(unsigned char *) unconstify(char *, key),
								strlen(key));
}
