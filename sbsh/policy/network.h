/* The part of a profile that says what a command may reach, and with which secrets. */
#pragma once

#include "verdict/approval.h"
#include "verdict/network/netrule.h"

#define SECRETS_MAX 32
/* GitHub asks for this name with an app's token. With other tokens, most servers take any. */
#define GIT_USER_DEFAULT "x-access-token"

struct secret {
	char *name;
	char *file; /* Absolute. Exactly one of file and from_env is set. */
	char *from_env;
	char *env;
	char *header;   /* A further credential header, or NULL. */
	char *git_user; /* The user name sent with the secret to a git server, or NULL. */
	struct net_rules hosts;
	bool exposed;  /* pass = env */
	bool optional; /* A built-in secret, which is skipped if its variable is not set. */
	bool is_ssh_key;
};

struct idle_rules {
	struct buf texts; /* A NUL ends each. */
	size_t count;
};

struct network_profile {
	struct net_rules rules;
	struct strv waiting_methods;   /* While `GET,POST host` is being applied: GET. */
	struct idle_rules idle_denies; /* These two have the rules that no allow overlaps. */
	struct idle_rules idle_asks;
	char *upstream_proxy; /* As it was written, or NULL. */
	struct strv ca_files;
	struct secret secrets[SECRETS_MAX];
	size_t secret_count;
	struct secret ssh_keys[SECRETS_MAX]; /* pass = ssh-agent. These have no env. */
	size_t ssh_key_count;
	struct strv known_hosts_files; /* Empty without a tunnel or an SSH key's hosts. */
	struct strv secret_files;      /* Of the whole policy, whoever is granted them. */
	bool root_only;                /* The policy is sbshd's: its files must be root's. */
};

void secret_free(struct secret *secret);
void network_profile_free(struct network_profile *network);

static inline bool network_needs_proxy(const struct network_profile *network)
{
	return net_rules_allow_any(&network->rules) || network->ssh_key_count > 0;
}

/* Makes granted hosts reachable, as far as the limits on rules and sockets allow. */
void network_add_granted(struct network_profile *network, const struct strv *hosts);
/*
 * The proxy lacks the denies and asks for hosts that no rule opens, yet a request can name any
 * host. Changes the request's ground and rule if one of those stops it.
 */
void network_apply_idle_rules(const struct network_profile *network,
                              struct approval_request *request);
/* The text of the deny of a whole host and port, or NULL. The caller frees it. */
char *network_host_denial(const struct network_profile *network, const char *host, uint16_t port);

/* Reads http://[user:password@]host[:port]. Appends host:port, and the decoded user:password. */
int upstream_proxy_parse(const char *url, struct buf *address, struct buf *login,
                         struct error *err);

/* Appends the text of every `ca_file`. */
int network_read_roots(const struct network_profile *network, struct buf *out, struct error *err);

/* Reads a secret's value into memory for locked_free(). A missing optional secret gives NULL. */
int secret_read(const struct network_profile *network, const struct secret *secret,
                char **ret_value, struct error *err);

/* Appends what the agent needs to know, for `sbsh help`. */
void network_describe(const struct network_profile *network, struct buf *out);
/* Adds a line for each thing that cannot work or gives more than it seems to. */
void network_review(const struct network_profile *network, struct strv *warnings);
