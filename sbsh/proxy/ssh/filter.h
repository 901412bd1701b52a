/*
 * What the container's SSH_AUTH_SOCK leads to. It passes listing, session binding and signing on
 * to proxy/ssh/agents.h, records each signature before it is given out, and refuses all else.
 */
#pragma once

#define SSH_CLIENTS_MAX 32

struct proxy;

/* Takes over a non-blocking connection. */
void ssh_filter_accept(struct proxy *proxy, int fd);
void ssh_filter_close_all(struct proxy *proxy);
