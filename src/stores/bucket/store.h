/*
 * store.h
 *		What the kinds of store that are a prefix of a bucket have in common.
 */
#ifndef RECLAIM_STORES_BUCKET_STORE_H
#define RECLAIM_STORES_BUCKET_STORE_H

#include "common/bucket/bucket.h"
#include "model/kind.h"

struct DeleteTarget;

/* A Store's kind points at the first member. */
typedef struct BucketKind
{
	StoreKind kind;
	const BucketProtocol *protocol;

	/* Make this POST delete the DeleteGroup in its "arg", and set outcomes. */
	void (*ask_to_delete)(struct BucketRequest *request);

	/* Do these headers of a delete's reply say that it frees nothing? */
	bool (*keeps_bytes)(const char *headers,
						const struct DeleteTarget *target);

	/* Does this error code for a delete say that there was nothing? */
	bool (*means_missing)(const char *code);

	/* Optional.  Does the service say that it keeps no old versions? */
	bool (*denies_versions)(Bucket *bucket);

	const char *version_parameter; /* in the query of a DELETE */

	/* The current version can go only once deleting the key has made it old. */
	bool deletes_only_old_versions;
} BucketKind;

/* What every such kind has in its settings, and in its StoreKind */
/* clang-format off */
#define BUCKET_SETTINGS \
	{"requests_in_flight", SETTING_COUNT, "4", .check = bucket_check_in_flight}, \
	{"delete_versions", SETTING_BOOL, "false"}
#define BUCKET_STORE_KIND \
	.content = CONTENT_FILES, \
	.is_outside = true, \
	.uses_server_rights = true, \
	.locate = bucket_store_locate, \
	.overlaps = bucket_store_overlaps, \
	.created = bucket_store_created, \
	.altered = bucket_store_altered, \
	.read_marker = bucket_store_read_marker, \
	.write_marker = bucket_store_write_marker, \
	.look = bucket_store_look, \
	.read = bucket_store_read, \
	.list = bucket_store_list, \
	.remove = bucket_store_remove, \
	.remove_while = bucket_store_remove_while
/* clang-format on */

static inline const BucketKind *
bucket_kind_of(const Store *store)
{
	return (const BucketKind *) store->kind;
}

/* Each raises an error for a bad value of an option. */
extern void bucket_check_count(const char *value, int most);
extern void bucket_check_in_flight(const char *value);

extern Bucket *bucket_of_store(const Store *store);

/* For StoreKind */
extern void bucket_store_locate(Store *store);
extern bool bucket_store_overlaps(const Store *store, const Store *other);
extern void bucket_store_created(const Store *store);
extern void bucket_store_altered(const Store *store, const char *setting);
extern const char *bucket_store_key_problem(const BucketProtocol *protocol,
											const char *key);
extern char *bucket_store_read_marker(const Store *store);
extern void bucket_store_write_marker(const Store *store, const char *text);
extern char *bucket_store_read(const Store *store, const char *key,
							   size_t *length);
extern void bucket_store_list(const Store *store, const char *folder,
							  ListFunction report, void *arg);

#endif
