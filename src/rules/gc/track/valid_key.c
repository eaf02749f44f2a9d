/*
 * valid_key.c
 *		What can be a key, or a prefix, of a collection.
 */
#include "postgres.h"

#include "base/args.h"
#include "rules/gc/folder/prefix.h"
#include "rules/gc/track/valid_key.h"

bool
is_valid_key(const Dataset *collection, const char *key)
{
	if (collection->store)
		return store_key_problem(collection->store, key) == NULL;
	return key[0] != '\0' && strlen(key) <= MAX_KEY_BYTES;
}

bool
is_valid_prefix(const Dataset *collection, const char *prefix)
{
	size_t length = strlen(prefix);
	char key[MAX_KEY_BYTES];

	if (length > MAX_KEY_BYTES || !is_folder(prefix))
		return false;
	strlcpy(key, prefix, length);
	return is_valid_key(collection, key);
}

static char *
checked_key(const Dataset *collection, char *key)
{
	if (collection->store)
		store_check_key(collection->store, key);
	else if (!is_valid_key(collection, key))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("a key must have between 1 and %d bytes",
					   MAX_KEY_BYTES));
	return key;
}

char *
arg_key(const Dataset *collection, FunctionCallInfo fcinfo, int n,
		const char *what)
{
	return checked_key(collection, arg_text(fcinfo, n, what));
}

List *
arg_keys(const Dataset *collection, FunctionCallInfo fcinfo, int n,
		 const char *what)
{
	ArrayArg array = arg_array(fcinfo, n, what);
	KeySet *set = keyset_create();

	for (int i = 0; i < array.count; i++)
		keyset_add(set, checked_key(collection,
									TextDatumGetCString(array.values[i])));
	return set->keys;
}
