/* What a container has of SSH keys: the socket that the proxy serves, and settings that use it. */
#pragma once

#include "base/error.h"

/* Call it as image_lay_out() is called, after it. Returns the listening socket. */
int ssh_agent_lay_out(const char *known_hosts, struct error *err);
/* Appends to the container's /etc/gitconfig, at the same stage. Returns 0 or a negative errno. */
int git_settings_add(const char *text);
