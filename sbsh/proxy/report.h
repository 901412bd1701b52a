/* What the proxy tells the supervisor, with secrets masked and within the command's share. */
#pragma once

#include "base/secret/mask.h"
#include "wire/network.h"
#include "wire/ssh.h"

struct reporter {
	struct channel *channel;
	const struct proxy_limits *limits;
	const struct mask *mask;
	const struct net_rules *rules;
	struct strv said;
	char *last_name; /* Clients ask for a name's IPv4 and IPv6 addresses in a row. */
	uint64_t last_name_us;
	uint64_t request_ids;
	uint64_t refusals;
	uint64_t body_bytes;
	uint64_t head_bytes;
	size_t held_bytes; /* In all captures at this moment. */
};

/* The start of one body. A zeroed struct capture is empty. */
struct capture {
	struct buf kept;
	uint64_t size;
	bool cut;
	bool whole; /* Set by the owner, if the body came to its end. */
	bool gzip;  /* Set by the owner. */
};

void capture_add(struct reporter *reporter, struct capture *capture, const char *data, size_t len);
void capture_free(struct reporter *reporter, struct capture *capture);

/* Whether another request or tunnel can be recorded. If not, it must be refused. */
bool report_has_room(const struct reporter *reporter);

/* Before anything is let out. Each sets the request id that the last report must have. */
void announce_http(struct reporter *reporter, struct http_report report, uint64_t *request_id);
void announce_connect(struct reporter *reporter, struct connect_report *report);

/* The report's bodies and sizes are taken from the captures. */
void report_http(struct reporter *reporter, struct http_report report,
                 const struct capture *request, const struct capture *response);
void report_connect(struct reporter *reporter, struct connect_report report);
/* Call it before the signature is given out. */
void report_sign(struct reporter *reporter, struct sign_report report);
/* Records and explains the refusal of a name, if port is 0, or of a connection. */
void report_unapproved(struct reporter *reporter, const char *host, uint16_t port);
/* A line for the command's standard error. Each is said once, and only the first few. */
PRINTF(2, 3) void report_notice(struct reporter *reporter, const char *format, ...);
void report_done(struct reporter *reporter);
void reporter_free(struct reporter *reporter);
