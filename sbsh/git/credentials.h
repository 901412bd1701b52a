/*
 * Git's files without their credentials. Each function appends the text, less what it has left out,
 * and returns whether there was any. Nothing here touches the system.
 */
#pragma once

#include "base/pack.h"

/* For any text. A URL loses its user and password, but for SSH's user, and a query with a token. */
bool git_strip_urls(struct bytes text, struct buf *out);

/*
 * For a configuration file, valid or not. URLs are stripped wherever they stand, and any other
 * entry or comment that may hold a credential is left out whole.
 */
bool git_strip_config(struct bytes text, struct buf *out);
