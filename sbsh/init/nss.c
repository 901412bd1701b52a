#include "init/nss.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/contract.h"
#include "base/fd.h"
#include "init/home.h"
#include "wire/network.h"

#define HOME_DATABASE INSIDE_HOME "/.pki/nssdb"

/* A kept home may have the file already, or be full, which stops no command. */
void nss_link_authority(void)
{
	if (access(INSIDE_NSS, F_OK) == 0 && dir_create(AT_FDCWD, HOME_DATABASE, 0700) == 0)
		(void)home_create_file(
			HOME_DATABASE "/pkcs11.txt",
			"library=libsoftokn3.so\nname=sbsh\nparameters=configdir='sql:" INSIDE_NSS
			"' flags=readOnly,noKeyDB,noModDB\n\n");
}
