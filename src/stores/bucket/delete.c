/*
 * delete.c
 *		Sending deletes to a bucket's service, many to a request.
 */
#include "postgres.h"

#include "common/http/url.h"
#include "compat/foreach.h"
#include "model/store.h"
#include "stores/bucket/delete.h"

int
delete_target_compare(const void *a, const void *b)
{
	const DeleteTarget *first = *(DeleteTarget *const *) a;
	const DeleteTarget *second = *(DeleteTarget *const *) b;
	int order = strcmp(first->key, second->key);

	if (order == 0 && first->version && second->version)
		order = strcmp(first->version, second->version);
	return order;
}

BucketRequest *
delete_request(const BucketKind *kind, Bucket *bucket,
			   const DeleteTarget *target)
{
	BucketRequest *request = bucket_request(bucket, "DELETE", target->key);

	if (target->version)
		request->query = psprintf("%s=%s", kind->version_parameter,
								  url_encode(target->version, false));
	return request;
}

/* An attempt that was repeated may have been carried out. */
static void
refuse_target(const BucketRequest *request, DeleteTarget *target)
{
	target->outcome = OUTCOME_SETBACK;
	target->reason = request->http.reply.reason;
	target->is_refused = request->http.attempts == 1 &&
						 request->http.reply.result == HTTP_REFUSED;
}

void
delete_read_reply(const BucketKind *kind, const BucketRequest *request,
				  DeleteTarget *target)
{
	const HttpReply *reply = &request->http.reply;

	if (reply->result == HTTP_SUCCEEDED)
		target->outcome = kind->keeps_bytes(reply->headers.data, target) ?
							  OUTCOME_HIDDEN :
							  OUTCOME_DELETED;
	else if (reply->result == HTTP_REFUSED && request->code &&
			 kind->means_missing(request->code))
		target->outcome = OUTCOME_MISSING;
	else
		refuse_target(request, target);
}

static BucketRequest *
request_for_group(const BucketKind *kind, Bucket *bucket,
				  DeleteTarget **targets, int count)
{
	BucketRequest *request = bucket_request(bucket, "POST", NULL);
	DeleteGroup *group = palloc(sizeof(DeleteGroup));

	*group = (DeleteGroup){targets, count};
	request->arg = group;
	request->keys = count;
	kind->ask_to_delete(request);
	return request;
}

/* A key that might spoil a request for the others gets one of its own. */
static List *
plan_requests(const Store *store, Bucket *bucket, const List *targets)
{
	const BucketKind *kind = bucket_kind_of(store);
	int per_request =
		(int) setting_count(&store->settings, "keys_per_request");
	DeleteTarget **shared =
		palloc(sizeof(DeleteTarget *) * list_length(targets));
	int count = 0;
	List *requests = NIL;

	foreach_ptr(DeleteTarget, target, targets)
	{
		BucketRequest *request;

		if (per_request > 1 && xml_can_carry(target->key) &&
			strlen(target->key) <= MAX_KEY_BYTES)
		{
			shared[count++] = target;
			continue;
		}
		request = delete_request(kind, bucket, target);
		request->arg = target;
		requests = lappend(requests, request);
	}

	qsort(shared, count, sizeof(DeleteTarget *), delete_target_compare);
	for (int i = 0; i < count; i += per_request)
		requests =
			lappend(requests, request_for_group(kind, bucket, &shared[i],
												Min(per_request, count - i)));
	return requests;
}

/*
 * A group's reply was read as it came, unless the request was refused as a
 * whole.  Returns false if the trouble is the service's, and not the targets'.
 */
static bool
set_outcomes(const BucketKind *kind, const BucketRequest *request)
{
	HttpResult result = request->http.reply.result;

	if (result != HTTP_SUCCEEDED && result != HTTP_REFUSED)
		return result == HTTP_UNSENT;
	if (request->key)
		delete_read_reply(kind, request, request->arg);
	else if (result == HTTP_REFUSED)
	{
		const DeleteGroup *group = request->arg;

		for (int i = 0; i < group->count; i++)
			if (group->targets[i]->outcome == OUTCOME_UNTRIED)
				refuse_target(request, group->targets[i]);
	}
	return true;
}

const BucketRequest *
bucket_delete(const Store *store, Bucket *bucket, const List *targets,
			  void (*meanwhile)(void *), void *arg)
{
	List *requests = plan_requests(store, bucket, targets);
	HttpBatch batch = bucket_batch(bucket, list_length(requests),
								   (int) setting_count(&store->settings,
													   "requests_in_flight"));
	const BucketRequest *failed = NULL;

	batch.meanwhile = meanwhile;
	batch.arg = arg;
	foreach_ptr(BucketRequest, request, requests)
		batch.requests[batch.count++] = &request->http;
	http_send(&batch);
	foreach_ptr(BucketRequest, request, requests)
		if (!set_outcomes(bucket_kind_of(store), request) && failed == NULL)
			failed = request;
	return failed;
}
