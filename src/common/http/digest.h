/*
 * digest.h
 *		Checksums and signatures for requests.
 */
#ifndef RECLAIM_COMMON_HTTP_DIGEST_H
#define RECLAIM_COMMON_HTTP_DIGEST_H

extern char *sha256_in_hex(const char *text);
extern char *sha256_in_base64(const char *text);

/* NULL if OpenSSL has no MD5, as in its FIPS mode */
extern char *md5_in_base64(const char *text);

extern char *hmac_sha256_in_base64(const uint8 *key, int key_length,
								   const char *text);

#endif
