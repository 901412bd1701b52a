/* The listening TCP sockets of a network namespace, as sock_diag(7) reports them. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>

union address {
	struct sockaddr any;
	struct sockaddr_in ipv4;
	struct sockaddr_in6 ipv6;
};

struct listener {
	union address address; /* Its unused bytes are zero. */
	bool is_ipv6_only;
	uint32_t inode;
};

struct listeners {
	struct listener *items;
	size_t len;
};

int listeners_list(int diag_fd, struct listeners *list);
void listeners_add(struct listeners *list, const struct listener *listener);
bool listeners_have_inode(const struct listeners *list, uint32_t inode);
void listeners_free(struct listeners *list);

#define auto_listeners __attribute__((cleanup(listeners_free)))

uint16_t listener_port(const struct listener *listener);
bool listener_has_same_address(const struct listener *one, const struct listener *other);
/* Where a connection from the same namespace reaches the listener. */
union address listener_destination(const struct listener *listener);
