/*
 * The protocol's revisions. Up to 2025-11-25 a client agrees on one by `initialize`. From
 * 2026-07-28 each request names its own in `_meta`, and results have further members.
 */
#pragma once

#include "mcp/rpc.h"

/* Whether the request names a revision that has no handshake, or tries to. */
bool revision_is_stateless(const struct rpc_request *request);
/* Whether a stateless request's `_meta` can be served. If not, appends the error. */
bool revision_admits(const struct rpc_request *request, struct buf *answer);

/* Each appends a result in the form of the request's revision, and takes over result. */
void revision_result(struct buf *answer, const struct rpc_request *request, json_t *result);
void revision_cacheable_result(struct buf *answer, const struct rpc_request *request,
                               json_t *result);

/* The results of `initialize` and `server/discover`. */
json_t *revision_handshake(const struct rpc_request *request);
json_t *revision_discovery(void);
