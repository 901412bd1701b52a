/* JSON-RPC 2.0 messages, one on each line. Nothing here touches the system. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "base/buf.h"

enum rpc_code {
	RPC_PARSE_ERROR = -32700,
	RPC_INVALID_REQUEST = -32600,
	RPC_NO_SUCH_METHOD = -32601,
	RPC_INVALID_PARAMS = -32602,
	RPC_INTERNAL_ERROR = -32603,
	RPC_UNSUPPORTED_VERSION = -32022,
};

/* The members borrow from whole, which the caller releases. */
struct rpc_request {
	json_t *whole;
	json_t *id; /* NULL for a notification. */
	const char *method;
	json_t *params; /* An object, or NULL. */
};

/* True for a request or a notification. For anything else it appends the answer that is owed. */
bool rpc_parse(const char *line, size_t len, struct rpc_request *ret_request, struct buf *answer);

/* Each appends one line. It takes over result and data. */
void rpc_result(struct buf *out, json_t *id, json_t *result);
PRINTF(4, 5)
void rpc_error(struct buf *out, json_t *id, enum rpc_code code, const char *format, ...);
void rpc_error_with_data(struct buf *out, json_t *id, enum rpc_code code, const char *message,
                         json_t *data);

/* A string's text, or NULL if value is no string or holds a NUL. */
const char *rpc_text(const json_t *value);
/* A string of these bytes, with U+FFFD for each that is not UTF-8. */
json_t *rpc_string(const char *data, size_t len);
