/* User namespaces in which an account has only its own ids. */
#pragma once

#include "base/error.h"
#include "policy/account.h"

/* For a process in a new user namespace, in which the account is to keep its own ids. */
int userns_map_ids(const struct account *account, struct error *err);
/* The failure to make a namespace, with its remedy. Returns -errnum. */
int userns_failure(int errnum, struct error *err);
