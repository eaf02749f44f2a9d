/*
 * s3_delete.c
 *		S3's multi-object delete, and what its replies mean.
 *
 * An object is done only when the service names it as deleted or missing, so
 * we never ask for the "quiet" reply, in which silence means success.
 */
#include "postgres.h"

#include "stores/bucket/s3.h"

/* No object can have a key that is too long for the service. */
bool
s3_means_missing(const char *code)
{
	return strcmp(code, "NoSuchKey") == 0 ||
		   strcmp(code, "NoSuchVersion") == 0 ||
		   strcmp(code, "KeyTooLongError") == 0;
}

/* A key's error has no status.  Object Lock gives one of these two. */
static bool
means_refused(const char *code)
{
	return strcmp(code, "AccessDenied") == 0 ||
		   strcmp(code, "InvalidRequest") == 0;
}

/* For a version, "true" says that it was a delete marker, and not made one. */
static bool
made_delete_marker(const char *flag, const DeleteTarget *target)
{
	return target->version == NULL && flag && pg_strcasecmp(flag, "true") == 0;
}

bool
s3_keeps_bytes(const char *headers, const DeleteTarget *target)
{
	return made_delete_marker(http_header(headers, "x-amz-delete-marker"),
							  target);
}

/*
 * Find each target's <Deleted> or <Error>.  Returns what is wrong with the
 * reply, or NULL.
 */
static const char *
match_verdicts(const BucketRequest *request, const XmlElement **verdicts)
{
	const DeleteGroup *group = request->arg;
	int matched = 0;

	foreach_child(verdict, request->document)
	{
		const char *version = xml_text(verdict, "VersionId");
		DeleteTarget *named =
			&(DeleteTarget){xml_text(verdict, "Key"),
							version && version[0] ? version : "null"};
		DeleteTarget **match = NULL;

		if (!xml_is(verdict, "Deleted") && !xml_is(verdict, "Error"))
			continue;
		if (named->key)
			match = bsearch(&named, group->targets, group->count,
							sizeof(DeleteTarget *), delete_target_compare);
		if (match == NULL)
			return "it tells of a key that was not in the request";
		if (verdicts[match - group->targets])
			return "it tells of a key twice";
		verdicts[match - group->targets] = verdict;
		matched++;
	}
	return matched == 0 ? "it tells of no key" : NULL;
}

static void
follow_verdict(const BucketRequest *request, const XmlElement *verdict,
			   DeleteTarget *target)
{
	const char *code = verdict ? xml_text(verdict, "Code") : NULL;

	target->outcome = OUTCOME_SETBACK;
	if (verdict == NULL)
		target->reason = "the service's reply did not mention it";
	else if (xml_is(verdict, "Deleted"))
		target->outcome =
			made_delete_marker(xml_text(verdict, "DeleteMarker"), target) ?
				OUTCOME_HIDDEN :
				OUTCOME_DELETED;
	else if (code && s3_means_missing(code))
		target->outcome = OUTCOME_MISSING;
	else
	{
		target->reason = psprintf("the service answered %s",
								  bucket_error_text(request, verdict));
		target->is_refused =
			code && means_refused(code) && request->http.attempts == 1;
	}
}

static void
read_verdicts(BucketRequest *request)
{
	const DeleteGroup *group = request->arg;
	const XmlElement **verdicts = palloc0(sizeof(XmlElement *) * group->count);
	const char *problem = match_verdicts(request, verdicts);

	if (problem)
		http_reject(&request->http, problem);
	for (int i = 0; problem == NULL && i < group->count; i++)
		follow_verdict(request, verdicts[i], group->targets[i]);
}

void
s3_ask_to_delete(BucketRequest *request)
{
	const DeleteGroup *group = request->arg;
	StringInfoData body;

	initStringInfo(&body);
	appendStringInfoString(&body,
						   "<?xml version=\"1.0\" encoding=\"UTF-8\"?>"
						   "<Delete xmlns=\"http://s3.amazonaws.com/doc/2006-03-01/\">");
	for (int i = 0; i < group->count; i++)
	{
		const DeleteTarget *target = group->targets[i];

		appendStringInfoString(&body, "<Object><Key>");
		xml_append_text(&body, target->key);
		appendStringInfoString(&body, "</Key>");
		if (target->version)
		{
			appendStringInfoString(&body, "<VersionId>");
			xml_append_text(&body, target->version);
			appendStringInfoString(&body, "</VersionId>");
		}
		appendStringInfoString(&body, "</Object>");
	}
	appendStringInfoString(&body, "</Delete>");

	request->query = "delete=";
	request->http.body = body.data;
	request->content_type = "application/xml";
	request->root_element = "DeleteResult";
	request->read_body = read_verdicts;
}
