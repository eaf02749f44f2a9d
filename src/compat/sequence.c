/*
 * sequence.c
 *		How far a sequence has got, and who has drawn from it.
 *
 * PostgreSQL offers two ways to read a sequence, and neither will do.
 * pg_sequence_last_value() keeps nextval()'s lock, so the reader would pass
 * for a writer.  A SELECT reads the row without the page's lock, and can see
 * the value 32 ahead that nextval() puts there while it writes WAL.  So this
 * reads the page under its lock, as sequence.c does.  Checked on 15 to 18.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/relation.h"
#include "access/xlog.h"
#include "catalog/pg_class.h"
#include "commands/sequence.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "storage/proc.h"
#include "utils/rel.h"

#include "compat/sequence.h"

/* The relation's only row.  Returns false if the page is not as expected. */
static bool
read_row(Relation sequence, int64 *last_value, bool *is_called)
{
	Buffer buffer = ReadBuffer(sequence, 0);
	Page page = BufferGetPage(buffer);
	ItemId item = PageGetItemId(page, FirstOffsetNumber);
	bool is_valid;

	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	is_valid = PageGetMaxOffsetNumber(page) == FirstOffsetNumber &&
			   ItemIdIsNormal(item);
	if (is_valid)
	{
		HeapTupleData tuple = {.t_data =
								   (HeapTupleHeader) PageGetItem(page, item)};
		Form_pg_sequence_data row = (Form_pg_sequence_data) GETSTRUCT(&tuple);

		*last_value = row->last_value;
		*is_called = row->is_called;
	}
	UnlockReleaseBuffer(buffer);
	return is_valid;
}

int64
sequence_last_drawn(Oid sequence)
{
	Relation relation = try_relation_open(sequence, AccessShareLock);
	int64 last_value;
	bool is_called;

	/* The caller had no lock, so the OID may have gone to something else. */
	if (relation == NULL || relation->rd_rel->relkind != RELKIND_SEQUENCE)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("the sequence with OID %u was dropped", sequence));
	if (RecoveryInProgress() && !RelationIsPermanent(relation))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot read unlogged sequence \"%s\" during recovery",
					   RelationGetRelationName(relation)));
	if (!read_row(relation, &last_value, &is_called))
		ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
				errmsg("the page of sequence \"%s\" is damaged",
					   RelationGetRelationName(relation)));
	relation_close(relation, AccessShareLock);
	return is_called || last_value == PG_INT64_MIN ? last_value :
													 last_value - 1;
}

static int64
pack(VirtualTransactionId id)
{
#if PG_VERSION_NUM >= 170000
	uint32 process = (uint32) id.procNumber;
#else
	uint32 process = (uint32) id.backendId;
#endif

	return (int64) ((uint64) process << 32 | id.localTransactionId);
}

int64 *
sequence_users(Oid sequence, int *count, bool *has_recovered)
{
	LOCKTAG tag;
	VirtualTransactionId *found;
	int64 *users;

	/* In recovery, GetLockConflicts() returns an array that is not ours. */
	Assert(!RecoveryInProgress());
	SET_LOCKTAG_RELATION(tag, MyDatabaseId, sequence);
	found = GetLockConflicts(&tag, ShareLock, count);
	users = palloc(sizeof(int64) * *count);
	for (int i = 0; i < *count; i++)
	{
		users[i] = pack(found[i]);
		*has_recovered |=
			VirtualTransactionIdIsRecoveredPreparedXact(found[i]);
	}
	pfree(found);
	return users;
}

int64
own_virtual_xid(void)
{
	VirtualTransactionId id;

	GET_VXID_FROM_PGPROC(id, *MyProc);
	return pack(id);
}
