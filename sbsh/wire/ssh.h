/* The part of wire/network.h that is about secrets which are SSH keys. */
#pragma once

#include "verdict/network/netrule.h"
#include "wire/channel.h"

struct ssh_key_grant {
	const char *name;
	const char *text;
	struct net_rules hosts; /* Where it may log in. With none, it only signs for git. */
};

/* Strings borrow from the message, and "" is a field that does not apply. */
struct sign_report {
	const char *purpose; /* "login", "git", or "other" for what is never signed. */
	const char *secret;
	const char
		*destination; /* Of a login: USER@HOST, with a fingerprint for an unknown host. */
	const char *digest;   /* Of what git had signed. */
	const char *reason;   /* Why it was refused. */
};

void ssh_key_grant_pack(const struct ssh_key_grant *grant, struct buf *out);
/* The caller frees the hosts. */
struct ssh_key_grant ssh_key_grant_read(struct reader *in);

int sign_report_send(struct channel *channel, const struct sign_report *report);
bool sign_report_unpack(const struct message *message, struct sign_report *ret_report);
