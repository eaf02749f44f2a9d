/*
 * azure_delete.c
 *		Azure's batch of deletes, and what its replies mean.
 *
 * A batch and its reply are multipart/mixed.  Each part is an HTTP message,
 * and its Content-ID is the number of its target.  When the service is too
 * busy for some parts, the batch is sent again with those alone.
 */
#include "postgres.h"

#include "common/azure/azure.h"
#include "stores/bucket/azure.h"

/* It is special only at the start of a line, where no key can be. */
#define BOUNDARY "batch_7d1c90e4-52b6-4a3f-8c0d-e6f1a2b94c75"

#define BLANK_LINE "\r\n\r\n"

bool
azure_means_missing(const char *code)
{
	return strcmp(code, azure_protocol.missing_code) == 0;
}

/* With soft delete, the bytes stay until the account's retention is over. */
bool
azure_keeps_bytes(const char *headers, const DeleteTarget *target)
{
	const char *flag = http_header(headers, "x-ms-delete-type-permanent");

	return flag && pg_strcasecmp(flag, "true") != 0;
}

static void
write_parts(BucketRequest *batch)
{
	const DeleteGroup *group = batch->arg;
	StringInfoData body;

	initStringInfo(&body);
	for (int i = 0; i < group->count; i++)
	{
		if (group->targets[i]->outcome != OUTCOME_UNTRIED)
			continue;
		appendStringInfo(&body,
						 "--" BOUNDARY "\r\nContent-Type: application/http\r\n"
						 "Content-Transfer-Encoding: binary\r\nContent-ID: %d" BLANK_LINE,
						 i);
		azure_append_request(&body, batch,
							 delete_request(&azure_kind, batch->bucket,
											group->targets[i]));
	}
	appendStringInfoString(&body, "--" BOUNDARY "--\r\n");
	batch->http.body = body.data;
}

/* End the text at the separator, and return what follows; or NULL. */
static char *
cut_at(char *text, const char *separator)
{
	char *found = strstr(text, separator);

	if (found == NULL)
		return NULL;
	*found = '\0';
	return found + strlen(separator);
}

/* The line that begins each part, or NULL */
static const char *
delimiter_of(const HttpReply *reply)
{
	char *type = http_header(reply->headers.data, "Content-Type");
	char *boundary = type ? cut_at(type, "boundary=") : NULL;

	if (boundary == NULL)
		return NULL;
	boundary[strcspn(boundary, "; ")] = '\0';
	return psprintf("--%s", unquote(boundary));
}

/* Judge a part as the reply to a request of its own.  NULL: it is not one. */
static BucketRequest *
read_message(const BucketRequest *batch, char *message)
{
	BucketRequest *request = bucket_request(batch->bucket, "DELETE", NULL);
	HttpReply *reply = &request->http.reply;
	char *body;

	if (message == NULL ||
		sscanf(message, "HTTP/1.1 %3ld", &reply->status) != 1)
		return NULL;
	body = cut_at(message, BLANK_LINE);
	body = body ? body + strspn(body, "\r\n") : pstrdup("");
	reply->headers = (HttpBuffer){message, strlen(message)};
	reply->body = (HttpBuffer){body, strlen(body)};
	request->credentials = batch->credentials;
	request->http.attempts = batch->http.attempts;
	bucket_judge_reply(request);
	return request;
}

/* The batch takes on a part's trouble. */
static void
take_reply(BucketRequest *batch, const BucketRequest *part)
{
	batch->code = part->code;
	batch->http.reply.status = part->http.reply.status;
	batch->http.reply.result = part->http.reply.result;
	batch->http.reply.reason = part->http.reply.reason;
}

/*
 * Find each target's part.  Returns what is wrong with the reply, or NULL.  A
 * batch that is refused as a whole gets a "202" with one part and no id.
 */
static const char *
match_parts(BucketRequest *batch, const BucketRequest **parts)
{
	const DeleteGroup *group = batch->arg;
	const char *delimiter = delimiter_of(&batch->http.reply);
	char *rest =
		delimiter ? cut_at(batch->http.reply.body.data, delimiter) : NULL;
	int matched = 0;

	while (rest && strncmp(rest, "--", 2) != 0)
	{
		char *head = rest;
		const BucketRequest *part;
		int64 id;

		rest = cut_at(head, delimiter);
		part = read_message(batch, cut_at(head, BLANK_LINE));
		if (rest == NULL || part == NULL)
			return "a part of it is not whole";
		if (!parse_size(http_header(head, "Content-ID"), &id))
		{
			if (matched > 0 || strncmp(rest, "--", 2) != 0 ||
				part->http.reply.result == HTTP_SUCCEEDED)
				return "a part of it has no id";
			take_reply(batch, part);
			return NULL;
		}
		if (id >= group->count ||
			group->targets[id]->outcome != OUTCOME_UNTRIED)
			return "it tells of a key that was not in the request";
		if (parts[id])
			return "it tells of a key twice";
		parts[id] = part;
		matched++;
	}
	return matched == 0 ? "it tells of no key" : NULL;
}

static void
read_parts(BucketRequest *batch)
{
	const DeleteGroup *group = batch->arg;
	const BucketRequest **parts =
		palloc0(sizeof(BucketRequest *) * group->count);
	const char *problem = match_parts(batch, parts);

	if (problem)
		http_reject(&batch->http, problem);
	if (batch->http.reply.result != HTTP_SUCCEEDED)
		return;
	for (int i = 0; i < group->count; i++)
	{
		DeleteTarget *target = group->targets[i];

		if (parts[i] && parts[i]->http.reply.result == HTTP_BUSY)
			take_reply(batch, parts[i]);
		else if (parts[i])
			delete_read_reply(&azure_kind, parts[i], target);
		else if (target->outcome == OUTCOME_UNTRIED)
		{
			target->outcome = OUTCOME_SETBACK;
			target->reason = "the service's reply did not mention it";
		}
	}
}

void
azure_ask_to_delete(BucketRequest *request)
{
	request->query = "comp=batch&restype=container";
	request->content_type = "multipart/mixed; boundary=" BOUNDARY;
	request->write_body = write_parts;
	request->read_body = read_parts;
}
