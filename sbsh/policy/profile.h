/* What the policy comes to for one account. */
#pragma once

#include <stdint.h>

#include "base/limits.h"
#include "base/strv.h"
#include "policy/backend.h"
#include "policy/network.h"
#include "verdict/ruleset.h"

extern const char *const mode_names[]; /* By enum gate_mode. */

struct profile {
	char *workspace; /* Absolute, with %u and %h expanded. */
	char *home;      /* The account's, like uid. */
	uid_t uid;
	struct ruleset *rules;
	const struct ruleset_options *options; /* Those of the rules. */
	struct buf rules_description;          /* Empty, or what ruleset_describe() gives. */
	struct strv hide; /* Globs without "." or "..": relative, or starting with ~/ or //. */
	struct strv show; /* Likewise. */
	struct strv edit_denies;    /* What stays out of patches; see claude_edit_pattern(). */
	struct strv outside_denies; /* See claude_apply_outside_denies(). */
	struct strv mounts;         /* Absolute. */
	struct strv env;            /* NAME, PREFIX* or NAME=value. */
	struct strv toolchains;     /* Absolute globs. Matches go to mounts or programs. */
	struct strv toolchain_dirs; /* Those of mounts that only toolchains has put there. */
	struct strv programs;       /* Shown like mounts, but never writable, so executable. */
	/* Of toolchains, in pairs: the usual name relative to the home, and the host's path. */
	struct strv home_items;
	struct network_profile network;
	enum backend backend;
	char *image;
	/* Of an imported image, once store_open_image() has found it. */
	char *image_root;
	int image_lock_fd;
	struct strv image_env;
	/* Of the image `host`, once etc_cache_open() has found its /etc. */
	char *etc_root;
	int etc_lock_fd;
	struct limits limits;
	uint64_t tmp_size;   /* Bytes, never 0. */
	uint64_t timeout_ms; /* 0 is none. */
	uint64_t ask_timeout_ms;
	char *approvers; /* A group, or NULL. */
	char *notify;    /* A path of less than NOTIFY_PATH_SIZE bytes, or NULL. */
	uint64_t max_commands;
	uint64_t keep_for_ms; /* 0 is for ever. */
	uint64_t max_sessions;
	bool saves_work;
	uint64_t max_jobs;
	struct strv published; /* Ports. */
	uint64_t parked;
	uint64_t park_for_ms;
	uint64_t capture;   /* Bytes. */
	uint64_t log_share; /* Bytes a day; 0 is no limit. */
	bool apparmor_required;
	uint64_t policy_read_ms; /* Since the epoch. */
	char digest[65];         /* SHA-256, in hex, of the policy's text and flags. */
};

void profile_free(struct profile *profile);

static inline void profile_free_pointer(struct profile **profile)
{
	profile_free(*profile);
}

#define auto_profile __attribute__((cleanup(profile_free_pointer)))

/* Appends the value of every key but the rules, as lines of a policy file. */
void profile_print(const struct profile *profile, struct buf *out);

/* The size limit for /tmp and the workspace's changes: at most half of the command's memory. */
uint64_t profile_writable_size(const struct profile *profile);

/* The text of `sbsh help`. The caller frees it. */
char *profile_help(const struct profile *profile, const char *user);

/* Builds a command's environment up from empty, given the caller's NAME=value list. */
void profile_environment(const struct profile *profile, const char *user, const char *cwd,
                         const struct strv *offered, struct strv *ret_env);

/* Adds NAME=value to such an environment, in place of any other value. */
void environment_put(struct strv *env, const char *entry);

/* Whether a variable steers bash or the loader, so that no wildcard of `env` lets it in. */
bool profile_guards_variable(const char *name);
