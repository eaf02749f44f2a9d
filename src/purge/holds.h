/*
 * survey.h
 *		Every hold on every object: the rule's and the core's together.
 */
#ifndef RECLAIM_SURVEY_H
#define RECLAIM_SURVEY_H

#include "core/judgement.h"

/* The verdict has at least one hold.  "is_garbage": the rule has let it go. */
typedef void (*SurveyFunction)(const Verdict *verdict, bool is_garbage,
							   void *arg);

/* "key" may be NULL, for all objects. */
extern void survey_dataset(const Dataset *dataset, const char *key,
						   SurveyFunction report, void *arg);
extern void survey_store(const Store *store, const char *key,
						 SurveyFunction report, void *arg);

/* A size in words, as pg_size_pretty() gives it */
extern char *pretty_bytes(int64 bytes);

#endif
