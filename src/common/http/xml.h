/*
 * xml.h
 *		Reading a reply's XML into a tree, and writing text into a request's.
 */
#ifndef RECLAIM_COMMON_HTTP_XML_H
#define RECLAIM_COMMON_HTTP_XML_H

#include "lib/stringinfo.h"

typedef struct XmlElement
{
	char *name;		 /* without its namespace */
	char *text;		 /* UTF-8; NULL if it has children */
	bool is_encoded; /* it has the attribute Encoded="true" */
	struct XmlElement *children;
	struct XmlElement *next;
} XmlElement;

#define foreach_child(child, parent) \
	for (XmlElement *child = (parent)->children; child; child = child->next)

/* The root element, or NULL and what is wrong with the document */
extern XmlElement *xml_read(const char *document, size_t length,
							const char **problem);
extern void xml_free(XmlElement *element);

extern bool xml_is(const XmlElement *element, const char *name);
extern int xml_count(const XmlElement *parent, const char *name);

/* NULL unless there is exactly one such child */
extern const XmlElement *xml_child(const XmlElement *parent, const char *name);

/* NULL unless there is exactly one such child, and it holds only text */
extern char *xml_text(const XmlElement *parent, const char *name);

/* Will every service read this UTF-8 text back as it is? */
extern bool xml_can_carry(const char *text);
extern void xml_append_text(StringInfo document, const char *text);

#endif
