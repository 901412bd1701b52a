/*
 * What the proxy knows of gRPC. A body is a row of messages, each after a byte of flags and four of
 * length. gRPC-Web and Connect have the same form. Nothing here touches the system.
 */
#pragma once

#include "base/secret/mask.h"
#include "proxy/http/http.h"

#define GRPC_PREFIX_BYTES 5
/*
 * Limits on a compressed message: as received, when unpacked, and as received on all streams
 * together.
 */
#define GRPC_PACKED_BYTES_MAX (16UL * 1024 * 1024)

/* Whether the message is plain gRPC, which reports failures in trailers. */
bool grpc_is_call(const struct http_message *message);
bool grpc_has_messages(const struct http_message *message);
/* Adds the fields that tell a gRPC client what an HTTP status and a line of text would. */
void grpc_add_failure(struct buf *fields, unsigned status, const char *line);

/* A body that is searched for secrets. The owner sets the first two, and zeroes the rest. */
struct grpc_body {
	size_t *packed_bytes; /* Of all streams. */
	bool sized;           /* A Content-Length was sent, so no message can be recompressed. */
	unsigned char prefix[GRPC_PREFIX_BYTES];
	size_t prefix_len;
	size_t left; /* Bytes left of the current message. */
	struct buf packed;
	size_t reserved; /* Its share of packed_bytes. */
};

/*
 * Appends in to out, but a compressed message only once it is whole, and with the secrets taken
 * out. Returns why the body cannot be searched, or NULL.
 */
const char *grpc_relay(struct grpc_body *body, const struct mask *mask, struct bytes in,
                       struct buf *out);
bool grpc_is_between_messages(const struct grpc_body *body);
void grpc_body_free(struct grpc_body *body);
