/*
 * simplehash.h
 *		lib/simplehash.h without a warning.  Like it, this has no include guard.
 */

/* Before PostgreSQL 16 this header shadows a variable of its own. */
#if PG_VERSION_NUM < 160000 && defined(__GNUC__) && !defined(__clang__)
#pragma GCC diagnostic ignored "-Wshadow=compatible-local"
#endif
#include "lib/simplehash.h"
