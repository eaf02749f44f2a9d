/*
 * rule.c
 *		The journal rule's entry in the registry.
 */
#include "postgres.h"

#include "core/kind.h"
#include "journal/catalog.h"
#include "journal/journal.h"

const Rule journal_rule = {
	.name = "journal",
	.noun = "journal",
	.contents = CONTENT_FILES,
	.due = journals_due,
	.judge = journal_judge,
	.removed = segments_removed,
	.verify = journal_verify,
	.forget = journal_forget,
};
