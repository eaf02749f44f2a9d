/*
 * procedures.c
 *		CALL reclaim_purge() and CALL reclaim_run().
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "funcapi.h"
#include "miscadmin.h"

#include "base/args.h"
#include "base/replication.h"
#include "base/schema.h"
#include "model/store.h"
#include "purge/pass.h"
#include "runtime/step.h"

PG_FUNCTION_INFO_V1(reclaim_purge);
PG_FUNCTION_INFO_V1(reclaim_run);

static void
note_run(void *arg)
{
	const Pass *pass = arg;

	if (replication_is_following())
		return;
	query("UPDATE reclaim.store_state SET last_run = clock_timestamp()"
		  " WHERE store_id IN (SELECT t.store_id FROM reclaim.store_state t"
		  "  JOIN reclaim.store s ON s.id = t.store_id"
		  "  WHERE $1 IN (0, s.id) AND pg_has_role($2, s.owner, 'USAGE')"
		  "  FOR UPDATE OF t SKIP LOCKED)",
		  q_int(pass->only_store), q_oid(GetUserId()));
}

static void
settle(void *pass)
{
	pass_settle(pass);
	step_run(note_run, pass);
}

/*
 * Each procedure has two forms, because PL/pgSQL cannot leave out an INOUT
 * argument: the short one reports in a notice, the long one in a row.
 */
static Datum
call(FunctionCallInfo fcinfo, const char *name, bool apply_rules)
{
	const char *store = arg_text_or_null(fcinfo, 0);
	Pass pass = {.only_store = store ? store_open(store)->id : 0,
				 .apply_rules = apply_rules,
				 .is_call = true,
				 .started = GetCurrentTimestamp()};
	TupleDesc layout;

	(void) schema_check_current(WARNING);
	step_run_procedure(fcinfo, name, settle, &pass);
	if (get_call_result_type(fcinfo, NULL, &layout) == TYPEFUNC_COMPOSITE)
		return HeapTupleGetDatum(
			heap_form_tuple(BlessTupleDesc(layout),
							(Datum[]){Int64GetDatum(pass.objects),
									  Int64GetDatum(pass.bytes),
									  Int64GetDatum(pass.failures)},
							(bool[]){false, false, false}));

	ereport(NOTICE,
			errmsg("objects deleted: %lld, bytes freed: %lld, failures: %lld",
				   (long long) pass.objects, (long long) pass.bytes,
				   (long long) pass.failures));
	PG_RETURN_VOID();
}

Datum
reclaim_purge(PG_FUNCTION_ARGS)
{
	return call(fcinfo, "reclaim_purge()", false);
}

Datum
reclaim_run(PG_FUNCTION_ARGS)
{
	return call(fcinfo, "reclaim_run()", true);
}
