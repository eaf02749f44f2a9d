/*
 * ensemble.h
 *		The bookies that a stretch of a ledger is written to.
 */
#ifndef RECLAIM_RULES_LEDGER_BOOKIE_ENSEMBLE_H
#define RECLAIM_RULES_LEDGER_BOOKIE_ENSEMBLE_H

#include "fmgr.h"

typedef struct Ensemble
{
	char **members;
	int size;
} Ensemble;

/* Checks that the members are distinct names. */
extern Ensemble arg_ensemble(FunctionCallInfo fcinfo, int n);

#endif
