/*
 * bound.c
 *		Partition bounds: from the catalog to numbers, and back to SQL.
 */
#include "postgres.h"

#include "pgtime.h"
#include "utils/date.h"
#include "utils/datetime.h"
#include "utils/guc.h"
#include "utils/json.h"

#include "partition/catalog.h"

typedef struct BoundCall
{
	const Store *store;
	void (*function)(void *);
	void *arg;
} BoundCall;

int64
key_as_int64(Oid type, Datum value)
{
	switch (type)
	{
		case INT2OID:
			return DatumGetInt16(value);
		case INT4OID:
			return DatumGetInt32(value);
		case DATEOID:
			return DATE_IS_NOBEGIN(DatumGetDateADT(value)) ?
					   BOUND_MIN :
				   DATE_IS_NOEND(DatumGetDateADT(value)) ?
					   BOUND_MAX :
					   DatumGetDateADT(value);
		default:
			return DatumGetInt64(value);
	}
}

/* In a form that no setting changes */
static char *
key_text(Oid type, int64 key)
{
	if (type == DATEOID)
		return JsonEncodeDateTime(NULL,
								  DateADTGetDatum(
									  Min(Max(key, DATEVAL_NOBEGIN),
										  DATEVAL_NOEND)),
								  type, NULL);
	if (type == TIMESTAMPOID || type == TIMESTAMPTZOID)
		return JsonEncodeDateTime(NULL, TimestampGetDatum(key), type,
								  &(int){0});
	return psprintf(INT64_FORMAT, key);
}

char *
key_literal(Oid type, int64 key)
{
	return quote_literal_cstr(key_text(type, key));
}

static const char *
time_zone(const Store *store)
{
	const char *zone = setting_text(&store->settings, "time_zone");

	return zone ? zone : "UTC";
}

Timestamp
time_to_local(const Store *store, TimestampTz time)
{
	struct pg_tm clock;
	fsec_t fraction;
	int offset;

	if (timestamp2tm(time, &offset, &clock, &fraction, NULL,
					 pg_tzset(time_zone(store))) != 0)
		return time;
	return time - offset * USECS_PER_SEC;
}

TimestampTz
time_from_local(const Store *store, Timestamp local)
{
	struct pg_tm clock;
	fsec_t fraction;

	timestamp2tm(local, NULL, &clock, &fraction, NULL, NULL);
	return local +
		   DetermineTimeZoneOffset(&clock, pg_tzset(time_zone(store))) *
			   USECS_PER_SEC;
}

int64
key_as_bound(const PartitionedTable *table, int64 key)
{
	/* A day short of the ends of time, so that no offset leads past them */
	const int64 first = MIN_TIMESTAMP + USECS_PER_DAY;
	const int64 last = END_TIMESTAMP - USECS_PER_DAY;
	int64 unit = table->key_type == DATEOID ? USECS_PER_DAY : 1;

	if (table->key_type != DATEOID && table->key_type != TIMESTAMPOID)
		return key;
	if (key <= first / unit || key >= last / unit)
		return key < 0 ? BOUND_MIN : BOUND_MAX;
	return time_from_local(table->store, key * unit);
}

int64
bound_as_key(const PartitionedTable *table, int64 bound)
{
	if (bound == BOUND_MIN || bound == BOUND_MAX ||
		(table->key_type != DATEOID && table->key_type != TIMESTAMPOID))
		return bound;
	bound = time_to_local(table->store, bound);
	return table->key_type == DATEOID ?
			   DatumGetDateADT(DirectFunctionCall1(timestamp_date,
												   TimestampGetDatum(bound))) :
			   bound;
}

char *
partition_bound_text(const PartitionedTable *table, int64 bound)
{
	if (bound == BOUND_MIN || bound == BOUND_MAX)
		return bound == BOUND_MIN ? "MINVALUE" : "MAXVALUE";
	return key_text(table->key_type, bound_as_key(table, bound));
}

/* One end of a range as a key */
static int64
datum_key(const PartitionedTable *table, const List *datums)
{
	const PartitionRangeDatum *datum = linitial(datums);

	if (datum->kind != PARTITION_RANGE_DATUM_VALUE)
		return datum->kind == PARTITION_RANGE_DATUM_MINVALUE ? BOUND_MIN :
															   BOUND_MAX;
	return key_as_int64(table->key_type,
						castNode(Const, datum->value)->constvalue);
}

/* "bound" is pg_class.relpartbound. */
void
entry_set_bounds(const PartitionedTable *table, Entry *entry,
				 const char *bound)
{
	Partition *partition = &entry->partition;

	entry->bound = stringToNode(bound);
	partition->is_default = entry->bound->is_default;
	entry->lower_key = partition->is_default ?
						   BOUND_MIN :
						   datum_key(table, entry->bound->lowerdatums);
	entry->upper_key = partition->is_default ?
						   BOUND_MAX :
						   datum_key(table, entry->bound->upperdatums);
	partition->lower = key_as_bound(table, entry->lower_key);
	partition->upper = key_as_bound(table, entry->upper_key);
}

char *
bound_sql(const PartitionedTable *table, const List *datums)
{
	const PartitionRangeDatum *datum = linitial(datums);
	int64 key = datum_key(table, datums);

	return datum->kind == PARTITION_RANGE_DATUM_VALUE ?
			   key_literal(table->key_type, key) :
			   partition_bound_text(table, key);
}

static void
call_with_settings(void *arg)
{
	const BoundCall *call = arg;
	const char *const settings[][2] = {
		{"TimeZone", time_zone(call->store)},
		{"DateStyle", "ISO"},
		{"IntervalStyle", "postgres"},
		{"extra_float_digits", "1"},
		{"default_tablespace", ""},
		{"client_min_messages", "warning"},
	};

	for (int i = 0; i < (int) lengthof(settings); i++)
		set_config_option(settings[i][0], settings[i][1], PGC_USERSET,
						  PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
	call->function(call->arg);
}

void
call_with_store_settings(const Store *store, Oid role,
						 void (*function)(void *), void *arg)
{
	call_as(role, call_with_settings, &(BoundCall){store, function, arg});
}

void
call_for_store(const Store *store, void (*function)(void *), void *arg)
{
	call_with_store_settings(store, store->owner, function, arg);
}
