/* What AppArmor says of a process, such as "sbsh-container (enforce)". Needs libc alone. */
#pragma once

#include "base/error.h"

/* This process's label, which is "unconfined" without AppArmor. The caller frees it. */
char *label_of_self(void);

/* The label itself, or "none" for one that confines nothing. */
const char *label_in_force(const char *label);

/* Fails, with the remedy, unless the label is that of a container's profile in force. */
int label_check(const char *label, struct error *err);
