/*
 * digest.h
 *		Checksums for requests.
 */
#ifndef RECLAIM_COMMON_HTTP_DIGEST_H
#define RECLAIM_COMMON_HTTP_DIGEST_H

extern char *sha256_in_hex(const char *text);
extern char *md5_in_base64(const char *text);

#endif
