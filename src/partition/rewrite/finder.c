/*
 * finder.c
 *		Choosing the index by which the mirror finds a row in the new table.
 *
 * Any B-tree gives the right row, because whole rows are compared in the end.
 * But a writer waits while its equal keys are read, so they must be few.  If
 * the table has no such index, one is built, and dropped again in the swap.
 */
#include "postgres.h"

#include "utils/lsyscache.h"

#include "partition/rewrite/job.h"

/*
 * SQL: the columns of table $1 in which a value has about 50 rows at most.  A
 * small table says too little about the rows that are to come.
 */
#define SELECTIVE_COLUMNS \
	" (SELECT a.attnum, a.attname, a.attbyval, a.atttypid" \
	"  FROM pg_class c JOIN pg_statistic s ON s.starelid = c.oid" \
	"  JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum = s.staattnum" \
	"  WHERE c.oid = $1 AND c.reltuples >= 10000 AND s.stanullfrac = 0" \
	"   AND s.stadistinct < -0.02" \
	"   AND NOT (s.stakind1 = 1 AND s.stanumbers1[1] > 0.001)) "

/* The name of an index that leads to few rows for each key, or NULL */
static char *
existing_finder(Oid target)
{
	const Row *row =
		query_row("SELECT c.relname::text FROM pg_index i"
				  " JOIN pg_class c ON c.oid = i.indexrelid"
				  " JOIN pg_am m ON m.oid = c.relam AND m.amname = 'btree'"
				  " WHERE i.indrelid = $1 AND i.indpred IS NULL AND i.indexprs IS NULL"
				  "  AND (i.indisunique AND NOT EXISTS (SELECT FROM pg_attribute"
				  "    WHERE attrelid = $1 AND attnum = ANY (i.indkey) AND NOT attnotnull)"
				  "   OR i.indkey[0] IN (SELECT attnum FROM" SELECTIVE_COLUMNS
				  "s))"
				  " ORDER BY i.indisunique DESC, c.oid LIMIT 1",
				  q_oid(target));

	return row ? row_text(row, 0) : NULL;
}

/* A column of fixed width sorts several times as fast as rows are hashed. */
static const char *
finder_key(Oid target)
{
	const Row *row =
		query_row("SELECT attname::text FROM" SELECTIVE_COLUMNS "s"
				  " WHERE attbyval AND EXISTS (SELECT FROM pg_opclass o"
				  "  JOIN pg_am m ON m.oid = o.opcmethod AND m.amname = 'btree'"
				  "  WHERE o.opcdefault AND o.opcintype = s.atttypid)"
				  " ORDER BY attnum LIMIT 1",
				  q_oid(target));

	return row ? quote_identifier(row_text(row, 0)) :
				 psprintf("reclaim.row_hash(%s.*)",
						  quote_identifier(get_rel_name(target)));
}

/* Call it right after ANALYZE. */
void
job_choose_finder(const RewriteJob *job)
{
	char *finder = existing_finder(job->target);

	if (finder == NULL)
	{
		finder = job_index_name(job->id);
		store_ddl(job->store, "CREATE INDEX %s ON %s (%s)", finder,
				  relation_name(job->target), finder_key(job->target));
	}
	query("UPDATE reclaim.rewrite SET finder = $2 WHERE id = $1",
		  q_bigint(job->id), q_text(finder));
}
