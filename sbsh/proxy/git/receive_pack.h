/*
 * Reads the commands at the start of a push's body, which say what refs it would change: see
 * gitprotocol-pack(5). What servers might read in different ways is malformed. Start with a zeroed
 * struct, and feed it until it leaves RECEIVE_PACK_READING.
 */
#pragma once

#include <zlib.h>

#include "base/pack.h"

/* Both as they are sent and once they are inflated. */
#define RECEIVE_PACK_BYTES_MAX (64UL * 1024)

enum receive_pack_phase {
	RECEIVE_PACK_READING,
	RECEIVE_PACK_WHOLE,
	RECEIVE_PACK_MALFORMED,
};

struct receive_pack {
	enum receive_pack_phase phase;
	const char *fault; /* Why the request is malformed, or NULL. */
	struct strv refs;  /* Each is a valid name. Git's probe before a large push has none. */
	bool has_options;  /* Of git push -o, which follow the commands. */
	bool wants_report;
	bool wants_side_band;

	bool in_certificate;
	z_stream *gzip;
	size_t fed;
	struct buf text;
	size_t parsed;
};

void receive_pack_feed(struct receive_pack *self, struct bytes piece);
void receive_pack_free(struct receive_pack *self);

/* Appends the response by which a server rejects every ref, with a reason for each. */
void receive_pack_reject(const struct receive_pack *self, const struct strv *reasons,
                         struct buf *out);
