/*
 * ref_types.c
 *		The types reclaim.table_ref and reclaim.role_ref.
 *
 * No number is ever read or written: in another database it could be the OID
 * of something else.  0.1.0 dumped a dropped table or role as its number.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "libpq/pqformat.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/varlena.h"

#include "base/ref_types.h"

/* How something that no longer exists is written */
#define NO_NAME "-"

PG_FUNCTION_INFO_V1(table_ref_in);
PG_FUNCTION_INFO_V1(table_ref_out);
PG_FUNCTION_INFO_V1(table_ref_recv);
PG_FUNCTION_INFO_V1(table_ref_send);
PG_FUNCTION_INFO_V1(role_ref_in);
PG_FUNCTION_INFO_V1(role_ref_out);
PG_FUNCTION_INFO_V1(role_ref_recv);
PG_FUNCTION_INFO_V1(role_ref_send);

/* The parts of a qualified name; NIL for a number or NO_NAME */
static List *
name_parts(const char *text)
{
	List *parts;

	if (text[strspn(text, NO_NAME "0123456789")] == '\0')
		return NIL;
	if (!SplitIdentifierString(pstrdup(text), '.', &parts))
		ereport(ERROR, errcode(ERRCODE_INVALID_NAME),
				errmsg("invalid name syntax: \"%s\"", text));
	return parts;
}

/* Warns once for a run of rows that name the same missing thing. */
static Datum
found_or_not(FunctionCallInfo fcinfo, Oid found, const char *noun,
			 const char *name)
{
	FmgrInfo *call = fcinfo->flinfo;

	if (OidIsValid(found))
		return ObjectIdGetDatum(found);
	if (name_parts(name) != NIL &&
		(call->fn_extra == NULL || strcmp(call->fn_extra, name) != 0))
	{
		call->fn_extra = MemoryContextStrdup(call->fn_mcxt, name);
		ereport(WARNING, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("pg_reclaim refers to %s %s, which does not exist",
					   noun, name),
				errhint(
					"After the restore, reclaim.status and reclaim.datasets show what that suspends."));
	}
	return ObjectIdGetDatum(NOT_RESTORED);
}

static Datum
read_table(FunctionCallInfo fcinfo, const char *name)
{
	const List *parts = name_parts(name);
	Oid table = InvalidOid;

	if (list_length(parts) == 1)
		table = RelnameGetRelid(linitial(parts));
	else if (list_length(parts) == 2)
		table = get_relname_relid(lsecond(parts),
								  get_namespace_oid(linitial(parts), true));
	return found_or_not(fcinfo, table, "table", name);
}

static Datum
read_role(FunctionCallInfo fcinfo, const char *name)
{
	const List *parts = name_parts(name);

	return found_or_not(fcinfo,
						list_length(parts) == 1 ?
							get_role_oid(linitial(parts), true) :
							InvalidOid,
						"role", name);
}

static char *
write_table(Oid table)
{
	const char *name = get_rel_name(table);
	const char *schema = get_namespace_name(get_rel_namespace(table));

	return name && schema ? quote_qualified_identifier(schema, name) :
							pstrdup(NO_NAME);
}

static char *
write_role(Oid role)
{
	const char *name = GetUserNameFromId(role, true);

	return pstrdup(name ? quote_identifier(name) : NO_NAME);
}

/* The binary form is the name too, as that of text is. */
static char *
receive_name(FunctionCallInfo fcinfo)
{
	StringInfo message = (StringInfo) PG_GETARG_POINTER(0);
	int length;

	return pq_getmsgtext(message, message->len - message->cursor, &length);
}

static Datum
send_name(const char *name)
{
	return DirectFunctionCall1(textsend, CStringGetTextDatum(name));
}

Datum
table_ref_in(PG_FUNCTION_ARGS)
{
	return read_table(fcinfo, PG_GETARG_CSTRING(0));
}

Datum
table_ref_out(PG_FUNCTION_ARGS)
{
	PG_RETURN_CSTRING(write_table(PG_GETARG_OID(0)));
}

Datum
table_ref_recv(PG_FUNCTION_ARGS)
{
	return read_table(fcinfo, receive_name(fcinfo));
}

Datum
table_ref_send(PG_FUNCTION_ARGS)
{
	return send_name(write_table(PG_GETARG_OID(0)));
}

Datum
role_ref_in(PG_FUNCTION_ARGS)
{
	return read_role(fcinfo, PG_GETARG_CSTRING(0));
}

Datum
role_ref_out(PG_FUNCTION_ARGS)
{
	PG_RETURN_CSTRING(write_role(PG_GETARG_OID(0)));
}

Datum
role_ref_recv(PG_FUNCTION_ARGS)
{
	return read_role(fcinfo, receive_name(fcinfo));
}

Datum
role_ref_send(PG_FUNCTION_ARGS)
{
	return send_name(write_role(PG_GETARG_OID(0)));
}
