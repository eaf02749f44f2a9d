/*
 * node.h
 *		A coordinator's nodes, and its requests to them.
 *
 * A request is one call of reclaim.gc_serve(), which serve.c answers.  With it
 * go the membership's token and a header of PROTOCOL_VERSION, the
 * coordinator's epoch, and the last parcels that it has received and
 * committed.
 */
#ifndef RECLAIM_RULES_GC_CLUSTER_NODE_H
#define RECLAIM_RULES_GC_CLUSTER_NODE_H

#include "base/hold.h"
#include "model/dataset.h"
#include "rules/gc/cluster/remote.h"
#include "rules/gc/keyset.h"
#include "rules/gc/reference.h"

#define PROTOCOL_VERSION 1

enum
{
	HEADER_VERSION,
	HEADER_EPOCH,
	HEADER_RECEIVED,
	HEADER_COMMITTED,
	HEADER_LENGTH,
};

typedef struct Request
{
	const char *name;
	const int64 *numbers;
	int nnumbers;
	const List *keys;  /* of Keys */
	const List *texts; /* of strings */
} Request;

#define NUMBERS(...) \
	(const int64[]){__VA_ARGS__}, lengthof(((const int64[]){__VA_ARGS__}))

/* A node, as its coordinator sees it */
typedef struct Peer
{
	Remote remote;
	const char *collection;
	const char *token;
	int64 header[HEADER_LENGTH];
	List *answers; /* to the last request */
} Peer;

/* A node that cannot be used, as without a user mapping, has its error set. */
extern List *nodes_of(const Dataset *collection);

/*
 * These go to the nodes that have not failed yet.  A node's error is not
 * raised: see nodes_check().  With a NULL request, each node is sent the one
 * that node_prepare() gave it.
 */
extern void node_prepare(Peer *node, const Request *request);
extern void nodes_ask(const List *nodes, const Request *request);
extern void nodes_ask_within(const List *nodes, const Request *request,
							 int timeout_ms);
extern void nodes_stream(const List *nodes, const Request *request,
						 ReferenceFunction report, void *arg);
extern void nodes_execute(const List *nodes, const char *sql);

/* Send "fence" or "mark"; node_agreed() then has the reply for the n-th key. */
extern void nodes_step(const List *nodes, const Request *request);
extern bool node_agreed(const Peer *node, int n);

/* Raise the error of the first that has failed. */
extern void nodes_check(const List *nodes);
extern bool nodes_all_answered(const List *nodes);

/* A Hold for each that does not answer now */
extern List *nodes_holds(const Dataset *collection);

#endif
