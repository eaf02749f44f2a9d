/*
 * s3_delete.c
 *		Deleting the objects of an s3 store.
 *
 * An object is done only when the service names it as deleted or missing, so
 * we never ask for the "quiet" reply, in which silence means success.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "common/bucket/request.h"
#include "compat/foreach.h"
#include "model/removal.h"
#include "model/store.h"
#include "stores/bucket/s3.h"

typedef struct DeleteTarget
{
	const char *key; /* with the prefix */
	Removal *removal;
	const XmlElement *verdict; /* its <Deleted> or <Error> */
} DeleteTarget;

/* One request: a multi-object delete, or a DELETE of one target */
typedef struct Deletion
{
	BucketRequest *request;
	DeleteTarget *targets; /* in key order */
	int count;
} Deletion;

static int
compare_targets(const void *a, const void *b)
{
	return strcmp(((const DeleteTarget *) a)->key,
				  ((const DeleteTarget *) b)->key);
}

static Deletion *
delete_one(Bucket *bucket, DeleteTarget *target)
{
	Deletion *deletion = palloc(sizeof(Deletion));

	*deletion =
		(Deletion){bucket_request(bucket, "DELETE", target->key), target, 1};
	return deletion;
}

static Deletion *
delete_many(Bucket *bucket, DeleteTarget *targets, int count)
{
	Deletion *deletion = palloc(sizeof(Deletion));
	StringInfoData body;

	initStringInfo(&body);
	appendStringInfoString(&body,
						   "<?xml version=\"1.0\" encoding=\"UTF-8\"?>"
						   "<Delete xmlns=\"http://s3.amazonaws.com/doc/2006-03-01/\">");
	for (int i = 0; i < count; i++)
	{
		appendStringInfoString(&body, "<Object><Key>");
		xml_append_text(&body, targets[i].key);
		appendStringInfoString(&body, "</Key></Object>");
	}
	appendStringInfoString(&body, "</Delete>");

	*deletion =
		(Deletion){bucket_request(bucket, "POST", NULL), targets, count};
	deletion->request->query = "delete=";
	deletion->request->http.body = body.data;
	deletion->request->root_element = "DeleteResult";
	deletion->request->keys = count;
	return deletion;
}

/* A key that might spoil a request for the others gets one of its own. */
static List *
plan_deletions(Bucket *bucket, const List *removals, int keys_per_request)
{
	DeleteTarget *targets =
		palloc(sizeof(DeleteTarget) * list_length(removals));
	int shared = 0;
	int alone = list_length(removals);
	List *deletions = NIL;

	foreach_ptr(Removal, removal, removals)
	{
		DeleteTarget target = {psprintf("%s%s", bucket->prefix, removal->key),
							   removal};
		const char *problem = bucket_store_key_problem(removal->key);

		if (problem)
			removal_fail(removal, problem);
		else if (keys_per_request > 1 && xml_can_carry(target.key) &&
				 strlen(target.key) <= MAX_KEY_BYTES)
			targets[shared++] = target;
		else
		{
			targets[--alone] = target;
			deletions =
				lappend(deletions, delete_one(bucket, &targets[alone]));
		}
	}

	qsort(targets, shared, sizeof(DeleteTarget), compare_targets);
	for (int i = 0; i < shared; i += keys_per_request)
		deletions =
			lappend(deletions, delete_many(bucket, &targets[i],
										   Min(keys_per_request, shared - i)));
	return deletions;
}

/*
 * Give each target its verdict.  Returns what is wrong with the reply, or
 * NULL.
 */
static const char *
match_verdicts(const Deletion *deletion)
{
	int matched = 0;

	foreach_child(verdict, deletion->request->document)
	{
		DeleteTarget named = {xml_text(verdict, "Key")};
		DeleteTarget *target = NULL;

		if (!xml_is(verdict, "Deleted") && !xml_is(verdict, "Error"))
			continue;
		if (named.key)
			target = bsearch(&named, deletion->targets, deletion->count,
							 sizeof(DeleteTarget), compare_targets);
		if (target == NULL)
			return "it tells of a key that was not in the request";
		if (target->verdict)
			return "it tells of a key twice";
		target->verdict = verdict;
		matched++;
	}
	return matched == 0 ? "it tells of no key" : NULL;
}

/* No object can have a key that is too long for the service. */
static bool
means_missing(const char *code)
{
	return code && (strcmp(code, "NoSuchKey") == 0 ||
					strcmp(code, "KeyTooLongError") == 0);
}

/* Of a delete that succeeded, given what it says of a delete marker */
static Outcome
outcome_of(const char *marker)
{
	return marker && pg_strcasecmp(marker, "true") == 0 ? OUTCOME_HIDDEN :
														  OUTCOME_DELETED;
}

static void
follow_verdict(const BucketRequest *request, const DeleteTarget *target)
{
	const XmlElement *verdict = target->verdict;
	Removal *removal = target->removal;

	if (verdict == NULL)
		removal_fail(removal, "the service's reply did not mention it");
	else if (xml_is(verdict, "Deleted"))
		removal->outcome = outcome_of(xml_text(verdict, "DeleteMarker"));
	else if (means_missing(xml_text(verdict, "Code")))
		removal->outcome = OUTCOME_MISSING;
	else
		removal_fail(removal, psprintf("the service answered %s",
									   bucket_error_text(request, verdict)));
}

/* Returns false if the trouble is the service's, and not these objects'. */
static bool
set_outcomes(Deletion *deletion)
{
	BucketRequest *request = deletion->request;
	const HttpReply *reply = &request->http.reply;
	bool has_verdicts = reply->result == HTTP_SUCCEEDED && request->document;
	const char *problem = has_verdicts ? match_verdicts(deletion) : NULL;

	if (problem)
		http_reject(&request->http, problem);
	if (reply->result != HTTP_SUCCEEDED && reply->result != HTTP_REFUSED)
		return reply->result == HTTP_UNSENT;

	for (int i = 0; i < deletion->count; i++)
	{
		Removal *removal = deletion->targets[i].removal;

		if (has_verdicts)
			follow_verdict(request, &deletion->targets[i]);
		else if (reply->result == HTTP_SUCCEEDED)
			removal->outcome = outcome_of(
				http_header(reply->headers.data, "x-amz-delete-marker"));
		else if (request->key && means_missing(request->code))
			removal->outcome = OUTCOME_MISSING;
		else
			removal_fail(removal, reply->reason);
	}
	return true;
}

void
s3_remove_while(const Store *store, List *removals, void (*meanwhile)(void *),
				void *arg)
{
	const Settings *settings = &store->settings;
	MemoryContext memory =
		AllocSetContextCreate(CurrentMemoryContext, "pg_reclaim S3 deletes",
							  ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(memory);
	Bucket *bucket = bucket_of_store(store);
	List *deletions =
		plan_deletions(bucket, removals,
					   (int) setting_count(settings, "keys_per_request"));
	HttpBatch batch = {palloc(sizeof(HttpRequest *) * list_length(deletions)),
					   0,
					   (int) setting_count(settings, "requests_in_flight"),
					   bucket->timeout_ms,
					   meanwhile,
					   arg};
	const BucketRequest *failed = NULL;

	foreach_ptr(Deletion, deletion, deletions)
		batch.requests[batch.count++] = &deletion->request->http;
	http_send(&batch);
	foreach_ptr(Deletion, deletion, deletions)
		if (!set_outcomes(deletion) && failed == NULL)
			failed = deletion->request;

	MemoryContextSwitchTo(caller);
	foreach_ptr(Removal, removal, removals)
		if (removal->outcome == OUTCOME_SETBACK)
			removal->setback.detail = pstrdup(removal->setback.detail);
	if (failed)
		bucket_check(failed, "delete from");
	MemoryContextDelete(memory);
}

void
s3_remove(const Store *store, List *removals)
{
	s3_remove_while(store, removals, NULL, NULL);
}
