/*
 * xml.c
 *		Reading a reply's XML into a tree, and writing text into a request's.
 *
 * A reply is read whole before any of it is believed.  Expat allocates from
 * the current memory context, so an error that jumps out of it leaks nothing.
 */
#include "common/portable.h"

#include <expat.h>

#include "common/http/xml.h"

/* A page of a listing is five levels deep, with some 30 elements a key. */
#define MAX_DEPTH 16
#define MAX_ELEMENTS 100000

#define NAMESPACE_END '\n'

typedef struct XmlReader
{
	XML_Parser parser;
	XmlElement *root;
	XmlElement *open[MAX_DEPTH];
	XmlElement **link; /* where the next element goes */
	int depth;
	int elements;
	StringInfoData text; /* since the last start tag */
	const char *problem;
} XmlReader;

static void *
reallocate(void *memory, size_t size)
{
	return memory ? repalloc(memory, size) : palloc(size);
}

static void
release(void *memory)
{
	if (memory)
		pfree(memory);
}

static void
give_up(XmlReader *reader, const char *problem)
{
	reader->problem = problem;
	XML_StopParser(reader->parser, XML_FALSE);
}

static void
start_element(void *arg, const char *name, const char **attributes)
{
	XmlReader *reader = arg;
	const char *separator = strrchr(name, NAMESPACE_END);
	XmlElement *element;

	if (reader->depth == MAX_DEPTH || ++reader->elements > MAX_ELEMENTS)
	{
		give_up(reader, "it has too many elements");
		return;
	}
	element = palloc0(sizeof(XmlElement));
	element->name = pstrdup(separator ? separator + 1 : name);
	for (; attributes[0]; attributes += 2)
		element->is_encoded |= strcmp(attributes[0], "Encoded") == 0 &&
							   strcmp(attributes[1], "true") == 0;
	*reader->link = element;
	reader->link = &element->children;
	reader->open[reader->depth++] = element;
	resetStringInfo(&reader->text);
}

static void
end_element(void *arg, const char *name)
{
	XmlReader *reader = arg;
	XmlElement *element;

	/* Expat ends an empty element even if it was stopped at its start. */
	if (reader->problem)
		return;
	element = reader->open[--reader->depth];
	reader->link = &element->next;
	if (element->children == NULL)
		element->text = pstrdup(reader->text.data);
}

static void
add_text(void *arg, const char *text, int length)
{
	appendBinaryStringInfo(&((XmlReader *) arg)->text, text, length);
}

/* Without a document type there are no entities to expand or to fetch. */
static void
refuse_doctype(void *reader, const char *name, const char *system_id,
			   const char *public_id, int has_subset)
{
	give_up(reader, "it has a document type declaration");
}

XmlElement *
xml_read(const char *document, size_t length, const char **problem)
{
	static const XML_Memory_Handling_Suite memory = {palloc, reallocate,
													 release};
	XmlReader reader = {
		XML_ParserCreate_MM("UTF-8", &memory, (char[]){NAMESPACE_END, '\0'})};

	reader.link = &reader.root;
	initStringInfo(&reader.text);
	XML_SetUserData(reader.parser, &reader);
	XML_SetElementHandler(reader.parser, start_element, end_element);
	XML_SetCharacterDataHandler(reader.parser, add_text);
	XML_SetStartDoctypeDeclHandler(reader.parser, refuse_doctype);
	if (XML_Parse(reader.parser, document, (int) length, true) !=
			XML_STATUS_OK &&
		reader.problem == NULL)
		reader.problem =
			psprintf("it is not XML: %s",
					 XML_ErrorString(XML_GetErrorCode(reader.parser)));
	XML_ParserFree(reader.parser);
	pfree(reader.text.data);

	*problem = reader.problem;
	return reader.problem ? NULL : reader.root;
}

void
xml_free(XmlElement *element)
{
	for (XmlElement *next; element; element = next)
	{
		next = element->next;
		xml_free(element->children);
		pfree(element->name);
		release(element->text);
		pfree(element);
	}
}

bool
xml_is(const XmlElement *element, const char *name)
{
	return strcmp(element->name, name) == 0;
}

int
xml_count(const XmlElement *parent, const char *name)
{
	int count = 0;

	foreach_child(child, parent)
		count += xml_is(child, name);
	return count;
}

const XmlElement *
xml_child(const XmlElement *parent, const char *name)
{
	if (xml_count(parent, name) == 1)
		foreach_child(child, parent)
			if (xml_is(child, name))
				return child;
	return NULL;
}

char *
xml_text(const XmlElement *parent, const char *name)
{
	const XmlElement *child = xml_child(parent, name);

	return child ? child->text : NULL;
}

/*
 * XML 1.0 cannot hold most control characters, U+FFFE or U+FFFF.  And a parser
 * that trims a key, or changes its line ends, would name another object.
 */
bool
xml_can_carry(const char *text)
{
	static const char *const troublesome[] = {"\xEF\xBF\xBE", "\xEF\xBF\xBF",
											  "\xC2\x85", "\xE2\x80\xA8"};
	size_t length = strlen(text);

	if (length == 0 || text[0] == ' ' || text[length - 1] == ' ')
		return false;
	for (size_t i = 0; i < length; i++)
		if ((unsigned char) text[i] < ' ')
			return false;
	for (int i = 0; i < (int) lengthof(troublesome); i++)
		if (strstr(text, troublesome[i]))
			return false;
	return true;
}

void
xml_append_text(StringInfo document, const char *text)
{
	for (; *text; text++)
	{
		if (*text == '&')
			appendStringInfoString(document, "&amp;");
		else if (*text == '<')
			appendStringInfoString(document, "&lt;");
		else if (*text == '>')
			appendStringInfoString(document, "&gt;");
		else
			appendStringInfoCharMacro(document, *text);
	}
}
