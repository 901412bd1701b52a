/* The key or certificate of an SSH login, and the lines of sshd's files that admit it. */
#pragma once

#include "base/pack.h"

struct login_key {
	struct buf blob;
	/* The rest borrows from blob, and is set only for a certificate. */
	bool is_certificate;
	struct bytes id;
	const char *plain_type; /* With public_part, the key that is certified. */
	struct bytes public_part;
	struct bytes authority;
	struct bytes principals;
	struct bytes command; /* data is NULL if the certificate has no force-command. */
};

/* Reads "TYPE BASE64", as sshd writes it to $SSH_USER_AUTH. Free the key whatever the result. */
bool login_key_parse(const char *text, struct login_key *key);
void login_key_free(struct login_key *key);

/* A certificate's id if it has one, or else the key's fingerprint. The caller frees it. */
NEVER_NULL char *login_key_name(const struct login_key *key);
/* That name for the first key that has admitted this SSH login, or "". The caller frees it. */
NEVER_NULL char *login_key_find_name(void);

#define auto_login_key __attribute__((cleanup(login_key_free)))

/*
 * Whether a line of authorized_keys, TrustedUserCAKeys or AuthorizedPrincipalsFile may be the one
 * that admitted the key. Conditions such as from= are taken to hold. If so, *ret_command is the
 * line's command=, which the caller frees, or NULL.
 */
bool login_key_is_authorized(const struct login_key *key, const char *line, char **ret_command);
bool login_key_has_authority(const struct login_key *key, const char *line, char **ret_command);
bool login_key_has_principal(const struct login_key *key, const char *line, char **ret_command);

/* Whether sshd passes over this line for some logins with its key. */
bool login_key_line_has_conditions(const char *line);
