/* This thread's capabilities. */
#pragma once

/* Leaves it just those that text names, as in cap_from_text(3). Returns -1 with errno on failure.
 */
int capabilities_hold(const char *text);
