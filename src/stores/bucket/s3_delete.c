/*
 * remove.c
 *		Deleting the objects of an s3 store.
 *
 * An object is done only when the service names it as deleted or missing, so
 * we never ask for the "quiet" reply, in which silence means success.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "compat/foreach.h"
#include "model/removal.h"
#include "model/store.h"
#include "stores/s3/request.h"

typedef struct Target
{
	const char *key; /* with the prefix */
	Removal *removal;
	const XmlElement *verdict; /* its <Deleted> or <Error> */
} Target;

/* One request: a multi-object delete, or a DELETE of one target */
typedef struct Deletion
{
	S3Request request;
	Target *targets; /* in key order */
	int count;
} Deletion;

static int
compare_targets(const void *a, const void *b)
{
	return strcmp(((const Target *) a)->key, ((const Target *) b)->key);
}

static Deletion *
delete_one(Target *target)
{
	Deletion *deletion = palloc(sizeof(Deletion));

	*deletion = (Deletion){{"DELETE", target->key}, target, 1};
	return deletion;
}

static Deletion *
delete_many(Target *targets, int count)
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

	*deletion = (Deletion){{"POST", .query = "delete=", .body = body.data,
							.root_element = "DeleteResult", .keys = count},
						   targets,
						   count};
	return deletion;
}

/* A key that might spoil a request for the others gets one of its own. */
static List *
plan_deletions(const S3Root *root, const List *removals, int keys_per_request)
{
	Target *targets = palloc(sizeof(Target) * list_length(removals));
	int shared = 0;
	int alone = list_length(removals);
	List *deletions = NIL;

	foreach_ptr(Removal, removal, removals)
	{
		Target target = {psprintf("%s%s", root->prefix, removal->key),
						 removal};
		const char *problem = s3_key_problem(removal->key);

		if (problem)
			removal_fail(removal, problem);
		else if (keys_per_request > 1 && xml_can_carry(target.key) &&
				 strlen(target.key) <= MAX_KEY_BYTES)
			targets[shared++] = target;
		else
		{
			targets[--alone] = target;
			deletions = lappend(deletions, delete_one(&targets[alone]));
		}
	}

	qsort(targets, shared, sizeof(Target), compare_targets);
	for (int i = 0; i < shared; i += keys_per_request)
		deletions =
			lappend(deletions, delete_many(&targets[i],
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

	foreach_ptr(XmlElement, verdict,
				deletion->request.reply.document->children)
	{
		Target named = {xml_text(verdict, "Key")};
		Target *target = NULL;

		if (!xml_is(verdict, "Deleted") && !xml_is(verdict, "Error"))
			continue;
		if (named.key)
			target = bsearch(&named, deletion->targets, deletion->count,
							 sizeof(Target), compare_targets);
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

static void
follow_verdict(const S3Request *request, const Target *target)
{
	const XmlElement *verdict = target->verdict;
	Removal *removal = target->removal;

	if (verdict == NULL)
		removal_fail(removal, "the service's reply did not mention it");
	else if (xml_is(verdict, "Deleted"))
	{
		const char *marker = xml_text(verdict, "DeleteMarker");

		removal->outcome = marker && pg_strcasecmp(marker, "true") == 0 ?
							   OUTCOME_HIDDEN :
							   OUTCOME_DELETED;
	}
	else if (means_missing(xml_text(verdict, "Code")))
		removal->outcome = OUTCOME_MISSING;
	else
		removal_fail(removal, psprintf("the service answered %s",
									   s3_error_text(request, verdict)));
}

/* Returns false if the trouble is the service's, and not these objects'. */
static bool
set_outcomes(Deletion *deletion)
{
	S3Request *request = &deletion->request;
	const S3Reply *reply = &request->reply;
	const char *problem = reply->document ? match_verdicts(deletion) : NULL;

	if (problem)
		s3_reply_reject(request, problem);
	if (reply->result != S3_SUCCEEDED && reply->result != S3_REFUSED)
		return reply->result == S3_UNSENT;

	for (int i = 0; i < deletion->count; i++)
	{
		Removal *removal = deletion->targets[i].removal;

		if (reply->document)
			follow_verdict(request, &deletion->targets[i]);
		else if (reply->result == S3_SUCCEEDED)
			removal->outcome =
				reply->is_delete_marker ? OUTCOME_HIDDEN : OUTCOME_DELETED;
		else if (request->key && means_missing(reply->code))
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
	const S3Root *root = s3_root(store);
	List *deletions =
		plan_deletions(root, removals,
					   (int) setting_count(settings, "keys_per_request"));
	List *requests = NIL;
	const S3Request *failed = NULL;

	foreach_ptr(Deletion, deletion, deletions)
		requests = lappend(requests, &deletion->request);
	s3_send_all(root, requests,
				(int) setting_count(settings, "requests_in_flight"), meanwhile,
				arg);
	foreach_ptr(Deletion, deletion, deletions)
		if (!set_outcomes(deletion) && failed == NULL)
			failed = &deletion->request;

	MemoryContextSwitchTo(caller);
	foreach_ptr(Removal, removal, removals)
		if (removal->outcome == OUTCOME_SETBACK)
			removal->setback.detail = pstrdup(removal->setback.detail);
	if (failed)
		s3_check(root, failed, "delete from");
	MemoryContextDelete(memory);
}

void
s3_remove(const Store *store, List *removals)
{
	s3_remove_while(store, removals, NULL, NULL);
}
