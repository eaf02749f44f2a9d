/*
 * no_md5.c
 *		Preloaded, this makes OpenSSL refuse MD5, as its FIPS mode does.
 */
#define _GNU_SOURCE
#include <dlfcn.h>

int EVP_DigestInit_ex(void *context, const void *type, void *engine);

int
EVP_DigestInit_ex(void *context, const void *type, void *engine)
{
	const void *(*md5)(void) = dlsym(RTLD_NEXT, "EVP_md5");
	int (*init)(void *, const void *, void *) =
		dlsym(RTLD_NEXT, "EVP_DigestInit_ex");

	return type == md5() ? 0 : init(context, type, engine);
}
