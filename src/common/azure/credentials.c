/*
 * credentials.c
 *		The server's credentials for Azure.
 *
 * They come from a file or from its environment.  The file is read for each
 * request, so another program can keep a short-lived token fresh.  No error
 * quotes any part of them.
 */
#include "common/portable.h"

#include "common/base64.h"
#include "lib/stringinfo.h"

#include "common/azure/credentials.h"
#include "common/http/url.h"

#define VARIABLE_PREFIX "AZURE_STORAGE_"
#define MIN_KEY_BYTES 16
#define MAX_SECRET_BYTES (16 * 1024)

static void
refuse(const AzureLogin *login, const char *detail)
{
	ereport(ERROR, errcode(ERRCODE_CONFIG_FILE_ERROR),
			errmsg("invalid Azure credentials in %s", login->source),
			errdetail("%s", detail),
			errhint(
				"Give one connection string, account key, SAS token or bearer token."));
}

/* What follows this start, in any case; or NULL */
static char *
after(char *text, const char *start)
{
	return pg_strncasecmp(text, start, strlen(start)) == 0 ?
			   text + strlen(start) :
			   NULL;
}

uint8 *
azure_decode_key(const char *key, int *length)
{
	int size = pg_b64_dec_len((int) strlen(key));
	uint8 *bytes = palloc(size + 1);

	*length = pg_b64_decode(key, (int) strlen(key), (void *) bytes, size);
	return bytes;
}

/* Padding in the middle shows that two keys were joined. */
static void
read_key(AzureLogin *login, const char *key)
{
	const char *padding = key + strcspn(key, "=");
	int length;

	(void) azure_decode_key(key, &length);
	if (length < MIN_KEY_BYTES || padding[strspn(padding, "=")] != '\0')
		refuse(login, "An account key is one whole piece of base64.");
	login->credentials.secret = key;
}

/*
 * The portal gives a token with or without a "?" or a URL before it.  Its
 * signature is encoded anew, so that we know how to hide it.
 */
static void
read_sas(AzureLogin *login, char *text)
{
	char *query =
		psprintf("&%s", strchr(text, '?') ? strchr(text, '?') + 1 : text);
	char *start = strstr(query, "&sig=");
	char *signature;
	size_t length;

	if (start == NULL || strstr(start + 1, "&sig=") ||
		strpbrk(query, "#\"'<>\\"))
	{
		refuse(login, "A SAS token is the query of a URL, with one \"sig\".");
		return;
	}
	start += strlen("&sig=");
	length = strcspn(start, "&");
	signature = pnstrdup(start, length);
	if (length == 0 || !url_decode(signature))
		refuse(login, "The signature of the SAS token is damaged.");
	for (char *c = signature; (c = strchr(c, ' ')) != NULL;)
		*c = '+';
	login->credentials.sas_signature = signature;
	login->credentials.sas =
		psprintf("%.*s%s%s", (int) (start - query - 1), query + 1,
				 url_encode(signature, false), start + length);
}

/* Take the value of this part of a connection string, if it has that name. */
static void
read_part(const AzureLogin *login, char *part, const char *name,
		  const char **field)
{
	const char *value = after(part, name);

	if (value == NULL || value[0] == '\0')
		return;
	if (*field && strcmp(*field, value) != 0)
		refuse(login,
			   psprintf("The connection string has \"%s\" twice.", name));
	*field = value;
}

static void
read_connection_string(AzureLogin *login, char *text)
{
	const char *key = NULL;
	const char *sas = NULL;
	char *rest;

	for (char *part = strtok_r(text, ";", &rest); part;
		 part = strtok_r(NULL, ";", &rest))
	{
		read_part(login, part, "AccountName=", &login->account);
		read_part(login, part, "AccountKey=", &key);
		read_part(login, part, "SharedAccessSignature=", &sas);
		read_part(login, part, "BlobEndpoint=", &login->endpoint);
		read_part(login, part, "EndpointSuffix=", &login->endpoint_suffix);
	}
	if (key)
		read_key(login, key);
	else if (sas)
		read_sas(login, pstrdup(sas));
	else
		refuse(login,
			   "A connection string needs \"AccountKey\" or \"SharedAccessSignature\".");
}

/* The four forms cannot be taken for each other. */
static void
read_secret(AzureLogin *login, char *text)
{
	char *token = after(text, "Bearer") ? after(text, "Bearer") : text;

	credentials_check_printable(text, "Azure secret");
	if (text[0] == '\0')
		refuse(login, "It is empty.");
	else if (strlen(text) > MAX_SECRET_BYTES)
		refuse(login, "It is over 16 kB.");
	else if (strchr(text, ';') || after(text, "UseDevelopmentStorage=") ||
			 after(text, "SharedAccessSignature="))
		read_connection_string(login, text);
	else if (strchr(text, '&'))
		read_sas(login, text);
	else if (strchr(token, '.') &&
			 is_made_of(token, ALPHANUMERIC "-._", MAX_SECRET_BYTES))
		login->credentials.token = token;
	else
		read_key(login, text);
}

/*
 * Join the lines, without comments, quotes and blanks: no secret has any.
 * They may set the variables, as in a file for a shell or for systemd.
 */
static char *
secret_in(AzureLogin *login, char *text)
{
	StringInfoData secret;

	initStringInfo(&secret);
	for (char *line; (line = next_line(&text)) != NULL;)
	{
		char *value;

		line = trim_blanks(without_comment(line, "#"));
		if (after(line, "export "))
			line = trim_blanks(after(line, "export "));
		if (after(line, VARIABLE_PREFIX) &&
			(value = strchr(line, '=')) != NULL)
		{
			if (after(line, VARIABLE_PREFIX "ACCOUNT") &&
				!after(line, VARIABLE_PREFIX "ACCOUNT_KEY"))
			{
				value = unquote(trim_blanks(value + 1));
				login->account = value[0] != '\0' ? value : NULL;
				continue;
			}
			if (secret.len > 0)
				refuse(login, "It has more than one secret.");
			line = trim_blanks(value + 1);
		}
		for (; *line; line++)
			if (!strchr(BLANKS, *line))
				appendStringInfoChar(&secret, *line);
	}
	return unquote(secret.data);
}

AzureLogin
azure_login(const BucketOptions *options)
{
	static const char *const variables[] = {VARIABLE_PREFIX
											"CONNECTION_STRING",
											VARIABLE_PREFIX "KEY",
											VARIABLE_PREFIX "SAS_TOKEN"};
	AzureLogin login = {0};
	char *text = NULL;

	if (options->credentials_file)
	{
		login.source = psprintf("\"%s\"", options->credentials_file);
		text = credentials_read_file(options->credentials_file);
	}
	for (int i = 0; text == NULL && i < (int) lengthof(variables); i++)
		if (environment_value(variables[i]))
		{
			login.source = variables[i];
			text = pstrdup(environment_value(variables[i]));
		}
	if (text == NULL)
		ereport(ERROR, errcode(ERRCODE_CONFIG_FILE_ERROR),
				errmsg("there are no credentials for Azure"),
				errhint(
					"Set AZURE_STORAGE_CONNECTION_STRING, AZURE_STORAGE_KEY or AZURE_STORAGE_SAS_TOKEN in the environment, or name a file in the server's setting pg_reclaim.azure_credentials_file."));
	read_secret(&login, secret_in(&login, text));
	return login;
}
