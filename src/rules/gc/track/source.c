/*
 * source.c
 *		The tracked columns and expressions, and the triggers on their tables.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_trigger.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "base/schema.h"
#include "compat/foreach.h"
#include "rules/gc/track/restore.h"
#include "rules/gc/track/source.h"

/* SQL: is the row "t" of pg_trigger one of those of the source $1? */
#define IS_ITS_TRIGGER \
	" t.tgfoid = 'reclaim.gc_watch'::regproc" \
	" AND t.tgargs = textsend($1::text) || decode('00', 'hex') "

typedef struct TriggerKind
{
	const char *suffix;
	const char *events;
	const char *level;
	int type;
} TriggerKind;

/*
 * Only an AFTER trigger sees a new row's final values.  A delete is noted
 * BEFORE, because PostgreSQL would keep an event for each row in memory, and a
 * loss that another trigger then prevents does no harm.
 */
static const TriggerKind trigger_kinds[] = {
	{"write", "AFTER INSERT OR UPDATE", "ROW",
	 TRIGGER_TYPE_ROW | TRIGGER_TYPE_INSERT | TRIGGER_TYPE_UPDATE},
	{"delete", "BEFORE DELETE", "ROW",
	 TRIGGER_TYPE_ROW | TRIGGER_TYPE_BEFORE | TRIGGER_TYPE_DELETE},
	{"truncate", "BEFORE TRUNCATE", "STATEMENT",
	 TRIGGER_TYPE_BEFORE | TRIGGER_TYPE_TRUNCATE},
};

/* The columns of find_gaps() */
enum
{
	GAP_TABLE,
	GAP_KIND,
	GAP_TRIGGER, /* NULL: it is missing */
	GAP_IS_PARTITION,
	GAP_IS_UNWATCHABLE,
};

static bool is_watching;
static uint64 catalog_changes;

List *
sources_from_rows(const Rows *rows)
{
	List *sources = NIL;

	foreach_row(row, rows)
	{
		Source *source = palloc(sizeof(Source));

		*source =
			(Source){row_int(row, 0),  row_int(row, 1),	  row_oid(row, 2),
					 row_text(row, 3), row_text(row, 4),  row_time(row, 5),
					 row_text(row, 6), row_bool(row, 7),  row_bool(row, 8),
					 row_bool(row, 9), row_bool(row, 10), row_bool(row, 11)};
		sources = lappend(sources, source);
	}
	return sources;
}

List *
sources_of(const Dataset *collection)
{
	return sources_query("FROM reclaim.gc_source s WHERE collection_id = $1 ORDER BY id",
						 q_int(collection->id));
}

Source *
source_get(int32 id)
{
	const List *found =
		sources_query("FROM reclaim.gc_source s WHERE id = $1", q_int(id));

	return found ? linitial(found) : NULL;
}

List *
sources_above(Oid table)
{
	return sources_query("FROM (WITH RECURSIVE up (rel) AS (SELECT $1"
						 "   UNION SELECT inhparent FROM up JOIN pg_inherits ON inhrelid = rel)"
						 "  TABLE up) up,"
						 " LATERAL (SELECT * FROM reclaim.gc_source WHERE tbl = up.rel::regclass OFFSET 0) s"
						 " WHERE s.dropped IS NULL ORDER BY s.id",
						 q_oid(table));
}

Expression *
source_expression(const Source *source, Oid table, Oid owner)
{
	Expression *expression =
		expression_with_urls(table, source->expression, source->urls, owner);

	expression->type.with_empty = source->is_prefix;
	return expression;
}

char *
source_name(const Source *source)
{
	return psprintf("%s of table %s", source->expression,
					table_name(source->table));
}

char *
source_statement(const Source *source, const char *table)
{
	const Dataset *collection = dataset_get(source->collection);

	return psprintf("SELECT gc_track(%s, %s, %s%s%s%s%s);",
					quote_literal_cstr(collection ? collection->name : ""),
					quote_literal_cstr(table),
					quote_literal_cstr(source->expression),
					source->urls ? ", urls => " : "",
					source->urls ? quote_literal_cstr(source->urls) : "",
					source->is_prefix ? ", prefix => true" : "",
					source->allows_deleted ? ", on_deleted => 'allow'" :
					source->urls		   ? ", on_deleted => 'refuse'" :
											 "");
}

char *
table_name(Oid table)
{
	const char *name = get_rel_name(table);

	if (name == NULL)
		return psprintf("with OID %u", table);
	return quote_qualified_identifier(get_namespace_name(
										  get_rel_namespace(table)),
									  name);
}

void
sources_invalidate(void)
{
	CacheInvalidateRelcacheByRelid(schema_relation("gc_source"));
	CommandCounterIncrement();
}

static void
count_table_change(Datum arg, Oid table)
{
	catalog_changes++;
}

static void
count_other_change(Datum arg, int cache_id, uint32 hash)
{
	catalog_changes++;
}

uint64
catalog_version(void)
{
	static const int caches[] = {PROCOID, OPEROID, TYPEOID, NAMESPACEOID,
								 AUTHOID};

	if (catalog_changes == 0)
	{
		CacheRegisterRelcacheCallback(count_table_change, 0);
		for (int i = 0; i < (int) lengthof(caches); i++)
			CacheRegisterSyscacheCallback(caches[i], count_other_change, 0);
		catalog_changes++;
	}
	AcceptInvalidationMessages();
	return catalog_changes;
}

/* The triggers that are missing, or not enabled ALWAYS; parents come first. */
static Rows *
find_gaps(const Source *source, Oid table)
{
	return query("WITH RECURSIVE tree (rel, depth) AS (SELECT $2, 0 UNION"
				 "  SELECT inhrelid, depth + 1 FROM tree JOIN pg_inherits ON inhparent = rel)"
				 " SELECT c.oid, k.n, t.tgname::text, c.relispartition,"
				 "  c.relkind = 'f' OR c.relpersistence = 't'"
				 " FROM tree JOIN pg_class c ON c.oid = tree.rel"
				 " CROSS JOIN (VALUES (0, $3), (1, $4), (2, $5)) k (n, type)"
				 " LEFT JOIN LATERAL (SELECT * FROM pg_trigger t"
				 "  WHERE t.tgrelid = c.oid AND t.tgtype = k.type AND" IS_ITS_TRIGGER
				 "  AND t.tgqual IS NULL AND cardinality(t.tgattr::int2[]) = 0"
				 "  OFFSET 0) t ON true"
				 " WHERE (k.n < 2 OR c.relkind <> 'p') AND (t.tgenabled IS DISTINCT FROM 'A'"
				 "  OR c.relkind = 'f' OR c.relpersistence = 't')"
				 " ORDER BY tree.depth, c.oid, k.n",
				 q_int(source->id), q_oid(table), q_int(trigger_kinds[0].type),
				 q_int(trigger_kinds[1].type), q_int(trigger_kinds[2].type));
}

static void
create_trigger(const Source *source, Oid table, const TriggerKind *kind)
{
	query_as(schema_owner(),
			 psprintf("CREATE OR REPLACE TRIGGER pg_reclaim_gc_%d_%s %s ON %s"
					  " FOR EACH %s EXECUTE FUNCTION reclaim.gc_watch('%d')",
					  source->id, kind->suffix, kind->events,
					  table_name(table), kind->level, source->id));
}

/* A partition gets its row triggers from its parent, and no others. */
static void
fill_gaps(const Source *source, Oid table)
{
	foreach_row(gap, find_gaps(source, table))
	{
		const TriggerKind *kind = &trigger_kinds[row_int(gap, GAP_KIND)];
		bool is_inherited = row_bool(gap, GAP_IS_PARTITION) &&
							row_oid(gap, GAP_TABLE) != source->table &&
							TRIGGER_FOR_ROW(kind->type);

		if (row_is_null(gap, GAP_TRIGGER) && !is_inherited &&
			!row_bool(gap, GAP_IS_UNWATCHABLE))
			create_trigger(source, row_oid(gap, GAP_TABLE), kind);
	}
	foreach_row(gap, find_gaps(source, table))
		if (!row_is_null(gap, GAP_TRIGGER) &&
			!row_bool(gap, GAP_IS_UNWATCHABLE))
			query_as(schema_owner(),
					 psprintf("ALTER TABLE %s ENABLE ALWAYS TRIGGER %s",
							  table_name(row_oid(gap, GAP_TABLE)),
							  quote_identifier(row_text(gap, GAP_TRIGGER))));
}

void
source_watch(const Source *source, Oid table)
{
	bool was_watching = is_watching;

	is_watching = true;
	PG_TRY();
	{
		fill_gaps(source, table);
	}
	PG_FINALLY();
	{
		is_watching = was_watching;
	}
	PG_END_TRY();
}

bool
source_is_being_watched(void)
{
	return is_watching;
}

void
source_remove(const Source *source)
{
	query("DELETE FROM reclaim.gc_source WHERE id = $1", q_int(source->id));
	restore_forget(source->id);
	foreach_row(row, query("SELECT t.tgrelid, t.tgname::text FROM pg_trigger t"
						   " WHERE t.tgparentid = 0 AND" IS_ITS_TRIGGER
						   "ORDER BY t.oid",
						   q_int(source->id)))
		query_as(schema_owner(), psprintf("DROP TRIGGER %s ON %s",
										  quote_identifier(row_text(row, 1)),
										  table_name(row_oid(row, 0))));
	sources_invalidate();
}

Hold *
source_trigger_problem(const Source *source)
{
	const Row *gap = result_first(find_gaps(source, source->table));
	Hold hold = {"suspended"};

	if (gap == NULL)
		return NULL;
	hold.holder = table_name(row_oid(gap, GAP_TABLE));
	if (row_bool(gap, GAP_IS_UNWATCHABLE))
	{
		hold.detail =
			psprintf("%s is a foreign or temporary table", hold.holder);
		hold.hint = "Take it out of the tracked table.";
	}
	else
	{
		hold.detail =
			psprintf("a trigger on %s is %s", hold.holder,
					 row_is_null(gap, GAP_TRIGGER) ? "missing" :
													 "not enabled ALWAYS");
		hold.hint =
			psprintf("To repair it: %s",
					 source_statement(source, table_name(source->table)));
	}
	return linitial(append_hold(NIL, &hold));
}
