/*
 * Reads the records of logs and of syslog's copies, in bounded memory. After scan_new(), give it
 * files or lines, then call scan_finish(), which also frees it.
 */
#pragma once

#include "audit/read/entry.h"
#include "base/error.h"

struct scan_sink {
	void *context;
	/* Gets each ENTRY_RECORD and ENTRY_DAMAGED, which lasts for the call. */
	void (*take)(void *context, const struct entry *entry);
	/* If set, the last file is followed, and this is called at its end. False stops that. */
	bool (*caught_up)(void *context);
};

NEVER_NULL struct scan *scan_new(const struct scan_sink *sink);
/* The paths must last until scan_finish(). The last may be missing if it was just rotated. */
int scan_files(struct scan *scan, const struct strv *paths, struct error *err);
void scan_line(struct scan *scan, const char *path, uint64_t number, struct bytes line);
/* Returns how many records were left out for want of a part. */
uint64_t scan_finish(struct scan *scan);

/* Whether the file's first line has syslog's header. Never so for what cannot be read twice. */
bool scan_is_syslog(const char *path);
