/*
 * publication.h
 *		Publications that include our tables.
 */
#ifndef RECLAIM_MODEL_REPLICATION_PUBLICATION_H
#define RECLAIM_MODEL_REPLICATION_PUBLICATION_H

/* We have made this partition: warn if a subscriber will need it too. */
extern void publication_warn_of_partition(Oid partition);

#endif
