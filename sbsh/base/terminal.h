/* Changing a terminal's modes without losing what has been typed. */
#pragma once

#include <stdbool.h>
#include <termios.h>

#include "base/buf.h"

/*
 * Sets modes that are not canonical. Whole lines that were typed before are appended to typed,
 * since the change would turn an end-of-file character among them into a NUL.
 */
int terminal_go_raw(int fd, const struct termios *raw, struct buf *typed);
/* Appends what can be read without waiting, until typed holds max bytes. False after a hang-up. */
bool terminal_take(int fd, size_t max, struct buf *typed);
