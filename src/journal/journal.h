/*
 * journal.h
 *		The journal rule: a segment goes when its records are all deleted, and
 *		its deletes hide nothing that is kept.
 *
 * Each add or update is a "positive" in its segment.  A delete is a "negative"
 * against each positive of its record, wherever that is.
 */
#ifndef RECLAIM_JOURNAL_H
#define RECLAIM_JOURNAL_H

#include "core/lock.h"
#include "core/rule.h"

/* LOCK_JOURNAL itself makes writers take turns.  This guards journal_review. */
#define LOCK_JOURNAL_REVIEW (LOCK_JOURNAL + 1)

extern const Rule journal_rule;

/* judge.c */
extern void journal_judge(const Dataset *journal, Judgement *judgement);

/* explain.c */
extern void journal_explain(const Dataset *journal, Judgement *judgement);

/* verify.c */
extern void journal_verify(const Dataset *journal, ProblemFunction report,
						   void *arg);

#endif
