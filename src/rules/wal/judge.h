/*
 * judge.h
 *		Judging the segments of a wal that has regions.
 */
#ifndef RECLAIM_WAL_JUDGE_H
#define RECLAIM_WAL_JUDGE_H

#include "core/judgement.h"

extern void wal_judge(const Dataset *wal, Judgement *judgement);

#endif
