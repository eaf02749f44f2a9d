/*
 * server_settings.h
 *		Server settings and limits.
 */
#ifndef RECLAIM_BASE_SERVER_SETTINGS_H
#define RECLAIM_BASE_SERVER_SETTINGS_H

/* Of a store, a dataset, a pin, a cursor: anything that a user names */
#define MAX_NAME_BYTES 200

/* Elements in one array argument */
#define MAX_BATCH 1000000

/* The pg_reclaim.* settings; docs/reference/settings.md describes them */
extern bool reclaim_enabled;
extern int reclaim_naptime_ms;
extern int reclaim_max_workers;
extern int reclaim_io_timeout_ms;
extern int reclaim_max_retry_delay_ms;
extern int reclaim_history_retention_s;
extern char *reclaim_site_file;
extern char *reclaim_azure_credentials_file;
extern bool reclaim_allow_publication;
extern bool reclaim_follow_publisher;

#endif
