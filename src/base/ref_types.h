/*
 * ref_types.h
 *		The types reclaim.table_ref and reclaim.role_ref.
 *
 * They hold an OID, and are written as a name.  A name that does not exist is
 * read as NOT_RESTORED, which then acts as the OID of something dropped.
 */
#ifndef RECLAIM_BASE_REF_TYPES_H
#define RECLAIM_BASE_REF_TYPES_H

/*
 * No table or role has this OID.  InvalidOid would not do: it is what a failed
 * lookup returns, and a query for that role runs as the schema's owner.
 */
#define NOT_RESTORED ((Oid) 1)

#endif
