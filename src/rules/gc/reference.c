/*
 * reference.c
 *		One thing that refers to a key.
 */
#include "postgres.h"

#include "rules/gc/reference.h"

List *
add_reference(List *references, Reference reference)
{
	Reference *copy = palloc(sizeof(Reference));

	*copy = reference;
	return lappend(references, copy);
}

List *
references_from(const Rows *rows)
{
	List *references = NIL;

	foreach_row(row, rows)
		references =
			add_reference(references,
						  (Reference){row_text(row, 0), row_text(row, 1),
									  row_text(row, 2), row_text(row, 3), 1,
									  row_time(row, 4)});
	return references;
}
