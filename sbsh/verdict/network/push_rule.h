/* The rules of the `git_push` key. A zeroed struct push_rules allows no push. */
#pragma once

#include "base/buf.h"
#include "base/error.h"
#include "verdict/network/host.h"

#define PUSH_RULES_MAX 1000

struct push_rule {
	char *text;
	struct authority at; /* An empty host is any, and so is port 0. */
	char *repository;    /* A pattern, or NULL for any. */
	char *ref;           /* A pattern that starts with refs/. */
};

struct push_rules {
	struct push_rule *items;
	size_t len;
};

/* Adds `[host[:port][/repository]] BRANCH`, where BRANCH may also be a whole ref. */
int push_rules_add(struct push_rules *rules, const char *text, struct error *err);
void push_rules_free(struct push_rules *rules);

struct push_target {
	const struct authority *to;
	const char *repository; /* Its path, with neither a first slash nor ".git". */
};

bool push_rules_allow_some(const struct push_rules *rules, struct push_target target);
bool push_rules_allow_ref(const struct push_rules *rules, struct push_target target,
                          const char *ref);
/* Whether there is nothing left to check. A NULL repository stands for all of the host's. */
bool push_rules_allow_all(const struct push_rules *rules, struct push_target target);
/* Whether some rule is for this host, or for every host. */
bool push_rules_cover_host(const struct push_rules *rules, const char *host);

/* Appends the first few rules. */
void push_rules_list(const struct push_rules *rules, size_t max, struct buf *out);

/* Whether git takes this for the full name of a ref, which then has one meaning everywhere. */
bool ref_is_valid(const char *ref);
