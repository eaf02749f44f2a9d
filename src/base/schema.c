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
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "base/schema.h"

/* The schema, once it is known to be ours, and then its version */
static Oid checked_schema = InvalidOid;
static SchemaVersion checked_version;
static char version_name[NAMEDATALEN];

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
	strlcpy(version_name, version ? version : "unknown", sizeof(version_name));
	checked_version =
		strcmp(version_name, PG_RECLAIM_VERSION) == 0 ? SCHEMA_CURRENT :
		strstr(" " PG_RECLAIM_RELEASED " ", psprintf(" %s ", version_name)) ?
														SCHEMA_OLDER :
														SCHEMA_UNKNOWN;
	checked_schema = schema;
	return schema;
}

bool
schema_is_installed(void)
{
	return OidIsValid(get_extension_oid(EXTENSION_NAME, true));
}

bool
schema_is_ready(void)
{
	return !IsBinaryUpgrade &&
		   !(creating_extension &&
			 CurrentExtensionObject ==
				 get_extension_oid(EXTENSION_NAME, true)) &&
		   OidIsValid(get_relname_relid("dataset",
										get_namespace_oid("reclaim", true)));
}

SchemaVersion
schema_version(void)
{
	(void) schema_oid();
	return checked_version;
}

bool
schema_is_current(void)
{
	return schema_version() == SCHEMA_CURRENT;
}

Hold *
schema_hold(void)
{
	if (schema_is_current())
		return NULL;
	return linitial(
		add_hold(NIL, .kind = "suspended", .holder = "version",
				 .detail =
					 psprintf("the pg_reclaim library is version %s, but the extension is version %s",
							  PG_RECLAIM_VERSION, version_name),
				 .hint =
					 checked_version == SCHEMA_OLDER ?
						 "Run ALTER EXTENSION pg_reclaim UPDATE." :
						 "Install the extension's version of the library. Then reconnect, or restart a server that preloads it."));
}

bool
schema_check_current(int level)
{
	const Hold *hold = schema_hold();

	if (hold)
		ereport(level, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg_internal("%s", hold->detail),
				errdetail(
					"While they differ, nothing is deleted, and the set-up cannot be changed."),
				errhint("%s", hold->hint));
	return hold == NULL;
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
