/* Reads the records that the flags pick, for every command that reads a log. */
#pragma once

#include "audit/read/entry.h"
#include "ctl/log/flags.h"

#define STATUS_NOT_FOUND 1

struct selection {
	const struct log_flags *flags;
	void *context;
	/* Gets each picked record. False if the entry turns out to be no record. */
	bool (*take)(void *context, const struct entry *entry);
	/* For --follow, at the end of the log. False stops the reading. */
	bool (*caught_up)(void *context);

	/* Set by selection_read(). */
	uint64_t damaged; /* Lines that are no records. */
	uint64_t lost;    /* Records of which syslog's copy lacks a part. */
};

/*
 * Applies all filters but --refused and --called. Says on standard error what it has passed over.
 * Returns 0, a negative errno, or STATUS_NOT_FOUND after saying which id or account is unknown.
 */
int selection_read(struct selection *selection, const struct strv *paths, struct error *err);

/* Says so if this host has no such account. */
bool selection_is_unknown_account(const char *user);
