/* The policy and the account that a command's --config and --user ask about. */
#pragma once

#include "policy/policy.h"

struct subject {
	struct policy *policy;
	struct account account;
	struct profile *profile;
};

/*
 * A NULL config is the system's policy, held to sbshd's checks of ownership, and a NULL user is the
 * caller. A user whom NSS does not know gets their [user] section, and a note on standard error.
 * The subject starts zeroed, and is to be freed whatever the result.
 */
int subject_load(struct subject *subject, const char *config, const char *user, struct error *err);
/* Loads the policy alone. */
int subject_load_policy(struct subject *subject, const char *config, struct error *err);
void subject_free(struct subject *subject);

#define auto_subject __attribute__((cleanup(subject_free)))

struct subject_flags {
	const char *config;
	const char *user;
	const char *since;
	const char *operand;
	bool help;
};

/* Reads the arguments of a command that takes these flags, and no operand or at most one. */
int subject_read_flags(int argc, char **argv, int operands_max, bool takes_since,
                       struct subject_flags *ret_flags, struct error *err);
