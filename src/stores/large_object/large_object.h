/*
 * large_object.h
 *		The large_object store: the large objects of this database.
 */
#ifndef RECLAIM_STORES_LARGE_OBJECT_LARGE_OBJECT_H
#define RECLAIM_STORES_LARGE_OBJECT_LARGE_OBJECT_H

#include "model/kind.h"

extern const StoreKind large_object_kind;

#endif
