/*
 * An account's share of the log. Every byte that its commands and logins log counts against it, and
 * is forgiven at the rate of one share a day. As the share fills, records give way in order of
 * worth: output and bodies, then programs, and at last new commands and logins. An `end` and a
 * `logout` are always written.
 *
 * The count is in a file beside the log, so that it lasts across restarts. Each connection has a
 * struct share, with share_admit() before each record and share_charge() after it. A zeroed struct
 * share admits all.
 */
#pragma once

#include "audit/record.h"
#include "base/error.h"

/* The file holds this as it is. */
struct share_usage {
	uint64_t limit; /* The last that a policy gave, for logins, which read none. */
	uint64_t used;
	uint64_t used_at;    /* In seconds since the epoch. */
	uint64_t refused_at; /* When the log last told that commands are being turned away, */
	uint64_t untold;     /* and how many have been since. */
	uint64_t logins_untold;
};

/* What a command's `end` has to report. */
struct share_omissions {
	bool any;
	uint64_t output_bytes;
	uint64_t execs;
};

struct share {
	char *user; /* NULL until share_begin(). */
	int fd;
	bool has_limit;
	uint64_t limit; /* The policy's; 0 is none. */
	uint64_t size;  /* The limit, or less where the disk has less. */
	struct share_usage usage;
	uint64_t unbilled;
	struct share_omissions omitted;
};

/* Takes over fd, which is from audit_open_share(). */
void share_begin(struct share *share, int fd, const char *user);
void share_set_limit(struct share *share, uint64_t limit);
void share_close(struct share *share);

/*
 * Returns 1 if the record is to be written, perhaps shortened, and 0 if it has only been counted.
 * Fails for a `start` or a `login` that the share has no room for.
 */
int share_admit(struct share *share, json_t *record, struct error *err);
/* Fails if the record tells of traffic, and the share has no room to tell of more. */
int share_charge(struct share *share, const json_t *record, size_t len, struct error *err);
