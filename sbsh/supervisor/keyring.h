/* The secrets of one command, as its supervisor holds them. A zeroed struct keyring has none. */
#pragma once

#include "base/secret/mask.h"
#include "policy/network.h"
#include "wire/messages.h"

struct keyring {
	struct key_on_ring {
		const struct secret *secret;
		char *value; /* Locked, so a forked child finds it empty. */
		char *placeholder;
	} keys[SECRETS_MAX];
	size_t len;
	const struct network_profile *network;
	char *ssh_keys[SECRETS_MAX]; /* Locked too. */
	struct buf known_hosts;
	struct mask mask;
	struct mask_stream outputs[STREAM_COUNT];
};

/* Reads every secret of the profile, which must outlast the keyring. */
int keyring_open(struct keyring *keyring, const struct network_profile *network, struct error *err);
void keyring_close(struct keyring *keyring);

/* Adds NAME=placeholder for each, or the value itself under `pass = env`. */
void keyring_add_variables(const struct keyring *keyring, struct strv *env);
/* Appends the secrets and the SSH keys for the proxy. Call buf_wipe() on out when it has been sent.
 */
void keyring_pack(const struct keyring *keyring, struct buf *out);

/* Each takes the secrets out in place. text may be NULL. */
void keyring_mask(const struct keyring *keyring, char *text);
void keyring_mask_list(const struct keyring *keyring, struct strv *list);

/*
 * A runner's report without the secrets; its body may lie in scratch. Output that could be the
 * start of one is held back for the stream's next report, or for keyring_rest(). Either gives
 * type 0 if there is nothing to record.
 */
struct message keyring_mask_report(struct keyring *keyring, const struct message *report,
                                   struct buf *scratch);
struct message keyring_rest(struct keyring *keyring, uint32_t stream, struct buf *scratch);
