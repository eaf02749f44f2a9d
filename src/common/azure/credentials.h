/*
 * credentials.h
 *		The server's credentials for Azure.
 */
#ifndef RECLAIM_COMMON_AZURE_CREDENTIALS_H
#define RECLAIM_COMMON_AZURE_CREDENTIALS_H

#include "common/bucket/bucket.h"
#include "common/bucket/credentials.h"

typedef struct AzureLogin
{
	/* One of "secret" (an account key), "sas" and "token" (a bearer token) */
	Credentials credentials;
	const char *source; /* to name in errors */

	/* NULL unless the source gives them */
	const char *account;
	const char *endpoint;
	const char *endpoint_suffix;
} AzureLogin;

/* As they are at this moment */
extern AzureLogin azure_login(const BucketOptions *options);

/* The bytes of an account key.  Their number is negative if it is not one. */
extern uint8 *azure_decode_key(const char *key, int *length);

#endif
