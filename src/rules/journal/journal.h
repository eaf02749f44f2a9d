/*
 * journal.h
 *		The journal rule: a segment goes when its records are all deleted, and
 *		its deletes hide nothing that is kept.
 *
 * Each add or update is a "positive" in its segment.  A delete is a "negative"
 * against each positive of its record, wherever that is.
 */
#ifndef RECLAIM_RULES_JOURNAL_JOURNAL_H
#define RECLAIM_RULES_JOURNAL_JOURNAL_H

#include "model/rule.h"
#include "runtime/lock.h"

/* LOCK_JOURNAL itself makes writers take turns.  This guards journal_review. */
#define LOCK_JOURNAL_REVIEW (LOCK_JOURNAL + 1)

extern const Rule journal_rule;

/* rule.c */
extern void journal_check_settings(const Dataset *journal);

/* judge.c: to condemn, or for a dry run */
extern void segments_judge(const Dataset *journal, Judgement *judgement);

/* What keeps a segment, where the buckets do not say */
typedef struct Keepers
{
	const char *record; /* the id of a live one, or NULL */
	List *flaws;		/* Holds, which together count as one positive */
} Keepers;

typedef Keepers (*KeepersFunction)(int64 segment, void *arg);

/* explain.c: "keepers" may be NULL. */
extern void segments_explain(const Dataset *journal, Judgement *judgement,
							 KeepersFunction keepers, void *arg);

/* verify.c */
extern void journal_verify(const Dataset *journal, ProblemFunction report,
						   void *arg);

#endif
