/*
 * format.h
 *		What the rows of a journal's table mean.
 *
 * Ids and ops may be of users' types, so all but row_format() must be called
 * as the store's owner.
 */
#ifndef RECLAIM_RULES_JOURNAL_TABLE_FORMAT_H
#define RECLAIM_RULES_JOURNAL_TABLE_FORMAT_H

#include "utils/typcache.h"

#include "partition/partition.h"
#include "rules/journal/records.h"

/* What a row's op is if no spelling matches it */
#define OP_UNKNOWN ((Op) (OP_PUT + 1))

#define MAX_KNOWN_OPS 16

typedef struct Column
{
	const char *name; /* NULL: there is none */
	Oid collation;
	TypeCacheEntry *type; /* of a domain, its base type */
} Column;

/*
 * Equal ids have the same code.  An integer is its own code, and has no image.
 * Any other id has its hash, and the bytes of its datum.
 */
typedef struct RecordId
{
	int64 code;
	const char *image;
	int length;
} RecordId;

typedef struct KnownOp
{
	Datum value;
	Op op;
} KnownOp;

typedef struct RowFormat
{
	Column id;
	Column op;
	Column key;	  /* the partition key orders the rows, */
	Column order; /* then this, then their place in the partition */
	bool id_is_integer;
	List *spellings[OP_UNKNOWN];
	char *signature; /* of all the above */

	MemoryContext memory;
	KnownOp known_ops[MAX_KNOWN_OPS];
	int nknown_ops;
} RowFormat;

/* From the journal's settings.  Raises an error if they do not fit the table. */
extern RowFormat *row_format(const Dataset *journal,
							 const PartitionedTable *table);

/* Is it that format, but for spellings added at the end of one list? */
extern bool format_extends(const RowFormat *format, const char *signature);

/* The image may point into "value". */
extern RecordId id_from_datum(const RowFormat *format, const Datum *value);
extern bool ids_are_equal(const RowFormat *format, const RecordId *a,
						  const RecordId *b);
extern Op op_from_datum(RowFormat *format, Datum value);

/* For messages, and so cut short if they are long */
extern char *record_id_text(const RowFormat *format, const RecordId *id);
extern char *column_text(const Column *column, Datum value);

#endif
