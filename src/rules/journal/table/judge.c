/*
 * judge.c
 *		Judging the partitions of a table journal.
 *
 * Those that have been read are judged like files.  The others stay.
 */
#include "postgres.h"

#include "access/xact.h"

#include "model/failure.h"
#include "partition/rewrite/rewrite.h"
#include "rules/journal/journal.h"
#include "rules/journal/table/index.h"
#include "rules/journal/table/table_journal.h"
#include "runtime/step.h"

typedef struct Examples
{
	const TableJournal *state;
	SegmentScan scan;
	SpillArray *records; /* the text of a live record's id, for each segment */
} Examples;

typedef struct TableDryRun
{
	const Dataset *journal;
	Judgement *judgement;
	bool is_done;
} TableDryRun;

/* Remember one live record's id for each segment. */
static void
note_example(SegmentScan *scan, const Holding *holding, int64 segment)
{
	const Examples *examples = scan->arg;

	if (*(char **) scan_element(scan, examples->records, segment) == NULL)
	{
		char *text = record_id_text(examples->state->format, &holding->id);

		*(char **) scan_element(scan, examples->records, segment) = text;
	}
}

static void
find_examples(void *scan)
{
	visit_holdings(scan, note_example);
}

static Keepers
keepers_of(int64 segment, void *arg)
{
	const Examples *examples = arg;
	Keepers keepers = {
		*(char **) scan_element(&examples->scan, examples->records, segment)};

	foreach_row(flaw,
				query("SELECT tid::text, detail, count, is_of_history FROM reclaim.journal_flaw"
					  " WHERE journal_id = $1 AND segment_id = $2 ORDER BY is_of_history",
					  q_int(examples->state->journal->id), q_bigint(segment)))
		keepers.flaws =
			add_hold(keepers.flaws, .kind = "error",
					 .holder = psprintf("row %s", row_text(flaw, 0)),
					 .detail =
						 row_bigint(flaw, 2) == 1 ?
							 row_text(flaw, 1) :
							 psprintf("%s; bad rows in all: " INT64_FORMAT,
									  row_text(flaw, 1), row_bigint(flaw, 2)),
					 .hint =
						 row_bool(flaw, 3) ?
							 "Call journal_unseal(), and fix such rows in its transaction, or leave them to be accepted." :
							 "Change the journal's op spellings, or call journal_unseal() and fix such rows in its transaction.");
	return keepers;
}

static void
explain_read(const TableJournal *state, Judgement *judgement)
{
	Examples examples = {state, .records = spill_create(sizeof(char *))};

	segment_scan_begin(&examples.scan, state->journal, &examples);
	call_as(state->journal->owner, find_examples, &examples.scan);
	segments_explain(state->journal, judgement, keepers_of, &examples);
	segment_scan_end(&examples.scan);
	spill_destroy(examples.records);
}

/* Why a partition has not been read yet */
static const Hold *
unread_hold(const TableJournal *state, const Partition *partition)
{
	const Dataset *journal = state->journal;
	const Partition *first = list_nth(state->table->partitions, state->nread);
	const Hold *hold;

	if (!partition->is_finished && partition->seal != SEAL_ALL)
		return partition_open_hold(state->table, partition);
	if ((hold = partition_seal_hold(partition)) ||
		(hold = failure_hold(journal->id, journal->name)))
		return hold;
	if (state->rewrite != 0 &&
		rewrite_phase(state->rewrite) == REWRITE_READY &&
		(hold = rewrite_wait_hold(state->rewrite)))
		return hold;
	return linitial(
		add_hold(NIL, .kind = "pending",
				 .holder = partition == first ? "rule" : first->name,
				 .detail = partition == first ?
							   "its rows have yet to be read" :
							   "that partition is to be read first",
				 .hint = "Wait for the worker, or CALL reclaim_run()."));
}

static void
explain(const TableJournal *state, Judgement *judgement)
{
	if (!state->is_stale)
		explain_read(state, judgement);
	for (int i = state->nread; i < list_length(state->table->partitions); i++)
	{
		const Partition *partition = list_nth(state->table->partitions, i);
		const char *key = partition->object ? partition->key : partition->name;

		if ((partition->object == 0 || partition->is_live) &&
			(judgement->key == NULL || strcmp(judgement->key, key) == 0))
			judgement_deliver(judgement,
							  &(Verdict){partition->object, key,
										 partition->bytes, partition->bytes,
										 append_hold(NIL,
													 unread_hold(state,
																 partition))});
	}
}

static void
judge_what_was_read(const Dataset *journal, Judgement *judgement)
{
	const TableJournal *state =
		table_journal_load(journal, partitions_to_judge(journal, judgement));

	if (judgement->purpose == JUDGE_TO_EXPLAIN)
		explain(state, judgement);
	else if (!state->is_stale)
		segments_judge(journal, judgement);
}

/* A dry run must read the unread partitions.  It does, and rolls that back. */
static void
run_dry(void *arg)
{
	TableDryRun *run = arg;

	table_journal_catch_up(run->journal);
	judge_what_was_read(run->journal, run->judgement);
	run->is_done = true;
	elog(ERROR, "rolling back a dry run");
}

void
table_journal_judge(const Dataset *journal, Judgement *judgement)
{
	if (judgement->purpose == JUDGE_DRY_RUN && !XactReadOnly)
	{
		TableDryRun run = {journal, judgement};
		ErrorData *error = attempt_in_subtransaction(run_dry, &run);

		if (!run.is_done)
			ReThrowError(error);
		return;
	}
	if (judgement->purpose == JUDGE_TO_CONDEMN && !judgement->is_step)
		table_journal_catch_up(journal);
	judge_what_was_read(journal, judgement);
}
