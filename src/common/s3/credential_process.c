/*
 * credential_process.c
 *		Keys from a program, as AWS's setting credential_process defines it.
 *
 * The command and all that it prints may hold secrets, so no error quotes
 * either.
 */
#include "common/portable.h"

#include "common/jsonapi.h"
#include "mb/pg_wchar.h"

#include "common/http/date.h"
#include "common/http/digest.h"
#include "common/s3/credential_process.h"
#include "common/s3/program.h"

/* Keys are renewed this long before they expire, or else halfway there. */
#define MARGIN_S (5 * 60)

/* Keys that never expire may still be rotated. */
#define LASTING_KEYS_S (60 * 60)

/* The interface of the JSON parser changed in 16 and in 17. */
#if PG_VERSION_NUM < 160000
#define JsonActionResult void
#define JSON_ACTION_DONE
#else
#define JsonActionResult JsonParseErrorType
#define JSON_ACTION_DONE JSON_SUCCESS
#endif
#if PG_VERSION_NUM < 170000
#define json_lexer(text) \
	makeJsonLexContextCstringLen(text, (int) strlen(text), PG_UTF8, true)
#else
#define json_lexer(text) \
	makeJsonLexContextCstringLen(NULL, text, strlen(text), PG_UTF8, true)
#endif

#ifdef FRONTEND
#define shared_key_cache_lock() NULL
#define shared_key_cache_unlock() ((void) 0)
#endif

typedef struct ProgramReply
{
	JsonLexContext *lexer;
	const char **field; /* where the value that comes next goes, or NULL */
	const char *version;
	const char *expiration;
	Credentials keys;
} ProgramReply;

static JsonActionResult
read_name(void *arg, char *name, bool is_null)
{
	ProgramReply *reply = arg;

	reply->field = NULL;
	if (strcmp(name, "Version") == 0)
		reply->field = &reply->version;
	else if (strcmp(name, "AccessKeyId") == 0)
		reply->field = &reply->keys.key_id;
	else if (strcmp(name, "SecretAccessKey") == 0)
		reply->field = &reply->keys.secret;
	else if (strcmp(name, "SessionToken") == 0)
		reply->field = &reply->keys.token;
	else if (strcmp(name, "Expiration") == 0)
		reply->field = &reply->expiration;
	return JSON_ACTION_DONE;
}

static JsonActionResult
read_value(void *arg, char *value, JsonTokenType type)
{
	ProgramReply *reply = arg;

	if (reply->field && reply->lexer->lex_level == 1 &&
		type != JSON_TOKEN_NULL && value[0] != '\0')
		*reply->field = pstrdup(value);
	return JSON_ACTION_DONE;
}

/* Returns what is wrong with the output, or NULL. */
static const char *
read_reply(char *output, ProgramReply *reply)
{
	JsonSemAction actions = {reply, .object_field_start = read_name,
							 .scalar = read_value};

	*reply = (ProgramReply){json_lexer(output)};
	if (pg_parse_json(reply->lexer, &actions) != JSON_SUCCESS)
		return "did not print JSON";
	if (reply->version == NULL || strcmp(reply->version, "1") != 0)
		return "did not print \"Version\": 1";
	if (reply->keys.key_id == NULL || reply->keys.secret == NULL)
		return "did not print \"AccessKeyId\" and \"SecretAccessKey\"";
	if (reply->expiration && date_from_iso(reply->expiration) == 0)
		return "printed an \"Expiration\" that is not an RFC 3339 time";
	return NULL;
}

/* Copy the command's entry out of the cache if it has one, or into it. */
static void
exchange_with_cache(CachedKeys *keys, bool is_write)
{
	static KeyCache own;
	KeyCache *shared = shared_key_cache_lock();
	KeyCache *cache = shared ? shared : &own;
	CachedKeys *found = NULL;
	CachedKeys *stalest = &cache->entries[0];

	for (int i = 0; i < (int) lengthof(cache->entries); i++)
	{
		CachedKeys *entry = &cache->entries[i];

		if (strcmp(entry->command_hash, keys->command_hash) == 0)
			found = entry;
		if (entry->renew_at < stalest->renew_at)
			stalest = entry;
	}
	if (is_write)
		*(found ? found : stalest) = *keys;
	else if (found)
		*keys = *found;
	if (shared)
		shared_key_cache_unlock();
}

static CachedKeys *
empty_entry(const char *command)
{
	CachedKeys *entry = palloc0(sizeof(CachedKeys));

	strlcpy(entry->command_hash, sha256_in_hex(command),
			sizeof(entry->command_hash));
	return entry;
}

/* Run the program, and cache its output.  Returns what is wrong, or NULL. */
static const char *
renew(const char *command, int timeout_ms, CachedKeys *entry,
	  ProgramReply *reply)
{
	const char *problem =
		program_run(command, timeout_ms, entry->output, sizeof(entry->output));
	time_t now = time(NULL);
	time_t life;

	if (problem || (problem = read_reply(entry->output, reply)) != NULL)
		return problem;
	life = reply->expiration ? date_from_iso(reply->expiration) - now :
							   LASTING_KEYS_S;
	if (life <= 0)
		return "gave keys that have expired";
	entry->renew_at = now + life - Min(life / 2, MARGIN_S);
	exchange_with_cache(entry, true);
	return NULL;
}

Credentials
credential_process_keys(const char *command, const char *name, int timeout_ms)
{
	CachedKeys *entry = empty_entry(command);
	ProgramReply reply = {0};
	const char *problem;

	exchange_with_cache(entry, false);
	problem = time(NULL) < entry->renew_at ?
				  read_reply(entry->output, &reply) :
				  renew(command, timeout_ms, entry, &reply);
	pfree(entry);
	if (problem)
		ereport(ERROR, errcode(ERRCODE_CONFIG_FILE_ERROR),
				errmsg("%s %s", name, problem),
				errhint(
					"Run the command as the same system user to see what it prints, which is not shown because it may hold secrets."));
	reply.keys.command = command;
	return reply.keys;
}

void
credential_process_forget(const char *command)
{
	exchange_with_cache(empty_entry(command), true);
}
