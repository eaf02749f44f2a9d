/*
 * setting.h
 *		The settings of a store or a dataset.
 *
 * A kind of store, or a rule, declares its settings in a table that ends with
 * an empty entry.  Those that were set are kept as a jsonb object of strings.
 */
#ifndef RECLAIM_BASE_SETTING_H
#define RECLAIM_BASE_SETTING_H

#include "datatype/timestamp.h"
#include "fmgr.h"
#include "utils/jsonb.h"

#include "base/query.h"

typedef enum SettingType
{
	SETTING_BOOL,
	SETTING_COUNT,	  /* a bigint that is not negative */
	SETTING_BYTES,	  /* likewise, and may be written '5 MB' */
	SETTING_FRACTION, /* from 0 to 1 */
	SETTING_INTERVAL, /* from 0 to 1000 years */
	SETTING_TEXT,
} SettingType;

typedef struct Setting
{
	const char *name;
	SettingType type;
	const char *fallback;			  /* the default; NULL: unset */
	bool fixed;						  /* reclaim_alter() may not change it */
	void (*check)(const char *value); /* optional; raises an error */
} Setting;

typedef struct Settings
{
	const Setting *common;	 /* may be NULL */
	const Setting *declared; /* may be NULL */
	Jsonb *values;
} Settings;

extern Settings settings_make(const Setting *common, const Setting *declared);
extern Settings settings_copy(const Settings *settings);
extern const Setting *settings_find(const Settings *settings,
									const char *name);
extern char *settings_names(const Settings *settings);

/* Check a value and set it, in memory.  NULL restores the default. */
extern void settings_set(Settings *settings, const char *name,
						 const char *value);
extern void settings_set_all(Settings *settings, Jsonb *options);
extern void settings_set_from_arg(Settings *settings, const char *name,
								  FunctionCallInfo fcinfo, int n, Oid type);

/* An unset value reads as NULL, false or -1. */
extern const char *setting_text(const Settings *settings, const char *name);
extern bool setting_bool(const Settings *settings, const char *name);
extern int64 setting_count(const Settings *settings, const char *name);
extern double setting_fraction(const Settings *settings, const char *name);
extern int64 setting_usecs(const Settings *settings, const char *name);

/* An interval's length in microseconds; refuses what SETTING_INTERVAL does. */
extern int64 interval_usecs(const Interval *interval, const char *what);

/* Each also warns of a number that seems to lack its unit. */
extern Interval *interval_from_text(const char *value, const char *what);
extern Interval *arg_interval(FunctionCallInfo fcinfo, int n,
							  const char *what);

static inline QueryArg
q_settings(const Settings *settings)
{
	return q_datum(JSONBOID, JsonbPGetDatum(settings->values));
}

#endif
