/* Secrets with `pass = ssh-agent`: keys that stay outside, behind the container's SSH_AUTH_SOCK. */
#pragma once

#include "policy/network.h"

#define PORT_SSH 22

/* As secret_read(), for a private key without a passphrase. */
int ssh_key_read(const struct network_profile *network, const struct secret *key, char **ret_text,
                 struct error *err);
/* Appends the text of those known_hosts files that exist, if any key has hosts. */
int ssh_keys_read_known_hosts(const struct network_profile *network, struct buf *out,
                              struct error *err);

/* As network_describe() and network_review(). */
void ssh_keys_describe(const struct network_profile *network, struct buf *out);
void ssh_keys_review(const struct network_profile *network, struct strv *warnings);
