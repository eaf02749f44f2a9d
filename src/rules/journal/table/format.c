/*
 * format.c
 *		What the rows of a journal's table mean.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/nbtree.h"
#include "catalog/pg_attribute.h"
#include "mb/pg_wchar.h"
#include "common/string.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "compat/foreach.h"
#include "rules/journal/table/format.h"

#define MAX_SHOWN_BYTES 200

#define TYPE_FACTS \
	(TYPECACHE_EQ_OPR_FINFO | TYPECACHE_HASH_PROC_FINFO | \
	 TYPECACHE_CMP_PROC_FINFO | TYPECACHE_LT_OPR | TYPECACHE_GT_OPR | \
	 TYPECACHE_BTREE_OPFAMILY)

static Column
find_column(const PartitionedTable *table, const char *name,
			StringInfo signature)
{
	HeapTuple tuple = strlen(name) < NAMEDATALEN ?
						  SearchSysCacheCopyAttName(table->relation, name) :
						  NULL;
	Form_pg_attribute column =
		tuple ? (Form_pg_attribute) GETSTRUCT(tuple) : NULL;

	if (column == NULL || column->attnum <= 0)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
				errmsg("table %s has no column \"%s\"", table->name, name),
				errhint(
					"Check the journal's id_column, op_column and order_column."));
	if (column->attgenerated &&
		column->attgenerated != ATTRIBUTE_GENERATED_STORED)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("column \"%s\" of table %s is virtual", name,
					   table->name),
				errhint("Make it a stored column."));
	appendStringInfo(signature, "%d %s %s; ", column->attnum,
					 format_type_be_qualified(column->atttypid),
					 OidIsValid(column->attcollation) ?
						 get_collation_name(column->attcollation) :
						 "-");
	return (
		Column){name, column->attcollation,
				lookup_type_cache(getBaseType(column->atttypid), TYPE_FACTS)};
}

static const char *
required_setting(const Dataset *journal, const char *name)
{
	const char *value = setting_text(&journal->settings, name);

	if (value == NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("a journal on partitions needs \"%s\"", name),
				errhint(
					"Name the column of each record's id in id_column, and that of its op in op_column."));
	return value;
}

/* Its B-tree class says that equal values have the same bytes. */
static bool
equal_means_identical(const Column *column)
{
	const TypeCacheEntry *type = column->type;
	Oid function =
		OidIsValid(type->btree_opf) ?
			get_opfamily_proc(type->btree_opf, type->btree_opintype,
							  type->btree_opintype, BTEQUALIMAGE_PROC) :
			InvalidOid;

	return OidIsValid(function) &&
		   DatumGetBool(
			   OidFunctionCall1Coll(function, column->collation,
									ObjectIdGetDatum(type->btree_opintype)));
}

static void
check_type(const Column *column, bool fits, const char *need)
{
	if (!fits)
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("column \"%s\" is of type %s, which has no %s",
					   column->name, format_type_be(column->type->type_id),
					   need));
}

static char *
trimmed(const char *start, const char *end)
{
	while (start < end && *start == ' ')
		start++;
	while (end > start && end[-1] == ' ')
		end--;
	return pnstrdup(start, end - start);
}

static Op
op_spelled(const RowFormat *format, const char *word)
{
	for (Op op = OP_ADD; op < OP_UNKNOWN; op++)
		foreach_ptr(char, spelling, format->spellings[op])
			if (pg_strcasecmp(word, spelling) == 0)
				return op;
	return OP_UNKNOWN;
}

static void
add_spellings(RowFormat *format, Op op, const char *list)
{
	for (const char *end; *list; list = *end ? end + 1 : end)
	{
		char *word = trimmed(list, end = list + strcspn(list, ","));
		Op other = op_spelled(format, word);

		if (other != OP_UNKNOWN && other != op)
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("\"%s\" is in both %s_ops and %s_ops", word,
						   op_names[other], op_names[op]),
					errhint("Take it out of one of them first."));
		if (*word)
			format->spellings[op] = lappend(format->spellings[op], word);
	}
}

RowFormat *
row_format(const Dataset *journal, const PartitionedTable *table)
{
	RowFormat *format = palloc0(sizeof(RowFormat));
	const char *order = setting_text(&journal->settings, "order_column");
	StringInfoData signature;
	const TypeCacheEntry *type;

	initStringInfo(&signature);
	format->memory = CurrentMemoryContext;
	format->id =
		find_column(table, required_setting(journal, "id_column"), &signature);
	format->op =
		find_column(table, required_setting(journal, "op_column"), &signature);
	format->key = find_column(table, table->key_column, &signature);
	if (order)
	{
		format->order = find_column(table, order, &signature);
		check_type(&format->order, OidIsValid(format->order.type->lt_opr),
				   "order");
	}

	type = format->id.type;
	format->id_is_integer = type->type_id == INT2OID ||
							type->type_id == INT4OID ||
							type->type_id == INT8OID;
	check_type(&format->id,
			   OidIsValid(type->eq_opr) &&
				   (OidIsValid(type->hash_proc) ||
					equal_means_identical(&format->id)),
			   "equality that can be hashed");

	for (Op op = OP_ADD; op < OP_UNKNOWN; op++)
	{
		const char *list =
			setting_text(&journal->settings, psprintf("%s_ops", op_names[op]));

		add_spellings(format, op, list);
		appendStringInfo(&signature, "%s; ", quote_literal_cstr(list));
	}
	format->signature = signature.data;
	return format;
}

bool
format_extends(const RowFormat *format, const char *signature)
{
	const char *now = format->signature;

	for (; *now && *now == *signature; now++)
		signature++;
	return *now == *signature || (*now == ',' && *signature == '\'' &&
								  pg_str_endswith(now, signature));
}

RecordId
id_from_datum(const RowFormat *format, const Datum *value)
{
	TypeCacheEntry *type = format->id.type;
	RecordId id = {0, (const char *) value, sizeof(Datum)};
	Datum plain = *value;

	if (format->id_is_integer)
		return (RecordId){type->typlen == 8 ? DatumGetInt64(plain) :
						  type->typlen == 4 ? DatumGetInt32(plain) :
											  DatumGetInt16(plain)};
	if (type->typlen == -1)
	{
		const struct varlena *whole = PG_DETOAST_DATUM_PACKED(plain);

		plain = PointerGetDatum(whole);
		id = (RecordId){0, VARDATA_ANY(whole), VARSIZE_ANY_EXHDR(whole)};
	}
	else if (!type->typbyval)
		id = (RecordId){0, DatumGetPointer(plain), type->typlen};

	id.code =
		OidIsValid(type->hash_proc) ?
			DatumGetUInt32(FunctionCall1Coll(&type->hash_proc_finfo,
											 format->id.collation, plain)) :
			datum_image_hash(plain, type->typbyval, type->typlen);
	return id;
}

static Datum
id_datum(const RowFormat *format, const RecordId *id)
{
	const TypeCacheEntry *type = format->id.type;
	Datum value = 0;

	if (type->typlen == -1)
		return PointerGetDatum(
			cstring_to_text_with_len(id->image, id->length));
	if (!type->typbyval)
		return PointerGetDatum(
			memcpy(palloc(id->length), id->image, id->length));
	memcpy(&value, id->image, sizeof(Datum));
	return value;
}

/* Different bytes may still be equal, as 1.0 and 1.00 are. */
bool
ids_are_equal(const RowFormat *format, const RecordId *a, const RecordId *b)
{
	if (a->code != b->code)
		return false;
	if (a->length == b->length &&
		(a->length == 0 || memcmp(a->image, b->image, a->length) == 0))
		return true;
	return DatumGetBool(
		FunctionCall2Coll(&format->id.type->eq_opr_finfo, format->id.collation,
						  id_datum(format, a), id_datum(format, b)));
}

static char *
whole_text(const Column *column, Datum value)
{
	Oid output;
	bool is_varlena;

	getTypeOutputInfo(column->type->type_id, &output, &is_varlena);
	return OidOutputFunctionCall(output, value);
}

/* A table has few distinct ops, so each is spelled out only once. */
Op
op_from_datum(RowFormat *format, Datum value)
{
	const TypeCacheEntry *type = format->op.type;
	const char *word;
	Op op;

	for (int i = 0; i < format->nknown_ops; i++)
		if (datum_image_eq(value, format->known_ops[i].value, type->typbyval,
						   type->typlen))
			return format->known_ops[i].op;

	word = whole_text(&format->op, value);
	op = op_spelled(format, trimmed(word, word + strlen(word)));
	if (op != OP_UNKNOWN && format->nknown_ops < MAX_KNOWN_OPS)
	{
		MemoryContext caller = MemoryContextSwitchTo(format->memory);

		format->known_ops[format->nknown_ops++] =
			(KnownOp){type->typlen == -1 ?
						  PointerGetDatum(PG_DETOAST_DATUM_COPY(value)) :
						  datumCopy(value, type->typbyval, type->typlen),
					  op};
		MemoryContextSwitchTo(caller);
	}
	return op;
}

char *
column_text(const Column *column, Datum value)
{
	char *whole = whole_text(column, value);
	int length = (int) strlen(whole);

	if (length <= MAX_SHOWN_BYTES)
		return whole;
	return psprintf("%s...", pnstrdup(whole, pg_mbcliplen(whole, length,
														  MAX_SHOWN_BYTES)));
}

char *
record_id_text(const RowFormat *format, const RecordId *id)
{
	return format->id_is_integer ?
			   psprintf(INT64_FORMAT, id->code) :
			   column_text(&format->id, id_datum(format, id));
}
