/* The session's side of `sbsh diff`. */
#pragma once

#include "session/save/save.h"

/*
 * Saves the work in dir_fd, and answers the client on fd with the patch. Fork first. apply_command
 * is as in struct patch_options.
 */
void diff_request_serve(int fd, uint32_t flags, int dir_fd, const struct save_spec *spec,
                        const char *apply_command);
