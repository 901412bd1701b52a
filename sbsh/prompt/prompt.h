/* A shell that lasts: the prompt on a terminal, and otherwise a script on standard input. */
#pragma once

#include "client/client.h"

/*
 * Runs commands from standard input, each in a container of its own. Returns the last status. With
 * outlasts_signals it also returns after a signal that would have ended a waiting script.
 */
int prompt_run(const struct client *client, bool outlasts_signals);
