/*
 * What cppcheck has to know about PostgreSQL's macros.  The real headers take
 * it minutes, and still do not tell it that an ERROR never returns.
 */
#define PG_VERSION_NUM 150000
#define PG_RECLAIM_VERSION "0"
#define INT64_FORMAT "%ld"
#define UINT64_FORMAT "%lu"

#define ERROR 21
#define FATAL 22
#define PANIC 23
#define elog(level, ...) ereport(level, errmsg(__VA_ARGS__))
#define ereport(level, ...) \
	do \
	{ \
		report(__VA_ARGS__); \
		if ((level) >= ERROR) \
			abort(); \
	} while (0)
#define pg_fatal(...) (report(__VA_ARGS__), abort())
#define pg_unreachable() abort()
#define Assert(condition)

#define PG_TRY(...) \
	if (try_block()) \
	{
#define PG_CATCH(...) \
	} \
	else \
	{
#define PG_FINALLY(...) \
	} \
	{
#define PG_END_TRY(...) }
#define PG_RE_THROW() abort()

#define foreach(cell, list) for (cell = first(list); cell; cell = next(cell))
#define forboth(a, as, b, bs) \
	for (a = first(as), b = first(bs); a && b; a = next(a), b = next(b))
#define for_each_from(cell, list, n) foreach(cell, list)
#define dlist_foreach(iter, head) for (start(&iter, head); more(&iter);)
#define dlist_foreach_modify(iter, head) dlist_foreach(iter, head)
#define dlist_reverse_foreach(iter, head) dlist_foreach(iter, head)
#define slist_foreach(iter, head) dlist_foreach(iter, head)
#define slist_foreach_modify(iter, head) dlist_foreach(iter, head)

#define PG_FUNCTION_ARGS FunctionCallInfo fcinfo
#define PG_FUNCTION_INFO_V1(name) extern int name##_info
#define PG_MODULE_MAGIC extern int module_magic
#define PG_RETURN_BOOL(x) return (x)
#define PG_RETURN_DATUM(x) return (x)
#define PG_RETURN_INT32(x) return (x)
#define PG_RETURN_INT64(x) return (x)
#define PG_RETURN_NULL() return 0
#define PG_RETURN_VOID() return 0

#define FLEXIBLE_ARRAY_MEMBER
#define PGDLLEXPORT
#define PGDLLIMPORT
#define PG_USED_FOR_ASSERTS_ONLY
#define pg_attribute_noreturn() __attribute__((noreturn))
#define pg_attribute_printf(format, arguments)
#define pg_attribute_unused()

#define CppAsString2(x) #x
#define foreach_ptr(type, var, list) \
	for (type *var = first(list); var; var = next(var))
#define foreach_int(var, list) \
	for (int var = first(list); var; var = next(var))
#define foreach_oid(var, list) foreach_int(var, list)
#define PG_ENSURE_ERROR_CLEANUP(function, arg)
#define PG_END_ENSURE_ERROR_CLEANUP(function, arg)
