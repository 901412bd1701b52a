/*
 * The rules of the `network` key and what they say of a name, a connection or a request. Hosts
 * are spelled as authority_parse() leaves them. A zeroed struct net_rules allows nothing.
 */
#pragma once

#include "verdict/network/host.h"
#include "verdict/network/push_rule.h"
#include "verdict/ruleset.h"

#define NET_RULES_MAX 1000
#define NET_DENIES_MAX 50000
#define PORT_HTTP 80
#define PORT_HTTPS 443

/* An allow with a condition gives its host an address and sockets, but lets no request out. */
enum net_condition {
	NET_ALWAYS,
	NET_IF_ASKED,   /* It comes from an ask. */
	NET_IF_GRANTED, /* It comes from a grant, which may end at any moment. */
};

struct net_rule {
	char *text;       /* As it was written. */
	char *host;       /* A host, *.domain or *. In a deny, a * may stand anywhere. */
	char *method;     /* NULL for any. */
	char *path;       /* A pattern as in verdict/network/urlpath.h, or NULL for any. */
	char *repository; /* Set by the `github` key. verdict/network/github.h then decides, and not
	                     path. */
	uint16_t port; /* 0 is ports 80 and 443 where it allows, and every port where it denies. */
	uint8_t free_bits; /* The host bits of a denied range: 8 for 10.0.0.0/24. */
	bool tunnel;
	enum rule_effect effect; /* An ask is read and matched as a deny is. */
	enum net_condition condition;
};

struct net_rules {
	struct net_rule *items;
	size_t len;
	size_t allow_count;
	struct push_rules pushes;
};

/* Adds `[METHOD] host[:port][/path]` or `tunnel host:port`. */
int net_rules_add(struct net_rules *rules, enum rule_effect effect, const char *text,
                  struct error *err);
/* Adds an allow that has a condition. */
int net_rules_add_conditional(struct net_rules *rules, enum net_condition condition,
                              const char *text, struct error *err);
/*
 * Adds an item of `deny` or `ask` if it has the form of a network rule and can take something from
 * the allow rules, which must all have been added. Returns 1 if it has only that form.
 */
int net_rules_add_limit(struct net_rules *rules, enum rule_effect effect, const char *text,
                        struct error *err);
/* Adds `host[:port]` to a list for net_rules_name(), such as the hosts of a secret. */
int net_rules_add_host(struct net_rules *rules, const char *text, struct error *err);
/* Adds the rules for an item of the `github` key. */
int net_rules_add_github(struct net_rules *rules, const char *text, struct error *err);
void net_rules_free(struct net_rules *rules);

void net_rules_pack(const struct net_rules *rules, struct buf *out);
/* Turns the reader bad if the bytes are malformed. The caller frees the rules whatever happens. */
void net_rules_unpack(struct reader *in, struct net_rules *rules);

bool net_rules_allow_any(const struct net_rules *rules);
bool net_rules_have_github(const struct net_rules *rules);
/* Whether a list made by net_rules_add_host() has this host; without a port it has them all. */
bool net_rules_name(const struct net_rules *rules, const char *host, uint16_t port);

/* The rule that denies all of a host and port, or NULL. Port 0 asks for a deny of every port. */
const struct net_rule *net_rules_denial(const struct net_rules *rules, const char *host,
                                        uint16_t port);
/* The deny rule for a request, or NULL. A NULL target stands for a path that is not known. */
const struct net_rule *net_rules_request_denial(const struct net_rules *rules, const char *host,
                                                uint16_t port, const char *method,
                                                const char *target);
/* A deny rule for this host and port, whatever its method and path, or NULL. */
const struct net_rule *net_rules_any_denial(const struct net_rules *rules, const char *host,
                                            uint16_t port);
/* The deny rule that closes an allowed tunnel, or NULL. Any does: a tunnel hides method and path.
 */
const struct net_rule *net_rules_tunnel_denial(const struct net_rules *rules, const char *host,
                                               uint16_t port);

/* The ask that holds a request, or NULL. A NULL method stands for a tunnel, which any ask holds. */
const struct net_rule *net_rules_request_ask(const struct net_rules *rules, const char *host,
                                             uint16_t port, const char *method, const char *target);

/*
 * Each gives the rule that allows something, or NULL. For a connection, a tunnel comes first, and
 * the rule may have a condition. A request that needs approval has no rule.
 */
const struct net_rule *net_rule_for_connection(const struct net_rules *rules, const char *host,
                                               uint16_t port);
const struct net_rule *net_rule_for_request(const struct net_rules *rules, const char *host,
                                            uint16_t port, const char *method, const char *target);

/* The rule from an ask that alone opens this request, or NULL. */
const struct net_rule *net_rule_if_asked(const struct net_rules *rules, const char *host,
                                         uint16_t port, const char *method, const char *target);

/* Whether a name may lead to this address: it is public, or a rule has it with this port. */
bool net_rules_allow_address(const struct net_rules *rules, const struct in6_addr *address,
                             uint16_t port);
/* Whether a rule with a condition names this private address, and the request names it too. */
bool net_rules_approve_address(const struct net_rules *rules, const struct authority *to,
                               const struct in6_addr *address);
/*
 * Whether the host's /etc/hosts may lead a name to a private address. It may not for a name that
 * only `*` allows: such files also list the machine itself and a cloud's metadata service.
 */
bool net_rules_heed_hosts_file(const struct net_rules *rules, const struct authority *to,
                               const struct in6_addr *address);

/* Appends the first few allow rules that cover a host, or any host if it is NULL. */
void net_rules_list(const struct net_rules *rules, const char *host, size_t max, struct buf *out);

#define auto_net_rules __attribute__((cleanup(net_rules_free)))
/* Whether a deny closes this port of an address, whatever name leads there. */
bool net_rules_deny_address(const struct net_rules *rules, const struct in6_addr *address,
                            uint16_t port);
