/*
 * store.h
 *		A place where bytes live, and who may use it.
 */
#ifndef RECLAIM_MODEL_STORE_H
#define RECLAIM_MODEL_STORE_H

#include "base/hold.h"
#include "model/kind.h"

#define MAX_KEY_BYTES 1024

/* The settings that every kind of store has */
extern const Setting store_settings[];

extern const StoreKind *store_kind_named(const char *name);

/*
 * A store that is returned cannot be forgotten until the transaction ends.
 * store_open() checks that it exists and that the user may use it; the others
 * check no rights, and return NULL if there is none.
 */
extern Store *store_open(const char *name);
extern Store *store_named(const char *name);
extern Store *store_get(int32 id);

/* For the functions behind views: NULL if the user may not see it */
extern Store *store_if_visible(int32 id);

/* Read again, in a later step, a store that is being worked on. */
extern Store *store_reload(const Store *store);

extern Store *store_copy(const Store *store);

/* The hold that suspends whatever this role owns, if the role does not exist */
extern Hold *owner_hold(Oid owner);

/* Raises an error unless the user may give something to this role. */
extern Oid checked_owner(Oid role);

extern bool user_may_use(Oid owner);
extern void check_user_may_use(Oid owner, const char *noun, const char *name);

/* For setting a store up: the user's rights, and its location */
extern void store_check_server_rights(const StoreKind *kind);
extern void store_locate(Store *store);

/* Why this cannot be a key of the store, as a sentence, or NULL */
extern const char *store_key_problem(const Store *store, const char *key);
extern void store_check_key(const Store *store, const char *key);

/* For a kind that has "look".  Raises an error if the store would not say. */
extern Look store_look(const Store *store, const char *key);

/* The key of the object that a user means by this */
extern const char *store_resolve_key(const Store *store, const char *key);

#endif
