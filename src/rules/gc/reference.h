/*
 * reference.h
 *		One thing that refers to a key.
 */
#ifndef RECLAIM_RULES_GC_REFERENCE_H
#define RECLAIM_RULES_GC_REFERENCE_H

#include "base/query.h"

/* The numbers are part of the protocol between nodes. */
typedef enum Question
{
	ASK_ROOTED,		/* which of them a row, alias or session names */
	ASK_REFERENCES, /* all that names each, links too, described and counted */
	ASK_LINKS_INTO, /* the links to them; the holder is the source */
	ASK_DESCENDANTS,
	ASK_ANCESTORS,
	ASK_ALL_LINKS, /* whatever the keys */
} Question;

/* Nodes give their other replies in this form too. */
typedef struct Reference
{
	const char *key;
	const char *kind; /* row, alias, session, keep or link */
	const char *holder;
	const char *detail;
	int64 count;
	TimestampTz since;
	const char *node; /* NULL: this one */
} Reference;

typedef void (*ReferenceFunction)(const Reference *reference, void *arg);

extern List *add_reference(List *references, Reference reference);

/* From rows of (key, kind, holder, detail, since) */
extern List *references_from(const Rows *rows);

#endif
