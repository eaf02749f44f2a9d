/*
 * judge.h
 *		Judging the segments of a wal that has regions.
 */
#ifndef RECLAIM_RULES_WAL_JUDGE_H
#define RECLAIM_RULES_WAL_JUDGE_H

#include "model/dataset.h"
#include "model/judgement.h"

extern void wal_judge(const Dataset *wal, Judgement *judgement);

#endif
