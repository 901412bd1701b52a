/*
 * Listing an account's groups asks each source of the name service, which takes longer than all the
 * other checks of a parked container. Where local files alone decide who is in a group, their
 * attributes tell that the answer would be the same.
 */
#pragma once

#include "base/buf.h"

/* Call it before the look-up. It leaves out empty if any other source has a say. */
void local_groups_fingerprint(struct buf *out);
/* False for an empty fingerprint. */
bool local_groups_are_unchanged(const struct buf *fingerprint);
