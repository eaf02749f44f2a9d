/*
 * credentials.h
 *		The server's keys to S3.
 */
#ifndef RECLAIM_COMMON_S3_CREDENTIALS_H
#define RECLAIM_COMMON_S3_CREDENTIALS_H

#include "common/bucket/bucket.h"
#include "common/bucket/credentials.h"

/* As they are at this moment */
extern Credentials s3_credentials(const Bucket *bucket);

#endif
