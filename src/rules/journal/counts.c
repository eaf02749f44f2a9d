/*
 * counts.c
 *		Segments whose writer keeps its own counts.
 */
#include "postgres.h"

#include "utils/fmgrprotos.h"
#include "utils/numeric.h"

#include "base/server_settings.h"
#include "rules/journal/catalog.h"
#include "rules/journal/counts.h"

static int64
count_from_json(const char *target, const JsonbValue *value)
{
	if (value->type == jbvNumeric)
	{
		Datum number = NumericGetDatum(value->val.numeric);
		int64 count = DatumGetInt64(DirectFunctionCall1(numeric_int8, number));

		if (count >= 0 &&
			DatumGetBool(
				DirectFunctionCall2(numeric_eq, number,
									NumericGetDatum(int64_to_numeric(count)))))
			return count;
	}
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("the negatives against segment \"%s\" must be a whole number, 0 or more",
				   target));
}

/* Check a count of negatives, and estimate their size. */
static Negatives
negatives_against(const Dataset *journal, int64 own_id, const char *key,
				  const Segment *target, int64 count)
{
	int64 left = target->positives - target->cancelled;

	if (count > left)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("more negatives than segment \"%s\" of journal \"%s\" has positives",
					   key, journal->name),
				errdetail("It has %lld left of %lld, and this would cancel %lld.",
						  (long long) left, (long long) target->positives,
						  (long long) count),
				errhint("Check the writer's counts."));
	return negatives_pro_rata(own_id, target, count);
}

/* Add the negatives in a JSON object to the growth. */
static void
read_negatives(const Dataset *journal, Jsonb *negatives, int64 own_id,
			   Growth *growth)
{
	JsonbIterator *pairs = JsonbIteratorInit(&negatives->root);
	JsonbIteratorToken token;
	JsonbValue value;
	const char *key = NULL;

	growth->negatives = palloc(sizeof(Negatives) * JB_ROOT_COUNT(negatives));
	while ((token = JsonbIteratorNext(&pairs, &value, true)) != WJB_DONE)
	{
		Segment target;
		int64 count;

		if (token == WJB_KEY)
			key = pnstrdup(value.val.string.val, value.val.string.len);
		if (token != WJB_VALUE || (count = count_from_json(key, &value)) == 0)
			continue;
		if (!segment_find(journal, key, &target))
			ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
					errmsg("negatives against unknown segment \"%s\" of journal \"%s\"",
						   key, journal->name),
					errdetail(
						"It was never reported, or all its positives were cancelled and it is gone."),
					errhint(
						"Report segments in the order in which they were written."));
		if (target.id == own_id)
			target = (Segment){own_id, .positives = growth->positives,
							   .live_bytes = growth->live_bytes};
		growth->negatives[growth->nnegatives++] =
			negatives_against(journal, own_id, key, &target, count);
	}
}

void
counts_report(const Dataset *journal, const char *key, int64 positives,
			  Jsonb *negatives, int64 bytes)
{
	Growth growth = {.records = positives,
					 .positives = positives,
					 .live_bytes = positives > 0 ? bytes : 0,
					 .bytes = bytes};
	Segment segment;

	if (!JB_ROOT_IS_OBJECT(negatives))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("\"negatives\" must be a JSON object"),
				errhint(
					"Map each segment's key to a count, as in '{\"1.log\": 3}'."));
	if (JB_ROOT_COUNT(negatives) > MAX_BATCH)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("\"negatives\" may name at most %d segments",
					   MAX_BATCH));
	if (segment_find(journal, key, &segment))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("segment \"%s\" of journal \"%s\" is already known",
					   key, journal->name),
				errdetail(
					"A segment is reported once, and is sealed from then on."));

	segment = segment_start(journal, key, STYLE_COUNTS);
	read_negatives(journal, negatives, segment.id, &growth);
	segment_grow(journal, key, segment.id, &growth);
	journal_seal_open(journal);
}
