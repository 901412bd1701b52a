/*
 * sshd runs internal-sftp within itself, without the login shell, even where only a key's command=
 * asks for it. That server gives up if it cannot make itself undumpable, which nothing else in sshd
 * tries. So a seccomp filter on the login's process fails that one call.
 */
#pragma once

#include <stdbool.h>

/* For the calling process and all that it starts. */
bool sftp_guard_load(void);
