/*
 * ensemble.c
 *		The SQL functions that say and change which bookies hold a ledger.
 *
 * A ledger's row has the first entry of each ensemble in one array, and all
 * their members, one ensemble after another, in a second.
 */
#include "postgres.h"

#include "base/args.h"
#include "rules/ledger/bookie/bookie.h"
#include "rules/ledger/bookie/ensemble.h"
#include "rules/ledger/metadata.h"

PG_FUNCTION_INFO_V1(ledger_change_ensemble);
PG_FUNCTION_INFO_V1(ledger_replicating);
PG_FUNCTION_INFO_V1(ledger_replace_bookie);
PG_FUNCTION_INFO_V1(ledger_ensemble_at);
PG_FUNCTION_INFO_V1(ledger_write_set);

#define MAX_ENSEMBLE_SIZE 256
#define MAX_ENSEMBLES 1000

Ensemble
arg_ensemble(FunctionCallInfo fcinfo, int n)
{
	ArrayArg array = arg_array(fcinfo, n, "ensemble");
	Ensemble ensemble = {palloc(sizeof(char *) * array.count), array.count};

	if (ensemble.size > MAX_ENSEMBLE_SIZE)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("an ensemble may have at most %d members",
					   MAX_ENSEMBLE_SIZE));
	for (int i = 0; i < ensemble.size; i++)
	{
		ensemble.members[i] = TextDatumGetCString(array.values[i]);
		check_name(ensemble.members[i], "ensemble");
		for (int j = 0; j < i; j++)
			if (strcmp(ensemble.members[i], ensemble.members[j]) == 0)
				ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("duplicate member \"%s\" in an ensemble",
							   ensemble.members[i]),
						errhint("The members must be distinct bookies."));
	}
	return ensemble;
}

/* How many ensembles stay in front of one that starts at this entry */
static int
ensembles_before(const Ledger *ledger, int64 first_entry)
{
	int count;
	const int64 *firsts =
		row_bigints(query_row("SELECT first_entries FROM reclaim.ledger WHERE id = $1",
							  q_bigint(ledger->id)),
					0, &count);

	if (first_entry < firsts[count - 1])
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("an ensemble of ledger %lld cannot start at entry %lld",
					   (long long) ledger->id, (long long) first_entry),
				errdetail("The last one starts at entry %lld.",
						  (long long) firsts[count - 1]));
	if (first_entry == firsts[count - 1])
		return count - 1;
	if (count == MAX_ENSEMBLES)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("a ledger may have at most %d ensembles",
					   MAX_ENSEMBLES),
				errhint("Close it, and create a new ledger."));
	return count;
}

Datum
ledger_change_ensemble(PG_FUNCTION_ARGS)
{
	Ledger ledger = ledger_lock(arg_bigint(fcinfo, 0, "ledger"));
	int64 first_entry = arg_bigint(fcinfo, 1, "first_entry");
	Ensemble ensemble = arg_ensemble(fcinfo, 2);

	ledger_check_version(&ledger, fcinfo, 3);
	ledger_check_open(&ledger);
	if (ensemble.size != ledger.ensemble_size)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("each ensemble of ledger %lld must have %d members",
					   (long long) ledger.id, ledger.ensemble_size));
	query("UPDATE reclaim.ledger SET first_entries = first_entries[1:$2] || $3,"
		  " members = members[1:$2 * ensemble_size] || $4, version = version + 1 WHERE id = $1",
		  q_bigint(ledger.id), q_int(ensembles_before(&ledger, first_entry)),
		  q_bigint(first_entry), q_texts(ensemble.members, ensemble.size));
	PG_RETURN_INT64(ledger.version + 1);
}

/* It may now be live on more bookies than before, and on fewer. */
static void
tell_bookies(const Ledger *ledger)
{
	logs_rescue(ledger->id);
	(void) logs_queue(q_bigints(&ledger->id, 1));
}

Datum
ledger_replicating(PG_FUNCTION_ARGS)
{
	Ledger ledger = ledger_lock(arg_bigint(fcinfo, 0, "ledger"));

	query("UPDATE reclaim.ledger SET replicating = $2 WHERE id = $1",
		  q_bigint(ledger.id), q_bool(arg_bool(fcinfo, 1, "replicating")));
	tell_bookies(&ledger);
	PG_RETURN_VOID();
}

static void
check_replacement(const Ledger *ledger, const char *leaving,
				  const char *joining)
{
	const Row *row =
		query_row("SELECT bool_or(leaves), bool_or(leaves AND joins) FROM ("
				  " SELECT bool_or(m.name = $2) AS leaves, bool_or(m.name = $3) AS joins"
				  " FROM reclaim.ledger l, unnest(l.members) WITH ORDINALITY m (name, n)"
				  " WHERE l.id = $1 GROUP BY (m.n - 1) / l.ensemble_size) e",
				  q_bigint(ledger->id), q_text(leaving), q_text(joining));

	if (!ledger->is_closed)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("ledger %lld is not closed", (long long) ledger->id),
				errhint("Close it first, or use ledger_change_ensemble()."));
	if (!row_bool(row, 0))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("no ensemble of ledger %lld names \"%s\"",
					   (long long) ledger->id, leaving));
	if (row_bool(row, 1))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("duplicate member \"%s\" in an ensemble", joining),
				errhint("The members must be distinct bookies."));
}

Datum
ledger_replace_bookie(PG_FUNCTION_ARGS)
{
	Ledger ledger = ledger_lock(arg_bigint(fcinfo, 0, "ledger"));
	const char *leaving = arg_name(fcinfo, 1, "old_bookie");
	const char *joining = arg_name(fcinfo, 2, "new_bookie");

	ledger_check_version(&ledger, fcinfo, 3);
	check_replacement(&ledger, leaving, joining);
	query("UPDATE reclaim.ledger SET members = array_replace(members, $2, $3),"
		  " version = version + 1 WHERE id = $1",
		  q_bigint(ledger.id), q_text(leaving), q_text(joining));
	tell_bookies(&ledger);
	PG_RETURN_INT64(ledger.version + 1);
}

/* "count" members of an entry's ensemble, from this position on, in a ring */
static Datum
members_at(const Ledger *ledger, int64 entry, int32 position, int32 count)
{
	const Row *row;

	check_not_negative(entry, "entry");
	row =
		query_row("SELECT ARRAY(SELECT members[(width_bucket($2, first_entries) - 1) * ensemble_size"
				  "   + ($3 + i) % ensemble_size + 1] FROM generate_series(0, $4 - 1) i ORDER BY i)"
				  " FROM reclaim.ledger WHERE id = $1",
				  q_bigint(ledger->id), q_bigint(entry), q_int(position),
				  q_int(count));
	if (row == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("ledger %lld was just deleted",
					   (long long) ledger->id));
	return row->values[0];
}

Datum
ledger_ensemble_at(PG_FUNCTION_ARGS)
{
	Ledger ledger = ledger_open(arg_bigint(fcinfo, 0, "ledger"));

	return members_at(&ledger, arg_bigint(fcinfo, 1, "entry"), 0,
					  ledger.ensemble_size);
}

Datum
ledger_write_set(PG_FUNCTION_ARGS)
{
	Ledger ledger = ledger_open(arg_bigint(fcinfo, 0, "ledger"));
	int64 entry = arg_bigint(fcinfo, 1, "entry");

	return members_at(&ledger, entry, (int32) (entry % ledger.ensemble_size),
					  ledger.write_quorum);
}
