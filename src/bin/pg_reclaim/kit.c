/*
 * kit.c
 *		pg_reclaim kit: prints the SQL in sql/kit.
 */
#include "postgres_fe.h"

#include "bin/pg_reclaim/commands.h"

/* The Makefile writes the bytes of the joined files. */
static const unsigned char install[] = {
#include "kit_sql.inc"
};

static const char uninstall[] =
	"-- Removes the pg_reclaim kit, with its triggers. No object is deleted.\n"
	"DO $$\n"
	"BEGIN\n"
	"    IF pg_catalog.to_regprocedure('reclaim.gc_kit_version()') IS NULL THEN\n"
	"        RAISE undefined_object USING MESSAGE = 'this database does not have the pg_reclaim kit';\n"
	"    END IF;\n"
	"    DROP SCHEMA reclaim CASCADE;\n"
	"END $$;\n";

int
command_kit(const Arguments *arguments)
{
	if (arguments->uninstalls)
		fputs(uninstall, stdout);
	else
		fwrite(install, 1, sizeof(install), stdout);
	return EXIT_SUCCESS;
}
