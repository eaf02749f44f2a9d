/*
 * schema.c
 *		Finding the extension's own schema in the current database.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_namespace.h"
#include "commands/extension.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "core/schema.h"

/* The schema, once it is known to be ours and of our version */
static Oid checked_schema = InvalidOid;

/* An upgrade script changes tables, and DROP EXTENSION drops them. */
static void
check_again(Datum arg, Oid relation)
{
	checked_schema = InvalidOid;
}

static char *
installed_version(Oid extension)
{
	Relation catalog = table_open(ExtensionRelationId, AccessShareLock);
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;
	bool isnull;
	char *version = NULL;

	ScanKeyInit(&key, Anum_pg_extension_oid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(extension));
	scan =
		systable_beginscan(catalog, ExtensionOidIndexId, true, NULL, 1, &key);
	tuple = systable_getnext(scan);
	if (HeapTupleIsValid(tuple))
		version = TextDatumGetCString(
			heap_getattr(tuple, Anum_pg_extension_extversion,
						 RelationGetDescr(catalog), &isnull));
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return version;
}

static Oid
schema_oid(void)
{
	static bool watching = false;
	Oid schema;
	char *version;

	if (OidIsValid(checked_schema))
		return checked_schema;
	if (!watching)
		CacheRegisterRelcacheCallback(check_again, 0);
	watching = true;

	schema = get_namespace_oid("reclaim", true);
	if (!OidIsValid(schema) || !schema_is_installed() ||
		getExtensionOfObject(NamespaceRelationId, schema) !=
			get_extension_oid(EXTENSION_NAME, false))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_SCHEMA),
				errmsg(
					"schema \"reclaim\" of extension \"pg_reclaim\" does not exist"),
				errhint(
					"Create the extension, or give its schema its name back."));

	version = installed_version(get_extension_oid(EXTENSION_NAME, false));
	if (version == NULL || strcmp(version, PG_RECLAIM_VERSION) != 0)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("the pg_reclaim library is version %s, but the extension is version %s",
					   PG_RECLAIM_VERSION, version ? version : "unknown"),
				errhint(
					"Run ALTER EXTENSION pg_reclaim UPDATE. If the library is the older one, reconnect, or restart a server that preloads it."));
	checked_schema = schema;
	return schema;
}

bool
schema_is_installed(void)
{
	return OidIsValid(get_extension_oid(EXTENSION_NAME, true));
}

bool
schema_is_current(void)
{
	return OidIsValid(schema_oid());
}

Oid
schema_owner(void)
{
	Oid schema = schema_oid();
	HeapTuple tuple = SearchSysCache1(NAMESPACEOID, ObjectIdGetDatum(schema));
	Oid owner;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for namespace %u", schema);
	owner = ((Form_pg_namespace) GETSTRUCT(tuple))->nspowner;
	ReleaseSysCache(tuple);
	return owner;
}

/* A table, index or sequence of ours, not locked */
Oid
schema_relation(const char *name)
{
	Oid relation = get_relname_relid(name, schema_oid());

	if (!OidIsValid(relation))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("relation \"reclaim.%s\" does not exist", name));
	return relation;
}
