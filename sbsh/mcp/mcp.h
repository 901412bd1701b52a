/* A Model Context Protocol server on standard input and output, whose tools are commands. */
#pragma once

#include "client/client.h"

/* Whether the line is `sbsh mcp` and nothing else. */
bool mcp_is_asked_by(const char *line);

/* Serves until the input ends and every call is answered, or a signal. Returns the exit status. */
int mcp_serve(const struct client *client);
