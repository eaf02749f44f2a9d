/*
 * binding.h
 *		Telling the original from a copy.
 *
 * Every store, and every dataset without one, is bound to an installation of
 * the extension, and a store outside the database also to a site.  Where
 * either differs, nothing is condemned or deleted.
 */
#ifndef RECLAIM_MODEL_IDENTITY_BINDING_H
#define RECLAIM_MODEL_IDENTITY_BINDING_H

#include "base/hold.h"
#include "model/identity/site.h"
#include "model/rule.h"

/* A restore or a TEMPLATE copy changes this. */
extern char *binding_installation(void);

/* A hash of pg_reclaim.site_file's content, or NULL if there is none to use */
extern char *binding_site_key(void);

/* The Hold on a store that is bound elsewhere, or NULL */
extern Hold *binding_hold(const Store *store);

/* Likewise for a dataset: its store's, if it has one */
extern Hold *binding_dataset_hold(const Dataset *dataset);

/* If it has that Hold, say so at this level and return true. */
extern bool binding_report_copy(const Dataset *dataset, int level);

#endif
