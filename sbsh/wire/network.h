/*
 * What is said about the network of one command, if its profile has one:
 *
 *     supervisor               proxy                 container, before init
 *         |------- SETUP ------->|                         |
 *         |                      |--------- ROOTS -------->|   over proxy_fd, a channel
 *         |                      |<-- SOCKETS, SOCKETS... -|   that the container then closes
 *         |<- HTTP, CONNECT -----|
 *         |<- NOTICE ------------|
 *         |<- wire/approval.h -->|
 *         |- shuts its side ---->|
 *         |<- HTTP, ..., DONE ---|   or FAILED at any time
 *
 * An HTTP or CONNECT report comes before anything is let out, marked as under way, and again when
 * all is known. The supervisor records the last that it has heard, so a proxy that dies loses no
 * request.
 *
 * Strings borrow from the message, and "" is a field that does not apply.
 */
#pragma once

#include "verdict/network/netrule.h"
#include "wire/channel.h"

/* The descriptors that the proxy starts with. */
#define PROXY_CHANNEL_FD 3
#define PROXY_CONTAINER_FD 4

#define SYSTEM_ROOTS "/etc/ssl/certs/ca-certificates.crt"
/* In a container, the directory of an NSS database with the proxy's authority. */
#define INSIDE_NSS "/run/sbsh/nssdb"

/* Both bodies of a request travel in one message. */
#define BODY_CAPTURE_MAX (7UL * 1024 * 1024)

enum network_message {
	NETWORK_SETUP = 100, /* struct proxy_settings, rules, a count, and each secret_grant */
	NETWORK_ROOTS,       /* struct trust_report */
	NETWORK_SOCKETS,     /* Descriptors: listening TCP, the DNS stub's UDP, and raw TCP. */
	NETWORK_HTTP,        /* struct http_report */
	NETWORK_CONNECT,     /* struct connect_report */
	NETWORK_NOTICE,      /* A line for the command's standard error. */
	NETWORK_FAILED,      /* Why the proxy gives up. */
	NETWORK_SIGN,        /* struct sign_report, of wire/ssh.h */
	NETWORK_KNOWN_HOSTS, /* Comes before ROOTS, if there are any lines. */
	NETWORK_SSH_AGENT,   /* Comes between those two, if there are SSH keys: the ssh_config. */
	NETWORK_DONE,        /* How many refusals were left out of the log. */
};

struct proxy_limits {
	uint32_t connections;
	uint32_t request_ms; /* For a TLS handshake, or until a request's head is whole. */
	uint32_t connect_ms; /* To resolve a name, connect and shake hands. */
	uint32_t silence_ms; /* Without a byte either way, within a request. */
	uint32_t refusals;   /* Recorded; further ones are counted. */
	uint64_t capture;    /* Bytes recorded of one body. */
	uint64_t log_bodies; /* Bytes recorded of all bodies. */
	uint64_t log_heads;  /* Bytes of records apart from bodies. Past it, nothing is let out. */
};

struct proxy_settings {
	struct proxy_limits limits;
	const char *upstream;       /* host:port of a further proxy. */
	const char *upstream_login; /* user:password for it. */
	const char *roots;          /* Further certificates to trust, in PEM. */
};

struct secret_grant {
	const char *name;
	const char *value;
	const char *placeholder;
	const char *header;
	const char *git_user;
	bool exposed; /* The container has the value, which is only kept out of the log. */
	struct net_rules hosts;
};

/* What a container's programs are to trust, as whole files. */
struct trust_report {
	struct bytes pem;
	struct bytes java;
	struct bytes nss;
};

struct report_stage {
	uint64_t request_id; /* The same in all reports of one request or tunnel. */
	bool under_way;
};

struct http_report {
	struct report_stage stage;
	const char *method;
	const char *url;
	const char *rule;
	const char *reason; /* Why it was refused or did not finish. */
	const char *secrets;
	const char *approval; /* The id of its grant or its refusal. May be NULL. */
	bool allowed;
	uint32_t status; /* 0 if there was no response. */
	struct bytes request_body;
	struct bytes response_body;
	uint64_t request_size;
	uint64_t response_size;
	uint64_t duration_us;
};

struct connect_report {
	struct report_stage stage;
	const char *host;
	const char *rule;
	const char *reason;
	bool allowed;
	bool needs_id;      /* The rules have refused it before there was a request to ask about. */
	const char *notice; /* To be said with that id. May be NULL. */
	uint32_t port;      /* 0 for a name that was only looked up. */
	uint64_t sent;
	uint64_t received;
	uint64_t duration_us;
};

/* The limits that the manual states, for a profile's `capture`. */
struct proxy_limits proxy_limits_for(uint64_t capture);

void proxy_settings_pack(const struct proxy_settings *settings, struct buf *out);
struct proxy_settings proxy_settings_read(struct reader *in);
void secret_grant_pack(const struct secret_grant *grant, struct buf *out);
/* The caller frees the hosts. */
struct secret_grant secret_grant_read(struct reader *in);

int network_text_send(struct channel *channel, enum network_message type, const char *text);
/* NULL if the message is malformed. */
const char *network_text_unpack(const struct message *message);

int trust_report_send(struct channel *channel, const struct trust_report *report);
bool trust_report_unpack(const struct message *message, struct trust_report *ret_report);

int http_report_send(struct channel *channel, const struct http_report *report);
bool http_report_unpack(const struct message *message, struct http_report *ret_report);

int connect_report_send(struct channel *channel, const struct connect_report *report);
bool connect_report_unpack(const struct message *message, struct connect_report *ret_report);
