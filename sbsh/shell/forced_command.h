/*
 * Before OpenSSH 9.5, only a ForceCommand sends internal-sftp through the login shell. Ours
 * displaces any other: the administrator's, a key's command=, and a certificate's force-command.
 * This finds the one that sshd would have run.
 */
#pragma once

#include "base/error.h"

/* *ret_command is NULL if the client may choose. Fails wherever the answer is not certain. */
int forced_command_find(char **ret_command, struct error *err);
