/* The lines of OpenSSH's known_hosts files that concern a command's hosts. */
#pragma once

#include "base/pack.h"
#include "verdict/network/netrule.h"

#define MARK_AUTHORITY "@cert-authority"

/* A host as those files spell it: HOST, or [HOST]:PORT for a port other than 22. */
NEVER_NULL char *known_hosts_name(const struct net_rule *host);

/*
 * Appends each line of text that applies to host, with label in place of its patterns or hash, and
 * without its comment. Returns whether one of them gives a key that is not revoked.
 */
bool known_hosts_select(const char *text, const struct net_rule *host, const char *label,
                        struct buf *out);

/* The name that selected lines give for a host's key or certificate, or else the key's fingerprint.
 */
NEVER_NULL char *known_hosts_identify(const char *selected, struct bytes key);
