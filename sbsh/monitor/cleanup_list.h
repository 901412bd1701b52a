/*
 * The warden's side of a command's note (supervisor/state_file.h): the file itself, and beside it a list of what
 * is made for the command. The supervisor can write its note, so nothing is removed on that word.
 */
#pragma once

#include "monitor/command_resources.h"

/* Each returns the locked note's descriptor, or a negative errno. Call it before making anything.
 */
int inventory_create(const struct works *works, struct error *err);
/* -EBUSY if the note is not an abandoned one. */
int inventory_adopt(const struct works *works, struct error *err);

/* Removes the cgroup or the container. */
int inventory_remove(const struct works *works, struct error *err);
/* Removes the list and the note. */
void inventory_forget(const struct works *works);
