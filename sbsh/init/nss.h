/* NSS, which Chromium uses, looks for further authorities only from the home directory. */
#pragma once

/*
 * Has the home's NSS database load the one with the proxy's authority, if there is a proxy. The
 * home may be kept and shared, while each container has its own authority at the same path.
 */
void nss_link_authority(void);
