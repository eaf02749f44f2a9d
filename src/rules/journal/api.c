/*
 * api.c
 *		The journal's SQL functions.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "base/args.h"
#include "base/schema.h"
#include "model/dataset.h"
#include "purge/condemn.h"
#include "rules/journal/catalog.h"
#include "rules/journal/compaction/compact.h"
#include "rules/journal/counts.h"
#include "rules/journal/journal.h"
#include "rules/journal/records.h"
#include "rules/journal/table/table_journal.h"
#include "rules/journal/tx.h"
#include "runtime/step.h"

PG_FUNCTION_INFO_V1(journal_create);
PG_FUNCTION_INFO_V1(journal_append);
PG_FUNCTION_INFO_V1(journal_add);
PG_FUNCTION_INFO_V1(journal_update);
PG_FUNCTION_INFO_V1(journal_delete);
PG_FUNCTION_INFO_V1(journal_report);
PG_FUNCTION_INFO_V1(journal_seal);
PG_FUNCTION_INFO_V1(journal_reclaim);
PG_FUNCTION_INFO_V1(journal_compaction_plan);
PG_FUNCTION_INFO_V1(journal_compacted);
PG_FUNCTION_INFO_V1(journal_compact);
PG_FUNCTION_INFO_V1(journal_unseal);

/* In place of first_position: wherever the segment has got to */
#define AT_THE_END (-1)

/* The first argument, which must not be a journal in a table */
static const Dataset *
journal_of_files(FunctionCallInfo fcinfo)
{
	const Dataset *journal = dataset_from_arg(fcinfo, &journal_rule);

	if (journal_is_table(journal))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("journal \"%s\" is on partitions, and takes no reports",
					   journal->name),
				errhint(
					"Insert rows into its table. To compact it, CALL journal_compact()."));
	return journal;
}

/* The first argument, which must be a journal in a table */
static const Dataset *
journal_of_partitions(FunctionCallInfo fcinfo)
{
	const Dataset *journal = dataset_from_arg(fcinfo, &journal_rule);

	if (!journal_is_table(journal))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("journal \"%s\" is not on partitions", journal->name),
				errhint(
					"Only its writer can rewrite its files: see journal_compaction_plan()."));
	return journal;
}

Datum
journal_create(PG_FUNCTION_ARGS)
{
	const char *name = arg_text(fcinfo, 0, "journal");
	Settings settings = settings_make(NULL, journal_rule.settings);
	const Dataset *journal;

	settings_set_all(&settings,
					 DatumGetJsonbP(arg_datum(fcinfo, 5, "options")));
	settings_set_from_arg(&settings, "id_column", fcinfo, 2, TEXTOID);
	settings_set_from_arg(&settings, "op_column", fcinfo, 3, TEXTOID);
	settings_set_from_arg(&settings, "order_column", fcinfo, 4, TEXTOID);
	journal = dataset_create(&journal_rule, name, arg_text(fcinfo, 1, "store"),
							 &settings);
	journal_check_settings(journal);
	journal_register(journal);
	if (journal_is_table(journal))
		table_journal_create(journal);
	PG_RETURN_VOID();
}

/* A retry repeats records that the segment has; those are skipped. */
static void
append(const Dataset *journal, const char *key, RecordReport report,
	   int64 first_position)
{
	Segment segment;
	Growth growth = {0};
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
	if (known >= report.count && first_position != AT_THE_END)
		return;
	segment_check_open(journal, key, &segment);

	report.records += known;
	report.txs = report.txs ? report.txs + known : NULL;
	growth.records = report.count -= (int) known;
	for (int i = 0; i < report.count; i++)
	{
		report.records[i].segment = segment.id;
		growth.bytes += report.records[i].bytes;
	}
	if (report.txs)
		report = transactions_resolve(journal, segment.id, &report, &growth);
	records_apply(journal, segment.id, report.records, report.count, &growth);
	segment_grow(journal, key, segment.id, &growth);
}

static Op
parse_op(Datum datum)
{
	const text *word = DatumGetTextPP(datum);
	size_t length = VARSIZE_ANY_EXHDR(word);

	for (int op = 0; op < (int) lengthof(op_names); op++)
		if (length == strlen(op_names[op]) &&
			pg_strncasecmp(VARDATA_ANY(word), op_names[op], length) == 0)
			return op;
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("unknown op \"%s\"", text_to_cstring(word)),
			errhint(
				"The ops are add, update, delete, put, prepare, commit and rollback."));
}

/* Refuse a NULL where this op needs a value. */
static void
check_element(bool isnull, const char *what, Op op)
{
	if (isnull)
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("op \"%s\" needs a value in \"%s\"", op_names[op],
					   what));
}

Datum
journal_append(PG_FUNCTION_ARGS)
{
	const Dataset *journal = journal_of_files(fcinfo);
	const char *key = arg_text(fcinfo, 1, "segment");
	ArrayArg ops = arg_array(fcinfo, 2, "ops");
	ArrayArg txs = arg_array_or_null(fcinfo, 5, "txs");
	ArrayArg ids = txs.count < 0 || PG_ARGISNULL(3) ?
					   arg_array(fcinfo, 3, "record_ids") :
					   arg_array_or_null(fcinfo, 3, "record_ids");
	ArrayArg bytes = {-1};
	RecordReport report = {palloc(sizeof(Record) * ops.count), ops.count};

	if (!PG_ARGISNULL(4))
		bytes = arg_array(fcinfo, 4, "bytes");
	check_same_length(&ops, "ops", &ids, "record_ids");
	check_same_length(&ops, "ops", &bytes, "bytes");
	check_same_length(&ops, "ops", &txs, "txs");
	if (!PG_ARGISNULL(6))
		check_not_negative(PG_GETARG_INT64(6), "first_position");
	if (txs.count >= 0)
		report.txs = palloc(sizeof(NullableDatum) * ops.count);

	for (int i = 0; i < ops.count; i++)
	{
		Record *record = &report.records[i];

		*record =
			(Record){.bytes =
						 bytes.count < 0 ? 0 : DatumGetInt32(bytes.values[i]),
					 .position = i,
					 .op = parse_op(ops.values[i])};
		check_not_negative(record->bytes, "bytes");
		if (report.txs)
			report.txs[i] = (NullableDatum){txs.values[i], txs.nulls[i]};
		if (record->op >= OP_PREPARE)
			check_element(!report.txs || txs.nulls[i], "txs", record->op);
		else
		{
			check_element(report.txs && ids.nulls[i], "record_ids",
						  record->op);
			record->id = DatumGetInt64(ids.values[i]);
		}
	}
	append(journal, key, report,
		   PG_ARGISNULL(6) ? AT_THE_END : PG_GETARG_INT64(6));
	PG_RETURN_VOID();
}

static Datum
append_one(FunctionCallInfo fcinfo, Op op)
{
	const Dataset *journal = journal_of_files(fcinfo);
	Record record = {.id = arg_bigint(fcinfo, 2, "record_id"),
					 .bytes = arg_int(fcinfo, 3, "bytes"),
					 .op = op};

	check_not_negative(record.bytes, "bytes");
	append(journal, arg_text(fcinfo, 1, "segment"), (RecordReport){&record, 1},
		   AT_THE_END);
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
	const Dataset *journal = journal_of_files(fcinfo);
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
	const Dataset *journal = journal_of_files(fcinfo);

	journal_lock(journal);
	journal_seal_open(journal);
	PG_RETURN_VOID();
}

Datum
journal_reclaim(PG_FUNCTION_ARGS)
{
	return reclaim_function(fcinfo, &journal_rule);
}

/* The first argument, which must be a journal of files that takes records */
static const Dataset *
journal_to_compact(FunctionCallInfo fcinfo)
{
	const Dataset *journal = journal_of_files(fcinfo);

	if (journal_style(journal) == STYLE_COUNTS)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot compact journal \"%s\"", journal->name),
				errdetail(
					"Its writer reports counts, so its live records are not known."),
				errhint(
					"Write the live records to a new segment, and report them as negatives against the old ones."));
	return journal;
}

Datum
journal_compaction_plan(PG_FUNCTION_ARGS)
{
	const Dataset *journal = journal_to_compact(fcinfo);

	compaction_describe(journal, arg_bool(fcinfo, 1, "force"),
						output_begin(fcinfo));
	return (Datum) 0;
}

Datum
journal_compacted(PG_FUNCTION_ARGS)
{
	const Dataset *journal = journal_to_compact(fcinfo);
	ArrayArg inputs = arg_array(fcinfo, 1, "inputs");
	Compaction compaction = {journal,
							 palloc(sizeof(char *) * inputs.count),
							 inputs.count,
							 arg_text(fcinfo, 2, "output"),
							 UNKNOWN_NUMBER,
							 UNKNOWN_NUMBER};

	if (inputs.count == 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("a compaction needs at least one input"));
	for (int i = 0; i < inputs.count; i++)
		compaction.inputs[i] = TextDatumGetCString(inputs.values[i]);
	if (!PG_ARGISNULL(3))
		check_not_negative(compaction.as_of = PG_GETARG_INT64(3), "as_of");
	if (!PG_ARGISNULL(4))
		check_not_negative(compaction.bytes = PG_GETARG_INT64(4), "bytes");
	compaction_swap(&compaction);
	PG_RETURN_VOID();
}

Datum
journal_compact(PG_FUNCTION_ARGS)
{
	(void) schema_check_current(ERROR);
	step_run_procedure(fcinfo, "journal_compact()", table_journal_compact,
					   (void *) journal_of_partitions(fcinfo));
	PG_RETURN_VOID();
}

Datum
journal_unseal(PG_FUNCTION_ARGS)
{
	const Dataset *journal = journal_of_partitions(fcinfo);

	PreventCommandIfReadOnly("journal_unseal()");
	table_journal_unseal(journal, arg_text(fcinfo, 1, "segment"));
	PG_RETURN_VOID();
}
