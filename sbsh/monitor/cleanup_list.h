/*
 * The monitor's side of a command's note (supervisor/state_file.h): the file itself, and beside it
 * a list of what is made for the command. The supervisor can write its note, so nothing is removed
 * on that word.
 */
#pragma once

#include "monitor/command_resources.h"

/* Each returns the locked note's descriptor, or a negative errno. Call it before making anything.
 */
int cleanup_list_create(const struct command_resources *resources, struct error *err);
/* -EBUSY if the note is not an abandoned one. */
int cleanup_list_adopt(const struct command_resources *resources, struct error *err);

/* Removes the cgroup or the container. */
int cleanup_list_remove(const struct command_resources *resources, struct error *err);
/* Removes the list and the note. */
void cleanup_list_forget(const struct command_resources *resources);
