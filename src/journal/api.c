/*
 * api.c
 *		The journal's SQL functions.
 */
#include "postgres.h"

#include "core/args.h"
#include "core/condemn.h"
#include "journal/catalog.h"
#include "journal/counts.h"
#include "journal/journal.h"
#include "journal/records.h"

PG_FUNCTION_INFO_V1(journal_create);
PG_FUNCTION_INFO_V1(journal_append);
PG_FUNCTION_INFO_V1(journal_add);
PG_FUNCTION_INFO_V1(journal_update);
PG_FUNCTION_INFO_V1(journal_delete);
PG_FUNCTION_INFO_V1(journal_report);
PG_FUNCTION_INFO_V1(journal_seal);
PG_FUNCTION_INFO_V1(journal_reclaim);

/* In place of first_position: wherever the segment has got to */
#define AT_THE_END (-1)

Datum
journal_create(PG_FUNCTION_ARGS)
{
	const char *name = arg_text(fcinfo, 0, "journal");
	Settings settings = settings_make(NULL, journal_rule.settings);

	journal_register(dataset_create(&journal_rule, name,
									arg_text(fcinfo, 1, "store"), &settings));
	PG_RETURN_VOID();
}

/* A retry repeats records that the segment has; those are skipped. */
static void
append(const Dataset *journal, const char *key, Record *records, int count,
	   int64 first_position)
{
	Segment segment;
	int64 known;

	journal_lock(journal);
	if (!segment_find(journal, key, &segment))
		segment = segment_start(journal, key, STYLE_RECORDS);

	known =
		first_position == AT_THE_END ? 0 : segment.records - first_position;
	if (known < 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("first_position %lld would leave a gap in segment \"%s\" of journal \"%s\"",
					   (long long) first_position, key, journal->name),
				errdetail("The segment has %lld records.",
						  (long long) segment.records),
				errhint("Resume at \"records\" in reclaim.journal_segments."));
	if (known >= count && first_position != AT_THE_END)
		return;
	segment_check_open(journal, key, &segment);
	records_append(journal, key, segment.id, records + known,
				   count - (int) known);
}

static Op
parse_op(Datum datum)
{
	static const char *const names[] = {[OP_ADD] = "add",
										[OP_UPDATE] = "update",
										[OP_DELETE] = "delete",
										[OP_PUT] = "put"};
	const text *word = DatumGetTextPP(datum);
	size_t length = VARSIZE_ANY_EXHDR(word);

	for (int op = 0; op < (int) lengthof(names); op++)
		if (length == strlen(names[op]) &&
			pg_strncasecmp(VARDATA_ANY(word), names[op], length) == 0)
			return op;
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("unknown op \"%s\"", text_to_cstring(word)),
			errhint("The ops are add, update, delete and put."));
}

Datum
journal_append(PG_FUNCTION_ARGS)
{
	const Dataset *journal = dataset_from_arg(fcinfo, &journal_rule);
	const char *key = arg_text(fcinfo, 1, "segment");
	ArrayArg ops = arg_array(fcinfo, 2, "ops");
	ArrayArg ids = arg_array(fcinfo, 3, "record_ids");
	ArrayArg bytes = arg_array_or_null(fcinfo, 4, "bytes");
	ArrayArg txs = arg_array_or_null(fcinfo, 5, "txs");
	Record *records = palloc(sizeof(Record) * ops.count);

	check_same_length(&ops, "ops", &ids, "record_ids");
	check_same_length(&ops, "ops", &bytes, "bytes");
	check_same_length(&ops, "ops", &txs, "txs");
	if (!PG_ARGISNULL(6))
		check_not_negative(PG_GETARG_INT64(6), "first_position");
	if (bytes.count >= 0)
		bytes = arg_array(fcinfo, 4, "bytes");

	for (int i = 0; i < ops.count; i++)
	{
		records[i] =
			(Record){DatumGetInt64(ids.values[i]),
					 bytes.count < 0 ? 0 : DatumGetInt32(bytes.values[i]), i,
					 parse_op(ops.values[i])};
		check_not_negative(records[i].bytes, "bytes");
		if (txs.count >= 0 && !txs.nulls[i])
			ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					errmsg("journal transactions are not supported"));
	}
	append(journal, key, records, ops.count,
		   PG_ARGISNULL(6) ? AT_THE_END : PG_GETARG_INT64(6));
	PG_RETURN_VOID();
}

static Datum
append_one(FunctionCallInfo fcinfo, Op op)
{
	const Dataset *journal = dataset_from_arg(fcinfo, &journal_rule);
	Record record = {arg_bigint(fcinfo, 2, "record_id"),
					 arg_int(fcinfo, 3, "bytes"), 0, op};

	check_not_negative(record.bytes, "bytes");
	append(journal, arg_text(fcinfo, 1, "segment"), &record, 1, AT_THE_END);
	PG_RETURN_VOID();
}

Datum
journal_add(PG_FUNCTION_ARGS)
{
	return append_one(fcinfo, OP_ADD);
}

Datum
journal_update(PG_FUNCTION_ARGS)
{
	return append_one(fcinfo, OP_UPDATE);
}

Datum
journal_delete(PG_FUNCTION_ARGS)
{
	return append_one(fcinfo, OP_DELETE);
}

Datum
journal_report(PG_FUNCTION_ARGS)
{
	const Dataset *journal = dataset_from_arg(fcinfo, &journal_rule);
	const char *key = arg_text(fcinfo, 1, "segment");
	int64 positives = arg_bigint(fcinfo, 2, "positives");
	Jsonb *negatives = DatumGetJsonbP(arg_datum(fcinfo, 3, "negatives"));
	int64 bytes = PG_ARGISNULL(4) ? 0 : PG_GETARG_INT64(4);

	check_not_negative(positives, "positives");
	check_not_negative(bytes, "bytes");
	journal_lock(journal);
	counts_report(journal, key, positives, negatives, bytes);
	PG_RETURN_VOID();
}

Datum
journal_seal(PG_FUNCTION_ARGS)
{
	const Dataset *journal = dataset_from_arg(fcinfo, &journal_rule);

	journal_lock(journal);
	journal_seal_open(journal);
	PG_RETURN_VOID();
}

Datum
journal_reclaim(PG_FUNCTION_ARGS)
{
	return reclaim_function(fcinfo, &journal_rule);
}
