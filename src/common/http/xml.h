/*
 * xml.h
 *		The XML that an S3 service reads and writes.
 */
#ifndef RECLAIM_STORES_S3_XML_H
#define RECLAIM_STORES_S3_XML_H

#include "lib/stringinfo.h"
#include "nodes/pg_list.h"

typedef struct XmlElement
{
	char *name;		  /* without its namespace */
	const char *text; /* UTF-8; NULL if it has children */
	List *children;
} XmlElement;

/* The root element, or NULL and what is wrong with the document */
extern XmlElement *xml_read(const char *document, int length,
							const char **problem);

extern bool xml_is(const XmlElement *element, const char *name);
extern int xml_count(const XmlElement *parent, const char *name);

/* NULL unless there is exactly one such child, and it holds only text */
extern const char *xml_text(const XmlElement *parent, const char *name);

/* Will every service read this UTF-8 text back as it is? */
extern bool xml_can_carry(const char *text);
extern void xml_append_text(StringInfo document, const char *text);

#endif
