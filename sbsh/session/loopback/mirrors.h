/* The listeners that stand for one command's port in another container, or on the host. */
#pragma once

#include "session/loopback/member.h"

#define MIRRORS_MAX 1024

struct port_mirror {
	struct member *server;
	struct listener original;
	struct member *home; /* NULL for the host. */
	int family;
	int fd; /* Negative while the port is taken there. */
	uint32_t inode;
	uint64_t retry_at;
	bool is_wanted;
};

struct port_mirrors {
	struct port_mirror items[MIRRORS_MAX];
	size_t len;
};

/* Looks at what each member listens on, and opens and closes mirrors to match. */
void port_mirrors_update(struct port_mirrors *mirrors, struct member *const *members, size_t count);
/* Call it before member_free(). */
void port_mirrors_forget(struct port_mirrors *mirrors, const struct member *member);
/* Starts the connection to the server for one that the mirror has accepted. May be -errno. */
int port_mirror_dial(const struct port_mirror *mirror, int accepted_fd);
