/* Opening the log and its state directory, which only the log's owner can. */
#pragma once

#include "base/error.h"

#define AUDIT_HEAD_FILE "head"
#define AUDIT_GRANTS_FILE "grants"

/* The system's log for root, else the user's own. NULL if there is no home. The caller frees it. */
char *audit_default_path(void);
/* The directory beside the log that holds the logger's files. The caller frees it. */
char *audit_state_dir(const char *log_path);
/* The name of a logger's own file there. Machines that share a log over NFS each have a logger. */
char *audit_state_name(int state_fd, const char *name);

/* Each creates what is missing, for its owner alone. Returns a descriptor or a negative errno. */
int audit_open_state(const char *log_path, struct error *err);
int audit_open_file(const char *log_path, struct error *err);
/* name is within the state directory. */
int audit_open_beside(const char *log_path, int state_fd, const char *name, struct error *err);
/* For logger/share.h. */
int audit_open_share(const char *log_path, int state_fd, const char *user, struct error *err);

/* The failure that all of the log's functions report, with its remedy. Returns -errnum. */
int audit_cannot_write(const char *log_path, int errnum, struct error *err);
