/*
 * conversion.h
 *		Making a plain table into a partitioned one, in place.
 *
 * The table becomes the first partition of a new table, which takes its name
 * and all that was declared on it.  That is one short transaction: swap.c.
 * Before it, only a trigger is added, which refuses nothing: new_keys.c.
 */
#ifndef RECLAIM_PARTITION_CONVERT_CONVERSION_H
#define RECLAIM_PARTITION_CONVERT_CONVERSION_H

#include "partition/key_scan.h"
#include "partition/locks.h"
#include "partition/width.h"

typedef struct Conversion
{
	Store store;			/* as it will be, but without an id */
	PartitionedTable table; /* likewise, but with the plain table's OID */
	char *table_name;		/* without its schema, and not quoted */
	Interval *grace;
	Width width;
	LockLimit limit;

	/* Changes if the table is rewritten or the trigger is touched */
	char *version;
	KeyScan keys;
	int64 bound; /* the first partition's upper one */
} Conversion;

/* precheck.c: raise an error that says what to do, unless it can be converted */
extern void conversion_precheck(const Conversion *conversion);

/* Raise such an error. */
extern void conversion_refuse(const Conversion *conversion, int sqlstate,
							  const char *detail, const char *hint);

/* The OIDs of the views that read the table, which are defined again */
extern List *conversion_views(const Conversion *conversion);

/* script.c: the statements that move what is declared on the table */
typedef struct ConversionScript
{
	List *take_off; /* while the plain table has the name */
	List *put_on;	/* once the new table has it */
	List *finish;	/* once the plain table is attached */
} ConversionScript;

extern ConversionScript conversion_script(const Conversion *conversion);

/* swap.c: a step.  Raises a lock error if it should be tried again. */
extern void conversion_swap(void *conversion);

/* The first partition's bound, by the keys so far.  Refuses unfit keys. */
extern int64 conversion_choose_bound(const Conversion *conversion);

/* clang-format off */

/* SQL: the views that read the table $1, as "ev_class" */
#define VIEWS_OF_TABLE \
	" (SELECT DISTINCT ev_class FROM pg_depend JOIN pg_rewrite r ON r.oid = objid" \
	"  WHERE refclassid = 'pg_class'::regclass AND refobjid = $1" \
	"   AND classid = 'pg_rewrite'::regclass) v "

/* SQL: does the publication "p" list this table, or include it at all? */
#define LISTS(table) \
	" EXISTS (SELECT FROM pg_publication_rel WHERE prpubid = p.oid AND prrelid = " table ") "
#define PUBLISHES(table, schema) \
	" (puballtables OR" LISTS(table) "OR EXISTS (SELECT FROM pg_publication_namespace" \
	"  WHERE pnpubid = p.oid AND pnnspid = " schema ")) "

#define PUBLICATIONS_OF_TABLE \
	" (SELECT *," LISTS("$1") "AS is_listed FROM pg_publication p WHERE" \
	  PUBLISHES("$1", "(SELECT relnamespace FROM pg_class WHERE oid = $1)") ") p "

/* SQL for "version", of the table $1 */
#define CONVERSION_VERSION \
	"SELECT concat_ws(' ', c.relfilenode, t.xmin, t.tgenabled, c.oid::regclass, c.relowner)" \
	" FROM pg_class c LEFT JOIN pg_trigger t" \
	"  ON t.tgrelid = c.oid AND t.tgname = '" CONVERSION_TRIGGER "' WHERE c.oid = $1"

/* clang-format on */

#endif
