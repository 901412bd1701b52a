/*
 * Keeps the copy of /etc (see etc_copy.h) from one command to the next. KEY is a digest of what the
 * policy hides in /etc.
 *
 *	KEY			a symlink to the newest version
 *	KEY.XXXXXX/stamps	what that version was made from
 *	KEY.XXXXXX/lock		whoever uses the version holds a shared flock(), against its removal
 *	KEY.XXXXXX/root/etc/	the copy, which never changes
 *
 * A sealed supervisor keeps only the lock. From a directory it could reach, and change, the copy.
 */
#pragma once

#include "policy/profile.h"

/*
 * For the image `host`: finds a version that is current or makes one, and sets the profile's
 * etc_root and etc_lock_fd. Where there can be no cache it sets nothing, and the runner copies.
 */
void etc_cache_open(struct profile *profile, const struct strv *hidden);
