/* The account that agent-sandbox's commands run as. */
#pragma once

#include "policy/account.h"

/* The caller; or for root, the workspace's owner; or nobody, if that is root too. */
int identity_choose(const char *workspace, struct account *ret_account, struct error *err);
