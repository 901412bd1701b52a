/* What a container has of SSH keys: the socket that the proxy serves, and settings that use it. */
#pragma once

#include "base/error.h"

/* Call these as image_lay_out() is called, after it. The first returns the listening socket. */
int ssh_agent_lay_out(const char *ssh_config, struct error *err);
int ssh_known_hosts_lay_out(const char *text, struct error *err);
/* Appends to the container's /etc/gitconfig. Returns 0 or a negative errno. */
int git_settings_add(const char *text);
