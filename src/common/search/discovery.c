/*
 * discovery.c
 *		Which columns name a store's objects, and how.
 */
#include "common/portable.h"

#include "common/search/discovery.h"

/* Of one value's mentions, only so many are asked how they could be tracked. */
#define NOTES_PER_VALUE 64

/* A row's own folder may have its original and a poster named elsewhere. */
#define NAMED_PER_PREFIX 2

/* Fewer words than this may equal the names of folders by chance. */
#define MIN_BARE_PREFIXES 3

typedef struct ValueMentions
{
	Naming *naming;
	bool is_default;
	int count; /* that are more than chance */
} ValueMentions;

Discovery *
discovery_begin(StoreIndex *index)
{
	Discovery *discovery = palloc0(sizeof(Discovery));

	discovery->index = index;
	names_init(&discovery->column_names, 0, SIZE_MAX);
	return discovery;
}

static void
set_named(Naming *naming, uint32 id, bool is_doubtful)
{
	if (is_doubtful && naming->doubtful == NULL)
		naming->doubtful = bits_create(naming->names->count);
	bit_set(is_doubtful ? naming->doubtful : naming->names->is_named, id);
}

static void
take_object(const Mention *mention, void *arg)
{
	ValueMentions *value = arg;

	if (!value->is_default && value->count < NOTES_PER_VALUE)
		(void) usage_note(&value->naming->usage, mention, false);
	value->count +=
		!mention->is_weak || mention->end - mention->start == mention->length;
	set_named(value->naming, mention->id, mention->is_weak);
}

/* A name with no slash may be a tenant's or a category's, and no prefix. */
static void
take_folder(const Mention *mention, void *arg)
{
	Naming *naming = arg;
	Mention sure = *mention;
	bool is_path = memchr(mention->text + mention->start, '/',
						  Min(mention->end + 1, mention->length) -
							  mention->start) != NULL;
	int n;

	sure.is_weak = !is_path;
	n = usage_note(&naming->usage, &sure, true);
	if (naming->usage.proposals[n]->form == FORM_PREFIX)
		set_named(naming, mention->id, !is_path);
}

/* A value that names an object is no prefix, but a document may have both. */
void
discovery_read(DiscoveredColumn *column, const char *value, size_t length)
{
	Matcher *objects = column->objects.names->matcher;
	Matcher *folders = column->folders.names->matcher;
	ValueMentions mentions = {&column->objects};
	bool is_document = length > 0 && (value[0] == '{' || value[0] == '[');

	usage_count_value(&column->objects.usage, objects, value, length);
	matcher_read(objects, value, length, take_object, &mentions);
	if (column->folders.names->count > 1 &&
		(is_document || (mentions.count == 0 && length <= MAX_SPELLING_BYTES)))
	{
		usage_count_value(&column->folders.usage, folders, value, length);
		matcher_read(folders, value, length, take_folder, &column->folders);
	}
	else
		column->folders.usage.sampled++;
}

static DiscoveredColumn *
new_column(Discovery *discovery, const SearchColumn *part)
{
	DiscoveredColumn *column = palloc(sizeof(DiscoveredColumn));

	*column =
		(DiscoveredColumn){*part,
						   {{&column->column}, &discovery->index->objects},
						   {{&column->column}, &discovery->index->folders}};
	discovery->columns =
		array_with_room(discovery->columns, discovery->ncolumns,
						sizeof(DiscoveredColumn *));
	return discovery->columns[discovery->ncolumns++] = column;
}

DiscoveredColumn *
discovery_add_column(Discovery *discovery, const SearchColumn *part)
{
	char *name = psprintf("%s %s", part->root, part->expression);
	const Spelling *found = names_find(&discovery->column_names, name);
	DiscoveredColumn *column =
		found ? discovery->columns[found->id] : new_column(discovery, part);

	if (found == NULL)
		(void) names_add(&discovery->column_names, name,
						 discovery->ncolumns - 1, false);
	pfree(name);
	if (part->problem)
		column->problem = part->problem;
	else if (part->fallback)
		matcher_read(discovery->index->objects.matcher, part->fallback,
					 strlen(part->fallback), take_object,
					 &(ValueMentions){&column->objects, .is_default = true});
	return column;
}

/* Are these folders a row's each, and not homes of objects with rows of their
 * own? */
static bool
look_like_prefixes(const StoreIndex *index, const uint8 *folders)
{
	int64 count = 0;
	int64 named = 0;

	for (uint32 id = 0; folders && id < index->folders.count; id++)
		if (bit_is_set(folders, id))
		{
			count++;
			named += index->folder[id].named;
		}
	return count >= MIN_BARE_PREFIXES && named <= count * NAMED_PER_PREFIX;
}

/* Doubtful mentions count only in a column whose values mostly name objects. */
static bool
doubtful_count(const Discovery *discovery, const Naming *naming)
{
	return usage_names_objects(&naming->usage) &&
		   (naming->names == &discovery->index->objects ||
			look_like_prefixes(discovery->index, naming->doubtful));
}

static void
settle_doubtful(const Discovery *discovery, const Naming *naming)
{
	if (naming->doubtful && doubtful_count(discovery, naming))
		for (uint32 i = 0; i <= naming->names->count / 8; i++)
			naming->names->is_named[i] |= naming->doubtful[i];
}

static void
add_sources(Discovery *discovery, const DiscoveredColumn *column,
			const Naming *naming)
{
	for (int i = 0; i < naming->usage.nproposals; i++)
	{
		const SourceProposal *proposal = naming->usage.proposals[i];

		if ((naming == &column->folders && proposal->form != FORM_PREFIX) ||
			!(proposal->is_strong || doubtful_count(discovery, naming)))
			continue;
		discovery->sources =
			array_with_room(discovery->sources, discovery->nsources,
							sizeof(FoundSource));
		discovery->sources[discovery->nsources++] =
			(FoundSource){column, proposal};
	}
}

void
discovery_conclude(Discovery *discovery)
{
	for (int i = 0; i < discovery->ncolumns; i++)
		settle_doubtful(discovery, &discovery->columns[i]->objects);
	store_index_count_named(discovery->index);

	discovery->is_complete = true;
	for (int i = 0; i < discovery->ncolumns; i++)
	{
		const DiscoveredColumn *column = discovery->columns[i];

		settle_doubtful(discovery, &column->folders);
		add_sources(discovery, column, &column->objects);
		add_sources(discovery, column, &column->folders);
		discovery->is_complete &= column->problem == NULL;
	}
}
