/*
 * The audit log: a file of hash-chained records, each also sent to syslog. Any number of processes
 * may write, each through a log that it opened itself. Rotation needs no signal.
 */
#pragma once

#include "audit/chain.h"
#include "audit/files.h"
#include "audit/record.h"
#include "audit/share.h"
#include "audit/syslog.h"
#include "base/error.h"

struct audit_log {
	char *path;
	int fd;
	int head_fd;
	struct syslog_sink syslog;
	char chain[CHAIN_ID_SIZE];
	struct share share;
	/* From audit_reopen_by(). */
	int (*reopen)(void *context, struct error *err);
	void *context;
	char *real_path;
};

/* Where in which file a record was to begin. */
struct audit_position {
	uint64_t inode;
	uint64_t offset;
};

/* The system's log for root, else the user's own. NULL if there is no home. The caller frees it. */
char *audit_default_path(void);

/* Creates what is missing, for its owner alone. */
int audit_open(const char *path, struct audit_log **ret_log, struct error *err);
/* The same with files that another has opened. It takes them over. */
NEVER_NULL struct audit_log *audit_adopt(const char *path, int fd, int head_fd);
/*
 * For a writer that is about to lose the right to look the log up. After a rotation, reopen() is
 * to do what audit_open_file() does.
 */
void audit_reopen_by(struct audit_log *log, int (*reopen)(void *context, struct error *err),
                     void *context);
/* Does ahead of time what would slow the first record. */
void audit_warm_up(struct audit_log *log);
void audit_close(struct audit_log *log);

/* Gives the record its place in the chain and writes all of it or none, as its share allows. */
int audit_append(struct audit_log *log, json_t *record, struct error *err);

/*
 * The same, but first stores a struct audit_position at state_file_offset in state_file_fd. With
 * it, audit_holds() tells whether a writer that was killed got as far as writing.
 */
int audit_append_noted(struct audit_log *log, json_t *record, int state_file_fd,
                       off_t state_file_offset, struct error *err);
/* A record in a file that has since been rotated is taken to be there. */
bool audit_holds(struct audit_log *log, struct audit_position position, const char *id,
                 const char *event);
