/*
 * finding.c
 *		The mentions in one table, by column and by what to do about them.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "utils/memutils.h"

#include "common/search/usage.h"
#include "rules/gc/search/finding.h"

#define KEYS_PER_FINDING 4000

/*
 * A column has a byte for each key.  It is 0, or one of these, or a proposal's
 * index plus 1; with MARK_WEAK added if every mention was weak.
 */
#define MARK_DEFAULT (MAX_PROPOSALS + 1)
#define MARK_LINK (MAX_PROPOSALS + 2)
#define MARK_WEAK 0x80

typedef struct ColumnFindings
{
	const TableFindings *table;
	ColumnUsage usage;
	uint8 *marks;		 /* NULL until there is one */
	uint8 *folder_marks; /* likewise, for each folder */
	uint64 used;		 /* a bit for each mark that was set */
	bool is_in_default;
} ColumnFindings;

struct TableFindings
{
	const Wanted *wanted;
	MemoryContext memory;
	int ncolumns;
	ColumnFindings columns[FLEXIBLE_ARRAY_MEMBER];
};

TableFindings *
findings_begin(const Wanted *wanted, const SearchTable *table)
{
	MemoryContext memory =
		AllocSetContextCreate(CurrentMemoryContext, "pg_reclaim mentions",
							  ALLOCSET_DEFAULT_SIZES);
	TableFindings *findings =
		MemoryContextAllocZero(memory, offsetof(TableFindings, columns) +
										   sizeof(ColumnFindings) *
											   list_length(table->columns));

	findings->wanted = wanted;
	findings->memory = memory;
	foreach_ptr(SearchColumn, column, table->columns)
		findings->columns[findings->ncolumns++] =
			(ColumnFindings){findings, {column}};
	return findings;
}

/* A key's first mention stands, unless it is weak or only a word in a text. */
static bool
may_replace(const ColumnFindings *column, uint8 mark, const Mention *mention)
{
	if (mark == 0 || (mention->is_weak != ((mark & MARK_WEAK) != 0)))
		return mark == 0 || !mention->is_weak;
	mark &= ~MARK_WEAK;
	return mark <= MAX_PROPOSALS &&
		   column->usage.proposals[mark - 1]->form == FORM_WORDS;
}

static void
take_mention(const Mention *mention, void *arg)
{
	ColumnFindings *column = arg;
	MemoryContext caller = MemoryContextSwitchTo(column->table->memory);
	uint32 key = mention->id & ~THROUGH_LINK;

	if (column->marks == NULL)
		column->marks = palloc0(column->table->wanted->count);
	if (may_replace(column, column->marks[key], mention))
	{
		int mark = column->is_in_default ?
					   MARK_DEFAULT :
				   key != mention->id ?
					   MARK_LINK :
					   usage_note(&column->usage, mention, false) + 1;

		column->marks[key] =
			(uint8) (mark | (mention->is_weak ? MARK_WEAK : 0));
		column->used |= UINT64CONST(1) << mark;
	}
	MemoryContextSwitchTo(caller);
}

static void
take_folder(const Mention *mention, void *arg)
{
	ColumnFindings *column = arg;
	MemoryContext caller = MemoryContextSwitchTo(column->table->memory);

	if (column->folder_marks == NULL)
		column->folder_marks = palloc0(column->table->wanted->folders.count);
	if (column->folder_marks[mention->id] == 0)
		column->folder_marks[mention->id] =
			(uint8) (usage_note(&column->usage, mention, true) + 1);
	MemoryContextSwitchTo(caller);
}

/* Hand the folders' marks down to the keys that have no better one. */
static void
mark_contents(ColumnFindings *column)
{
	const Wanted *wanted = column->table->wanted;
	uint8 *folders = column->folder_marks;

	if (column->marks == NULL)
		column->marks = palloc0(wanted->count);
	for (uint32 id = 1; id < wanted->folders.count; id++)
	{
		if (folders[id] == 0)
			folders[id] = folders[wanted->folders.parent[id]];
		column->used |= UINT64CONST(1) << folders[id];
	}
	for (uint32 key = 0; key < wanted->count; key++)
		if (folders[wanted->folder_of[key]] != 0 &&
			(column->marks[key] == 0 || (column->marks[key] & MARK_WEAK)))
			column->marks[key] = folders[wanted->folder_of[key]];
}

void
findings_read(int n, const char *value, size_t length, void *arg)
{
	TableFindings *findings = arg;
	Matcher *matcher = findings->wanted->matcher;

	usage_count_value(&findings->columns[n].usage, matcher, value, length);
	matcher_read(matcher, value, length, take_mention, &findings->columns[n]);
	folders_read(&findings->wanted->folders, value, length, take_folder,
				 &findings->columns[n]);
}

void
findings_read_defaults(TableFindings *findings)
{
	for (int i = 0; i < findings->ncolumns; i++)
	{
		ColumnFindings *column = &findings->columns[i];
		const char *text = column->usage.column->fallback;

		column->is_in_default = true;
		if (text)
			matcher_read(findings->wanted->matcher, text, strlen(text),
						 take_mention, column);
	}
}

/* The statement that tracks or ignores the column, or NULL */
static const char *
hint_for(const TableReader *reader, const SearchColumn *column,
		 const SourceProposal *proposal)
{
	const char *hint;

	if (proposal->form == FORM_ODD)
		return NULL;
	hint = psprintf("SELECT %s%s(%s, %s, %s);%s%s",
					reader->is_kit ? "reclaim." : "",
					proposal->source ? "gc_track" : "gc_ignore",
					sql_literal(reader->collection), sql_literal(column->root),
					proposal->source ? track_arguments(proposal) :
									   sql_literal(column->name),
					reader->node ? " -- on node " : "",
					reader->node ? reader->node->remote.server : "");

	/* A base has a value's bytes in it. */
	return pg_verifymbstr(hint, (int) strlen(hint), true) ? hint : NULL;
}

/* Report the keys that have this mark. */
static void
report_marked(const ColumnFindings *column, int mark, Finding *finding,
			  FindingFunction report, void *arg)
{
	uint32 count = column->table->wanted->count;
	uint8 mask =
		usage_names_objects(&column->usage) ? ~MARK_WEAK & 0xFF : 0xFF;
	uint32 *keys = palloc(sizeof(uint32) * KEYS_PER_FINDING);

	finding->keys = keys;
	for (uint32 key = 0; key < count; key++)
	{
		if ((column->marks[key] & mask) == mark)
			keys[finding->nkeys++] = key;
		if (finding->nkeys == KEYS_PER_FINDING ||
			(finding->nkeys > 0 && key == count - 1))
		{
			report(finding, arg);
			finding->nkeys = 0;
		}
	}
}

void
findings_end(TableFindings *findings, const TableReader *reader,
			 FindingFunction report, void *arg)
{
	MemoryContext caller = MemoryContextSwitchTo(findings->memory);

	for (int i = 0; i < findings->ncolumns; i++)
		if (findings->columns[i].folder_marks)
			mark_contents(&findings->columns[i]);
	for (int i = 0; i < findings->ncolumns; i++)
		for (int mark = 1; mark <= MARK_LINK; mark++)
		{
			const ColumnFindings *each = &findings->columns[i];
			const SearchColumn *column = each->usage.column;
			Finding finding = {reader->node ? reader->node->remote.server : "",
							   column->root, column->name,
							   mark == MARK_DEFAULT ? "default" :
							   mark == MARK_LINK	? "link" :
													  "value"};

			if (!(each->used & UINT64CONST(1) << mark))
				continue;
			if (mark <= MAX_PROPOSALS)
				finding.hint =
					hint_for(reader, column, each->usage.proposals[mark - 1]);
			report_marked(each, mark, &finding, report, arg);
		}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(findings->memory);
}

/* quote_identifier() reads no catalog, so this works between steps. */
char *
finding_holder(const Finding *finding)
{
	return psprintf("%s.%s%s%s", finding->table,
					quote_identifier(finding->column),
					finding->node[0] ? " on node " : "", finding->node);
}
