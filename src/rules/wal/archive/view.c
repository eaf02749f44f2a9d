/*
 * view.c
 *		The rows of reclaim.wal_backups.
 */
#include "postgres.h"

#include "utils/pg_lsn.h"

#include "base/args.h"
#include "compat/foreach.h"
#include "rules/wal/archive/needs.h"
#include "rules/wal/wal.h"

PG_FUNCTION_INFO_V1(wal_backup_rows);

static QueryArg
q_lsn_if(bool is_known, int64 lsn)
{
	return is_known ? q_datum(LSNOID, LSNGetDatum((XLogRecPtr) lsn)) :
					  q_null(LSNOID);
}

/* "backup" is NULL if the label cannot be read. */
static void
output_backup(Output *output, const Needs *needs, const ArchiveFile *label,
			  const BaseBackup *backup)
{
	const FileText *text = label->text;
	Recovery recovery =
		backup ? backup_recovery(&needs->contents, label) : (Recovery){0};

	output_row(output, q_text(label->key),
			   q_lsn_if(backup != NULL, text->start),
			   q_lsn_if(backup != NULL, text->stop),
			   text->started ? q_time(text->started) : q_null(TIMESTAMPTZOID),
			   q_lsn_if(backup && backup->is_restorable,
						Max(recovery.end, text->stop)),
			   q_text(recovery.first_gap), q_bigint(label->name.timeline),
			   q_bool(backup && backup->is_kept), q_text(text->problem));
}

Datum
wal_backup_rows(PG_FUNCTION_ARGS)
{
	Output *output = output_begin(fcinfo);
	const Dataset *wal = dataset_if_visible(arg_int(fcinfo, 0, "wal_id"));
	Needs needs;

	if (wal == NULL || wal->rule != &wal_rule || !wal_is_archive(wal))
		return (Datum) 0;
	needs = needs_of_records(wal);
	foreach_ptr(BaseBackup, backup, needs.backups)
		output_backup(output, &needs, backup->label, backup);
	foreach_ptr(ArchiveFile, label, needs.contents.labels)
		if (label->text->problem)
			output_backup(output, &needs, label, NULL);
	return (Datum) 0;
}
