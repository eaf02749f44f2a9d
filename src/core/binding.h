/*
 * binding.h
 *		Telling the original from a copy.
 *
 * Every store, and every dataset without one, is bound to an installation of
 * the extension, and a store outside the database also to a site.  Where
 * either differs, nothing is condemned or deleted.
 */
#ifndef RECLAIM_BINDING_H
#define RECLAIM_BINDING_H

#include "core/dataset.h"
#include "core/hold.h"

/* A restore or a TEMPLATE copy changes this. */
extern char *binding_installation(void);

/* So does a base backup, a promotion or pg_upgrade change this. */
extern char *binding_site(void);

/* A hash of pg_reclaim.site_file's content, or NULL if there is none to use */
extern char *binding_site_key(void);

/* Is this server that site's own standby, since promoted? */
extern bool binding_succeeds(const char *site);

typedef enum Liveness
{
	SITE_UNKNOWN,
	SITE_RUNNING,
	SITE_GONE,
} Liveness;

/* What can be seen from here of another site */
extern Liveness binding_liveness(const char *site);

/* The Hold on a store that is bound elsewhere, or NULL */
extern Hold *binding_hold(const Store *store);

/* Likewise for a dataset: its store's, if it has one */
extern Hold *binding_dataset_hold(const Dataset *dataset);

/* If it has that Hold, say so at this level and return true. */
extern bool binding_report_copy(const Dataset *dataset, int level);

#endif
