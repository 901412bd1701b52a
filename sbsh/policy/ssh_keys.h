/* Secrets with `pass = ssh-agent`: keys that stay outside, behind the container's SSH_AUTH_SOCK. */
#pragma once

#include "policy/network.h"

#define PORT_SSH 22

/* As secret_read(), for a private key without a passphrase. */
int ssh_key_read(const struct network_profile *network, const struct secret *key, char **ret_text,
                 struct error *err);
/* Fills known_hosts_files, once the rules and the keys are known. */
void ssh_keys_name_known_hosts(struct network_profile *network, const char *home);
/* Appends the text of those that exist. */
int ssh_keys_read_known_hosts(const struct network_profile *network, struct buf *out,
                              struct error *err);

/* As network_describe() and network_review(). */
void ssh_keys_describe(const struct network_profile *network, struct buf *out);
void ssh_keys_review(const struct network_profile *network, struct strv *warnings);
