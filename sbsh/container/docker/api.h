/*
 * A client of the Docker Engine's API, on its Unix socket. Each request has a connection of its
 * own, so nothing stays open between calls. Every error names the remedy.
 */
#pragma once

#include <jansson.h>
#include <llhttp.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/buf.h"
#include "base/error.h"
#include "wire/docker.h"

struct docker_request {
	const char *socket; /* From docker_socket(). */
	const char *method;
	const char *path;     /* Without the API's version, as in "/images/NAME/get". */
	const json_t *body;   /* May be NULL. */
	uint64_t patience_ms; /* 0 is DOCKER_PATIENCE_MS. */
};

/* Not to be moved while it is open. */
struct docker_reply {
	int fd;
	llhttp_t parser;
	struct buf header_name; /* Of the header that is being read. */
	struct buf api_version;
	struct buf body; /* What has not been handed out yet. */
	bool has_head;
	bool has_ended;
};

/* Has this function take the place of docker_connect(), in a process that may not connect. */
void docker_connect_by(int (*function)(const char *path));

/* Fails unless an engine of version 25 or later answers. */
int docker_ping(const char *socket, struct error *err);

/*
 * Sends a request and reads the reply's head. A status other than success fails with the engine's
 * words: -ENOENT for 404, -EBUSY for 409, and else -EREMOTEIO. Call docker_close() whatever the
 * result.
 */
int docker_open(const struct docker_request *request, struct docker_reply *ret_reply,
                struct error *err);
/* Up to len bytes of the body, or 0 at its end. A body that is cut short is an error. */
ssize_t docker_read(struct docker_reply *reply, void *data, size_t len, struct error *err);
void docker_close(struct docker_reply *reply);

#define auto_docker_reply __attribute__((cleanup(docker_close)))

/* A whole exchange. ret_json may be NULL; otherwise the caller releases what it gets. */
int docker_call(const struct docker_request *request, json_t **ret_json, struct error *err);

/* Pings the engine and describes one of its images; -ENOENT if it has none of that name. */
int docker_inspect_image(const char *socket, const char *name, json_t **ret_image,
                         struct error *err);
