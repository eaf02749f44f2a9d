/*
 * judgement.h
 *		How a rule says which of its objects are garbage, and what holds the
 *		rest.
 *
 * Reclaiming, dry runs, explain and the map all ask the rule the same
 * question, so they cannot disagree.  What was not judged stays.
 */
#ifndef RECLAIM_MODEL_JUDGEMENT_H
#define RECLAIM_MODEL_JUDGEMENT_H

#include "base/hold.h"

#include "utils/timestamp.h"

typedef struct Verdict
{
	/*
	 * 0 if the rule knows only the key.  Condemning then adds the object, or
	 * restarts its grace if it is condemned already.
	 */
	int64 object;
	const char *key;
	int64 bytes;
	int64 live_bytes; /* for the map */
	List *holds;	  /* NIL: garbage */

	/*
	 * Objects that must be durably gone before this one goes.  Each is
	 * condemned already, or was delivered as garbage before this one.
	 */
	const int64 *outlives;
	int noutlives;

	const char *reason; /* optional, with only a key: why it is garbage */
} Verdict;

typedef enum Purpose
{
	/*
	 * Garbage will be condemned.  Only what changed need be judged, and held
	 * objects need not be delivered.  The rule may write, and nobody else is
	 * condemning in this dataset.
	 */
	JUDGE_TO_CONDEMN,
	/* The same garbage, but nothing may be written. */
	JUDGE_DRY_RUN,
	/* Every live object, with all that can be said of its holds; no writes. */
	JUDGE_TO_EXPLAIN,
} Purpose;

typedef struct Judgement
{
	Purpose purpose;

	/* Only when explaining: if set, verdicts on other keys are ignored. */
	const char *key;

	/* Likewise: unless 0, the rule is stopped after so many verdicts. */
	int64 most;

	/*
	 * A step of a pass, which must do no I/O and be brief.  A rule that stops
	 * because judgement_is_out_of_time() is asked again in the next step.
	 */
	bool is_step;

	/* The rest is the core's. */
	TimestampTz deadline;
	bool unfinished;
	void (*deliver)(struct Judgement *judgement, const Verdict *verdict);
	void (*flush)(struct Judgement *judgement);
} Judgement;

/* Nothing in the verdict is used after this returns. */
static inline void
judgement_deliver(Judgement *judgement, const Verdict *verdict)
{
	if (judgement->key == NULL || strcmp(judgement->key, verdict->key) == 0)
		judgement->deliver(judgement, verdict);
}

/* Make the garbage delivered so far condemned in reclaim.object. */
static inline void
judgement_flush(Judgement *judgement)
{
	if (judgement->flush)
		judgement->flush(judgement);
}

/* Ask between batches, when there is more to judge. */
static inline bool
judgement_is_out_of_time(Judgement *judgement)
{
	judgement->unfinished =
		judgement->is_step && GetCurrentTimestamp() >= judgement->deadline;
	return judgement->unfinished;
}

#endif
