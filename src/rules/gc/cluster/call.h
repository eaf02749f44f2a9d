/*
 * call.h
 *		A coordinator's request, as a node sees it.
 *
 * The coordinator gives up on a node that is silent, so any request may also
 * run late, after newer ones.  None may do harm then.
 */
#ifndef RECLAIM_RULES_GC_CLUSTER_CALL_H
#define RECLAIM_RULES_GC_CLUSTER_CALL_H

#include "base/args.h"
#include "rules/gc/cluster/node.h"

typedef struct NodeCall
{
	const Dataset *collection;
	const char *token;
	int64 header[HEADER_LENGTH];
	const char *name;
	ArrayArg numbers;
	KeySet *keys;
	ArrayArg texts;
	FunctionCallInfo fcinfo;
	Output *output; /* not in a procedure */
	MemoryContext reply_memory;
} NodeCall;

#define refuse(...) \
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE), \
			errmsg(__VA_ARGS__))

/* The arguments of reclaim.gc_serve() that go on to queries as they are */
#define call_numbers(call) arg_for_query((call)->fcinfo, 4, INT8ARRAYOID)
#define call_texts(call) arg_for_query((call)->fcinfo, 6, TEXTARRAYOID)

/* Reads the arguments, and refuses all but this node's coordinator. */
extern NodeCall *call_begin(FunctionCallInfo fcinfo);
extern int64 call_number(const NodeCall *call, int n);
extern char *call_text(const NodeCall *call, int n);
extern void refuse_malformed(const NodeCall *call);

/* Send one reply.  This is a ReferenceFunction on a NodeCall. */
extern void call_reply(const Reference *answer, void *call);

/* Set a timeout until the end of the transaction. */
extern void set_milliseconds(const char *setting, int64 ms);

#endif
