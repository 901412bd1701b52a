/* What sshd's settings say of this account's login, as far as the account itself can tell. */
#pragma once

#include "base/error.h"
#include "base/strv.h"

/* The ForceCommand of install/sshd-drop-in, which sshd_config_read() passes over. */
#define SSHD_OWN_COMMAND "sbsh --from-sshd"

enum sshd_key {
	SSHD_FORCE_COMMAND,
	SSHD_KEYS_FILE,
	SSHD_KEYS_COMMAND,
	SSHD_TRUSTED_CA_KEYS,
	SSHD_PRINCIPALS_FILE,
	SSHD_PRINCIPALS_COMMAND,
	SSHD_KEY_COUNT,
};

/*
 * For each key, every value that may be in force, as written, with "none" for an unset one. There
 * are several where a Match block depends on something other than the user and local groups.
 */
struct sshd_config {
	struct strv values[SSHD_KEY_COUNT];
};

int sshd_config_read(const char *path, const char *user, struct sshd_config *config,
                     struct error *err);
void sshd_config_free(struct sshd_config *config);

#define auto_sshd_config __attribute__((cleanup(sshd_config_free)))

/* Appends the words of a value, without their quotes and without a comment. */
void sshd_config_split(const char *value, struct strv *words);
