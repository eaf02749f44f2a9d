/*
 * create.c
 *		Creating and attaching partitions.
 *
 * A partition is created apart and then attached, which unlike CREATE TABLE
 * ... PARTITION OF lets readers and writers go on.
 */
#include "postgres.h"

#include "commands/defrem.h"
#include "utils/lsyscache.h"

#include "model/replication/publication.h"
#include "partition/catalog.h"
#include "partition/create.h"

char *
partition_choose_name(Oid table, Oid schema, const char *suffix)
{
	return ChooseRelationName(get_rel_name(table), NULL, suffix, schema,
							  false);
}

Oid
partition_create_table(const Store *store, Oid model, Oid schema,
					   const char *name, const char *clauses)
{
	const char *table =
		quote_qualified_identifier(get_namespace_name(schema), name);
	const Row *row =
		query_row("SELECT c.relowner::regrole::text,"
				  " CASE WHEN c.relpersistence = 'u' THEN 'UNLOGGED' ELSE '' END,"
				  " coalesce('TABLESPACE ' || quote_ident(t.spcname), '')"
				  " FROM pg_class c"
				  " LEFT JOIN pg_tablespace t ON t.oid = c.reltablespace"
				  " WHERE c.oid = $1",
				  q_oid(model));

	store_ddl(store,
			  "CREATE %s TABLE %s (LIKE %s INCLUDING DEFAULTS"
			  " INCLUDING GENERATED INCLUDING STORAGE INCLUDING COMPRESSION"
			  " INCLUDING COMMENTS %s) %s;"
			  "ALTER TABLE %s OWNER TO %s",
			  row_text(row, 1), table, relation_name(model), clauses,
			  row_text(row, 2), table, row_text(row, 0));
	return get_relname_relid(name, schema);
}

char *
partition_range_name(const PartitionedTable *table, Oid schema, int64 lower)
{
	const char *suffix = psprintf("p" INT64_FORMAT, lower);

	if (table->is_by_time)
		suffix =
			row_text(query_row("SELECT regexp_replace(to_char($1, '\"p\"YYYYMMDD_HH24MISS'), '_0+$', '')",
							   q_datum(TIMESTAMPOID,
									   TimestampGetDatum(
										   time_to_local(table->store,
														 key_as_bound(table,
																	  lower))))),
					 0);
	return partition_choose_name(table->relation, schema, suffix);
}

char *
partition_bounds_sql(const PartitionedTable *table, KeyRange range)
{
	return psprintf("FOR VALUES FROM (%s) TO (%s)",
					range.lower == BOUND_MIN ?
						"MINVALUE" :
						key_literal(table->key_type, range.lower),
					range.upper == BOUND_MAX ?
						"MAXVALUE" :
						key_literal(table->key_type, range.upper));
}

void
partition_attach(const PartitionedTable *table, Oid relation,
				 const char *bounds)
{
	store_ddl(table->store, "ALTER TABLE %s ATTACH PARTITION %s %s",
			  relation_name(table->relation), relation_name(relation), bounds);
}

/* Default privileges must not open rows to a role that the table shuts out. */
void
partition_limit_grants(const PartitionedTable *table, Oid relation)
{
	/* clang-format off */
	foreach_row(row, query(
		"SELECT DISTINCT format('REVOKE %s ON %s FROM %s CASCADE', a.privilege_type,"
		"  $1::regclass, " ROLE_NAME("a.grantee") ")"
		" FROM pg_class c, LATERAL (SELECT c.relacl UNION ALL SELECT attacl"
		"  FROM pg_attribute WHERE attrelid = $1 AND NOT attisdropped) l (acl),"
		" aclexplode(l.acl) a"
		" WHERE c.oid = $1 AND a.grantee <> c.relowner AND a.grantor = c.relowner"
		"  AND (a.grantee, a.privilege_type) NOT IN ("
		"   SELECT grantee, privilege_type FROM pg_class, aclexplode(relacl) WHERE oid = $2"
		"   INTERSECT SELECT grantee, privilege_type FROM pg_default_acl, aclexplode(defaclacl)"
		"    WHERE defaclobjtype = 'r' AND defaclrole = $3"
		"     AND defaclnamespace IN (0, c.relnamespace))",
		q_oid(relation), q_oid(table->relation), q_oid(table->store->owner)))
		query_as(table->store->owner, row_text(row, 0));
	/* clang-format on */
}

/* Without its replica identity, a published partition refuses updates. */
void
partition_take_settings(const PartitionedTable *table, Oid relation, Oid model)
{
	/* clang-format off */
	foreach_row(row, query(
		"SELECT format('SET (%s%I = %L)', o.prefix, option_name, option_value)"
		"  FROM pg_class c, LATERAL (VALUES ('', c.reloptions), ('toast.',"
		"   (SELECT reloptions FROM pg_class WHERE oid = c.reltoastrelid))) o (prefix, options),"
		"   pg_options_to_table(o.options) WHERE c.oid = $2"
		" UNION ALL SELECT 'ENABLE ROW LEVEL SECURITY' FROM pg_class c"
		"  WHERE oid = $2 AND relrowsecurity"
		"   AND NOT EXISTS (SELECT FROM pg_policy WHERE polrelid = c.oid)"
		" UNION ALL (SELECT 'REPLICA IDENTITY FULL' FROM pg_class"
		"  WHERE oid IN ($2, $3) AND relreplident = 'f' LIMIT 1)"
		" UNION ALL (SELECT format('REPLICA IDENTITY USING INDEX %I', c.relname)"
		"  FROM pg_index own JOIN pg_class c ON c.oid = own.indexrelid"
		"  JOIN pg_inherits h ON h.inhrelid = c.oid, pg_index other"
		"  WHERE own.indrelid = $1 AND other.indrelid IN ($2, $3) AND other.indisreplident"
		"   AND h.inhparent IN (SELECT pg_partition_ancestors(other.indexrelid)) LIMIT 1)",
		q_oid(relation), q_oid(model), q_oid(table->relation)))
		store_ddl(table->store, "ALTER TABLE %s %s", relation_name(relation),
				  row_text(row, 0));
	/* clang-format on */
	partition_limit_grants(table, relation);
}

/* Such as those of a pg_partman template.  They may be what keeps ids unique. */
static void
copy_own_indexes(const PartitionedTable *table, Oid relation, Oid model)
{
	/* clang-format off */
	foreach_row(row, query(
		"SELECT coalesce('ALTER TABLE ' || $1::regclass || ' ADD ' || pg_get_constraintdef(k.oid),"
		"  format('CREATE %sINDEX ON %s ', u, $1::regclass) || substr(pg_get_indexdef(c.oid),"
		"   length(format('CREATE %sINDEX %I ON %s ', u, c.relname, $2::regclass)) + 1))"
		" FROM pg_index JOIN pg_class c ON c.oid = indexrelid"
		" LEFT JOIN pg_constraint k ON conrelid = $2 AND conindid = c.oid AND contype <> 'f',"
		" concat(CASE WHEN indisunique THEN 'UNIQUE ' END) u"
		" WHERE indrelid = $2 AND indisvalid AND c.relkind = 'i' AND NOT c.relispartition"
		"  AND c.relname !~ '^pg_reclaim' ORDER BY c.oid",
		q_oid(relation), q_oid(model)))
		query_as(table->store->owner, row_text(row, 0));
	/* clang-format on */
}

void
partition_create(const PartitionedTable *table, KeyRange range, Oid model)
{
	Oid schema =
		get_rel_namespace(OidIsValid(model) ? model : table->relation);
	Oid relation =
		partition_create_table(table->store, table->relation, schema,
							   partition_range_name(table, schema,
													range.lower),
							   "INCLUDING CONSTRAINTS");

	partition_attach(table, relation, partition_bounds_sql(table, range));
	copy_own_indexes(table, relation, model);
	partition_take_settings(table, relation, model);
	publication_warn_of_partition(relation);
}
