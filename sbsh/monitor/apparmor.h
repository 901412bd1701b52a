/* sbshd's AppArmor profile may write only its own files, so what mounts has a child profile. */
#pragma once

/* Returns 0 or a negative errno. It does nothing where this process is not under sbshd's profile.
 */
int apparmor_enter_child(const char *child);
