/*
 * digest.c
 *		Checksums and signatures for requests.
 */
#include "common/portable.h"

#include "common/base64.h"
#include "common/cryptohash.h"
#include "common/hmac.h"
#include "common/md5.h"
#include "common/sha2.h"

#include "common/http/digest.h"

#ifndef FRONTEND
#include "utils/resowner.h"

/*
 * The server hashes under a resource owner, and between steps it has none.
 * This returns the owner to go back to.
 */
static ResourceOwner
use_own_resource_owner(void)
{
	static ResourceOwner ours = NULL;
	ResourceOwner callers = CurrentResourceOwner;

	if (ours == NULL)
		ours = ResourceOwnerCreate(NULL, "pg_reclaim hash");
	CurrentResourceOwner = ours;
	return callers;
}
#endif

static bool
hash_plainly(pg_cryptohash_type type, const char *text, uint8 *digest,
			 size_t size)
{
	pg_cryptohash_ctx *state = pg_cryptohash_create(type);
	bool is_done =
		pg_cryptohash_init(state) == 0 &&
		pg_cryptohash_update(state, (const uint8 *) text, strlen(text)) == 0 &&
		pg_cryptohash_final(state, digest, size) == 0;

	pg_cryptohash_free(state);
	return is_done;
}

static bool
hash_with_key(pg_cryptohash_type type, const uint8 *key, int key_length,
			  const char *text, uint8 *digest, size_t size)
{
	pg_hmac_ctx *state = pg_hmac_create(type);
	bool is_done =
		pg_hmac_init(state, key, key_length) == 0 &&
		pg_hmac_update(state, (const uint8 *) text, strlen(text)) == 0 &&
		pg_hmac_final(state, digest, size) == 0;

	pg_hmac_free(state);
	return is_done;
}

/* An HMAC, unless "key" is NULL.  False if OpenSSL refuses. */
static bool
hash(pg_cryptohash_type type, const uint8 *key, int key_length,
	 const char *text, uint8 *digest, size_t size)
{
#ifndef FRONTEND
	ResourceOwner callers = use_own_resource_owner();
#endif
	bool is_done =
		key ? hash_with_key(type, key, key_length, text, digest, size) :
			  hash_plainly(type, text, digest, size);

#ifndef FRONTEND
	CurrentResourceOwner = callers;
#endif
	return is_done;
}

static void
sha256(const uint8 *key, int key_length, const char *text, uint8 *digest)
{
	if (!hash(PG_SHA256, key, key_length, text, digest,
			  PG_SHA256_DIGEST_LENGTH))
		elog(ERROR, "could not compute a request's checksum");
}

static char *
in_base64(const uint8 *digest, int size)
{
	int length = pg_b64_enc_len(size);
	char *base64 = palloc0(length + 1);

	if (pg_b64_encode((const void *) digest, size, base64, length) < 0)
		elog(ERROR, "could not encode a request's checksum");
	return base64;
}

char *
sha256_in_hex(const char *text)
{
	uint8 digest[PG_SHA256_DIGEST_LENGTH];
	char *hex = palloc(PG_SHA256_DIGEST_STRING_LENGTH);

	sha256(NULL, 0, text, digest);
	for (int i = 0; i < PG_SHA256_DIGEST_LENGTH; i++)
		sprintf(hex + 2 * i, "%02x", digest[i]);
	return hex;
}

char *
hmac_sha256_in_base64(const uint8 *key, int key_length, const char *text)
{
	uint8 digest[PG_SHA256_DIGEST_LENGTH];

	sha256(key, key_length, text, digest);
	return in_base64(digest, sizeof(digest));
}

char *
sha256_in_base64(const char *text)
{
	return hmac_sha256_in_base64(NULL, 0, text);
}

char *
md5_in_base64(const char *text)
{
	uint8 digest[MD5_DIGEST_LENGTH];

	return hash(PG_MD5, NULL, 0, text, digest, sizeof(digest)) ?
			   in_base64(digest, sizeof(digest)) :
			   NULL;
}
