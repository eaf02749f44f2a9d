/*
 * large_object.h
 *		The large_object store: the large objects of this database.
 */
#ifndef RECLAIM_LARGE_OBJECT_H
#define RECLAIM_LARGE_OBJECT_H

#include "core/kind.h"

extern const StoreKind large_object_kind;

#endif
