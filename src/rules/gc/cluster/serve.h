/*
 * serve.h
 *		A coordinator's request, as a node sees it.
 *
 * The coordinator gives up on a node that is silent, so any request may also
 * run late, after newer ones.  None may do harm then.
 */
#ifndef RECLAIM_GC_SERVE_H
#define RECLAIM_GC_SERVE_H

#include "core/args.h"
#include "gc/node.h"

typedef struct Call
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
} Call;

/* The arguments of reclaim.gc_serve() that go on to queries as they are */
#define call_numbers(call) arg_for_query((call)->fcinfo, 4, INT8ARRAYOID)
#define call_texts(call) arg_for_query((call)->fcinfo, 6, TEXTARRAYOID)

/* Reads the arguments, and refuses all but this node's coordinator. */
extern Call *call_begin(FunctionCallInfo fcinfo);
extern int64 call_number(const Call *call, int n);
extern char *call_text(const Call *call, int n);

/* An AnswerFunction on a Call */
extern void call_reply(const Answer *answer, void *call);

/* membership.c */
extern void member_check(const Call *call);
extern void serve_join(Call *call);
extern void serve_release(Call *call);

/* node_fence.c */
extern void serve_fences(Call *call);
extern void serve_settle(Call *call);

/* sync.c */
extern void serve_sync(Call *call);
extern void serve_close(Call *call);
extern void serve_aliases(Call *call);
extern void serve_far_aliases(Call *call);

/* cut.c */
extern void serve_stop(Call *call);
extern void serve_count(Call *call);
extern void serve_totals(Call *call);

/* Until the end of the transaction, or of the subtransaction if it aborts */
extern void set_milliseconds(const char *setting, int64 ms);

#endif
