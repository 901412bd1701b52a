/* The secrets of one command. A zeroed struct vault has none. */
#pragma once

#include "base/secret/mask.h"
#include "proxy/http/http.h"
#include "wire/network.h"

struct vault {
	struct vault_secret *secrets;
	size_t len;
	struct mask from_agent; /* What the container must not see. */
	struct mask from_log;   /* The same, and the secrets given with `pass = env`. */
};

/* Copies the strings and takes over the hosts. A negative errno if memory cannot be locked. */
int vault_add(struct vault *vault, struct secret_grant *grant);
/* Keeps the user:password of a further proxy from the agent and the log. */
int vault_withhold_login(struct vault *vault, const char *login);
void vault_free(struct vault *vault);

/* Whether a host may be sent a secret that the container must not see. */
bool vault_serves(const struct vault *vault, const struct authority *host);

/*
 * Appends the value of a request's header. If that is a credential header, each placeholder of a
 * secret for this host, bare or within Basic credentials, gives way to the real value, and the
 * secret's name is added to used.
 */
void vault_fill_in(const struct vault *vault, const struct authority *host,
                   const struct http_field *field, struct buf *out, struct strv *used);

/* Appends Basic credentials with the last secret for a host that vault_serves(), and notes it in
 * used. */
void vault_add_git_login(const struct vault *vault, const struct authority *host, struct buf *out,
                         struct strv *used);

/*
 * gh has one variable for all hosts but GitHub's own. If login still holds a placeholder after
 * vault_fill_in(), that is another host's, and gives way to the secret that git would get.
 */
void vault_correct_gh_login(const struct vault *vault, const struct authority *host,
                            struct buf *login, struct strv *used);

/* Appends "Basic " and the base64 of user:password. */
void basic_credentials_add(struct buf *out, const char *login, size_t len);
