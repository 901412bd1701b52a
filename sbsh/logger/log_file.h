/*
 * The log as the logger holds it: descriptors that its owner has opened. A record is appended by
 * log_file_lock(), log_file_format(), log_file_write() and log_file_unlock().
 */
#pragma once

#include "audit/chain.h"
#include "audit/record.h"
#include "base/error.h"

struct log_file {
	const char *path; /* For messages. */
	int fd;
	int head_fd;
	char *name; /* What the kernel called fd when the logger got it. */
	char chain[CHAIN_ID_SIZE];
	/* Both are current while the log is locked. */
	struct chain_head head;
	bool ends_torn;
};

/* Takes over both descriptors. Borrows path. */
int log_file_init(struct log_file *log, const char *path, int fd, int head_fd);
void log_file_close(struct log_file *log);
/* Takes over fd, which had the log's name a moment ago, and writes there if it still has. */
void log_file_adopt(struct log_file *log, int fd);
bool log_file_was_rotated(const struct log_file *log);

/* Finds the chain's newest link. The lock is the one under which `sbshctl verify` reads the head.
 */
int log_file_lock(struct log_file *log);
/* Makes the record the chain's next, and appends its text to line. */
void log_file_format(const struct log_file *log, json_t *record, struct buf *line);
/* Writes all of the line or none. */
int log_file_write(struct log_file *log, struct buf *line);
void log_file_unlock(struct log_file *log);
