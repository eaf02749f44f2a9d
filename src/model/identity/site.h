/*
 * site.h
 *		Which database of which data directory this is, as a text.
 *
 * A base backup, a promotion or pg_upgrade changes it.  A restart does not,
 * and nor does mounting the same volume again, on any machine.
 */
#ifndef RECLAIM_MODEL_IDENTITY_SITE_H
#define RECLAIM_MODEL_IDENTITY_SITE_H

typedef enum Liveness
{
	SITE_UNKNOWN,
	SITE_RUNNING,
	SITE_STOPPED,
	SITE_DROPPED, /* it was another database of this very data directory */
} Liveness;

/* None of these may be called during recovery. */
extern char *site_current(void);

/* Also true of this site as 0.1.0 wrote it, without the birth */
extern bool site_is_here(const char *site);

/* Is this server that site's own standby, since promoted? */
extern bool site_is_predecessor(const char *site);

/* What can be seen from here of another site */
extern Liveness site_liveness(const char *site);

#endif
