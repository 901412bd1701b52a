/*
 * sbshd reads nothing from a client, yet must choose among containers that are parked for several
 * sessions. So the client puts a short digest of its session's name into its socket's address. It
 * is only a hint: the supervisor compares the names.
 */
#pragma once

#include <stdint.h>

/* Of a container that serves any session. No name has this tag. */
#define SESSION_TAG_ANY UINT32_MAX

uint32_t session_tag_of(const char *session);

/* Before connect(). If it fails, the command may have to wait for a new container. */
void session_tag_bind(int fd, const char *session);
/* A peer without a tag is taken to have the session "". */
uint32_t session_tag_of_peer(int fd);
