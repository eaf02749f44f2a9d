/*
 * width.c
 *		How wide new partitions are, and counting in such steps.
 *
 * Whole months and whole days go by the calendar, in the store's time zone.
 */
#include "postgres.h"

#include "common/int.h"
#include "utils/datetime.h"

#include "partition/width.h"

/* A lone partition that is wider than this is an old table, and no model. */
#define WIDEST_MODEL (366 * USECS_PER_DAY)

/* Of a time, in one unit of the key */
static int64
key_usecs(const PartitionedTable *table)
{
	return table->key_type == DATEOID ? USECS_PER_DAY : 1;
}

static int64
highest_key(const PartitionedTable *table)
{
	if (table->is_by_time)
		return (END_TIMESTAMP - 1000 * 366 * USECS_PER_DAY) / key_usecs(table);
	return table->key_type == INT2OID ? PG_INT16_MAX :
		   table->key_type == INT4OID ? PG_INT32_MAX :
										PG_INT64_MAX;
}

static Timestamp
key_to_local(const PartitionedTable *table, int64 key)
{
	return table->key_type == TIMESTAMPTZOID ?
			   time_to_local(table->store, key) :
			   key * key_usecs(table);
}

static int64
key_from_local(const PartitionedTable *table, Timestamp local)
{
	return table->key_type == TIMESTAMPTZOID ?
			   time_from_local(table->store, local) :
			   local / key_usecs(table);
}

static Width
width_of_interval(const PartitionedTable *table, Interval interval)
{
	int64 usecs = (int64) (interval.month * (DAYS_PER_YEAR / MONTHS_PER_YEAR) *
						   USECS_PER_DAY) +
				  interval.day * USECS_PER_DAY + interval.time;

	return (Width){usecs / key_usecs(table), interval};
}

static void
refuse_width(const PartitionedTable *table, const char *text, const char *hint)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("width \"%s\" does not fit column \"%s\", which is of type %s",
				   text, table->key_column, format_type_be(table->key_type)),
			errhint("%s", hint));
}

/* Digits, with any spaces around them and at most "signs" besides */
static bool
is_number(const char *text, const char *signs)
{
	text += strspn(text, " \t\r\n");
	text += strspn(text, psprintf("0123456789%s", signs));
	return text[strspn(text, " \t\r\n")] == '\0';
}

static Width
parse_time_width(const PartitionedTable *table, const char *text)
{
	Interval interval;

	if (is_number(text, "+-."))
		refuse_width(table, text,
					 "Give an interval with its unit, such as '1 day'.");
	interval = *interval_from_text(text, "width");
	if (interval.month < 0 || interval.day < 0 || interval.time < 0 ||
		interval_usecs(&interval, "width") < USECS_PER_SEC / 10)
		refuse_width(table, text,
					 "Give an interval of 100 ms or more, with no negative part.");
	if (table->key_type == DATEOID && interval.time % USECS_PER_DAY != 0)
		refuse_width(table, text, "Give whole days or months.");
	return width_of_interval(table, interval);
}

Width
width_setting(const PartitionedTable *table)
{
	const char *text = setting_text(&table->store->settings, "width");
	int64 keys;

	if (text == NULL)
		return (Width){0};
	if (table->is_by_time)
		return parse_time_width(table, text);

	errno = 0;
	keys = is_number(text, "") ? strtoi64(text, NULL, 10) : 0;
	if (errno != 0 || keys < 1 || keys > highest_key(table))
		refuse_width(table, text,
					 psprintf("Give a whole number from 1 to %lld, such as '10000'.",
							  (long long) highest_key(table)));
	return (Width){keys};
}

static Width
width_between(const PartitionedTable *table, int64 lower, int64 upper)
{
	Interval interval = {0};
	Timestamp local[2];
	struct pg_tm clock[2];
	fsec_t fraction;
	int64 keys;

	if (lower == BOUND_MIN || upper > highest_key(table) ||
		upper == BOUND_MAX || pg_sub_s64_overflow(upper, lower, &keys))
		return (Width){0};
	if (!table->is_by_time)
		return (Width){keys};

	local[0] = key_to_local(table, lower);
	local[1] = key_to_local(table, upper);
	for (int i = 0; i < 2; i++)
		timestamp2tm(local[i], NULL, &clock[i], &fraction, NULL, NULL);
	if (local[1] <= local[0] || (local[1] - local[0]) % USECS_PER_DAY != 0)
		interval.time = keys;
	else if (clock[0].tm_mday == clock[1].tm_mday)
		interval.month =
			(clock[1].tm_year - clock[0].tm_year) * MONTHS_PER_YEAR +
			clock[1].tm_mon - clock[0].tm_mon;
	else
		interval.day = (int32) ((local[1] - local[0]) / USECS_PER_DAY);
	return width_of_interval(table, interval);
}

Width
width_like(const PartitionedTable *table, const Entry *entry,
		   const Entry *previous)
{
	Width width = width_between(table, entry->lower_key, entry->upper_key);

	if (table->is_by_time && width.keys > WIDEST_MODEL / key_usecs(table) &&
		(previous == NULL ||
		 width_between(table, previous->lower_key, previous->upper_key).keys !=
			 width.keys))
		return (Width){0};
	return width;
}

int64
width_add(const PartitionedTable *table, Width width, int64 key, int64 count)
{
	Interval days = {.month = (int32) (width.interval.month * count),
					 .day = (int32) (width.interval.day * count)};
	int64 result;

	Assert(width.keys > 0 && count >= 0);
	if (pg_mul_s64_overflow(width.keys, count, &result) ||
		pg_add_s64_overflow(key, result, &result) ||
		result > highest_key(table))
		return BOUND_MAX;
	if (days.month == 0 && days.day == 0)
		return result;

	result = DatumGetTimestamp(
		DirectFunctionCall2(timestamp_pl_interval,
							TimestampGetDatum(key_to_local(table, key)),
							IntervalPGetDatum(&days)));
	return key_from_local(table, result) +
		   width.interval.time * count / key_usecs(table);
}

int64
width_step_past(const PartitionedTable *table, Width width, int64 start,
				int64 key)
{
	uint64 distance = key > start ? (uint64) key - (uint64) start : 0;
	int64 count = (int64) Min(distance / width.keys, PG_INT64_MAX - 2);
	int64 result;

	/* Start low, because months and days vary in length. */
	count = Max(width.interval.month > 0 ? count - count / 20 : count, 1);
	while ((result = width_add(table, width, start, count)) <= key &&
		   result != BOUND_MAX)
		count++;
	return result;
}

static int64
round_down(int64 value, int64 step)
{
	int64 rest = value % step;

	return rest >= 0 || value - rest < PG_INT64_MIN + step ?
			   value - rest :
			   value - rest - step;
}

int64
width_round_down(const PartitionedTable *table, Width width, int64 key)
{
	/* 2000-01-03, so that weeks start on Mondays */
	const Timestamp monday = 2 * USECS_PER_DAY;
	Timestamp local;
	struct pg_tm clock;
	fsec_t fraction;
	int months;

	if (!table->is_by_time)
		return round_down(key, width.keys);
	local = key_to_local(table, key);
	if (width.interval.month == 0)
	{
		Timestamp start =
			monday + round_down(local - monday, width.keys * key_usecs(table));

		/* An hour that the clocks repeat is still two hours. */
		return width.interval.day == 0 ?
				   key - (local - start) / key_usecs(table) :
				   key_from_local(table, start);
	}
	timestamp2tm(local, NULL, &clock, &fraction, NULL, NULL);
	months =
		(int) round_down(clock.tm_year * MONTHS_PER_YEAR + clock.tm_mon - 1,
						 width.interval.month);
	return key_from_local(table, (date2j(months / MONTHS_PER_YEAR,
										 months % MONTHS_PER_YEAR + 1, 1) -
								  POSTGRES_EPOCH_JDATE) *
									 USECS_PER_DAY);
}
