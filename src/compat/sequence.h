/*
 * sequence.h
 *		How far a sequence has got, and who has drawn from it.
 */
#ifndef RECLAIM_COMPAT_SEQUENCE_H
#define RECLAIM_COMPAT_SEQUENCE_H

/* The highest value that has been drawn.  Keeps no lock on the sequence. */
extern int64 sequence_last_drawn(Oid sequence);

/*
 * The other transactions that hold nextval()'s lock, as virtual transaction
 * ids, because one that has only drawn a value has no xid.  "*has_recovered"
 * is set if one was prepared before a restart, which has changed its id.
 */
extern int64 *sequence_users(Oid sequence, int *count, bool *has_recovered);

/* This transaction's id, in the same form */
extern int64 own_virtual_xid(void);

#endif
