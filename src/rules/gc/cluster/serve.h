/*
 * serve.h
 *		A coordinator's request, as a node sees it.
 *
 * The coordinator gives up on a node that is silent, so any request may also
 * run late, after newer ones.  None may do harm then.
 */
#ifndef RECLAIM_RULES_GC_CLUSTER_SERVE_H
#define RECLAIM_RULES_GC_CLUSTER_SERVE_H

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

/* The arguments of reclaim.gc_serve() that go on to queries as they are */
#define call_numbers(call) arg_for_query((call)->fcinfo, 4, INT8ARRAYOID)
#define call_texts(call) arg_for_query((call)->fcinfo, 6, TEXTARRAYOID)

/* Reads the arguments, and refuses all but this node's coordinator. */
extern NodeCall *call_begin(FunctionCallInfo fcinfo);
extern int64 call_number(const NodeCall *call, int n);
extern char *call_text(const NodeCall *call, int n);

/* An AnswerFunction on a Call */
extern void call_reply(const Reference *answer, void *call);

/* membership.c */
extern void member_check(const NodeCall *call);
extern void serve_join(NodeCall *call);
extern void serve_release(NodeCall *call);

/* node_fence.c */
extern void serve_fences(NodeCall *call);
extern void serve_settle(NodeCall *call);

/* sync.c */
extern void serve_sync(NodeCall *call);
extern void serve_close(NodeCall *call);
extern void serve_aliases(NodeCall *call);
extern void serve_far_aliases(NodeCall *call);

/* cut.c */
extern void serve_stop(NodeCall *call);
extern void serve_count(NodeCall *call);
extern void serve_totals(NodeCall *call);

/* Until the end of the transaction, or of the subtransaction if it aborts */
extern void set_milliseconds(const char *setting, int64 ms);

#endif
