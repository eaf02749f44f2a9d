/*
 * digest.c
 *		Checksums for requests.
 */
#include "common/portable.h"

#include "common/base64.h"
#include "common/cryptohash.h"
#include "common/md5.h"
#include "common/sha2.h"

#include "common/http/digest.h"

#ifndef FRONTEND
#include "utils/resowner.h"
#endif

/* The server hashes under a resource owner, and between steps it has none. */
static void
hash(pg_cryptohash_type type, const char *text, uint8 *digest, size_t size)
{
	pg_cryptohash_ctx *state;
	bool is_done;

#ifndef FRONTEND
	static ResourceOwner ours = NULL;
	ResourceOwner callers = CurrentResourceOwner;

	if (ours == NULL)
		ours = ResourceOwnerCreate(NULL, "pg_reclaim hash");
	CurrentResourceOwner = ours;
#endif
	state = pg_cryptohash_create(type);
	is_done =
		pg_cryptohash_init(state) == 0 &&
		pg_cryptohash_update(state, (const uint8 *) text, strlen(text)) == 0 &&
		pg_cryptohash_final(state, digest, size) == 0;
	pg_cryptohash_free(state);
#ifndef FRONTEND
	CurrentResourceOwner = callers;
#endif
	if (!is_done)
		elog(ERROR, "could not compute a request's checksum");
}

char *
sha256_in_hex(const char *text)
{
	uint8 digest[PG_SHA256_DIGEST_LENGTH];
	char *hex = palloc(PG_SHA256_DIGEST_STRING_LENGTH);

	hash(PG_SHA256, text, digest, sizeof(digest));
	for (int i = 0; i < PG_SHA256_DIGEST_LENGTH; i++)
		sprintf(hex + 2 * i, "%02x", digest[i]);
	return hex;
}

char *
md5_in_base64(const char *text)
{
	uint8 digest[MD5_DIGEST_LENGTH];
	int length = pg_b64_enc_len(sizeof(digest));
	char *base64 = palloc0(length + 1);

	hash(PG_MD5, text, digest, sizeof(digest));
	(void) pg_b64_encode((void *) digest, sizeof(digest), base64, length);
	return base64;
}
