#include "base/helper.h"

#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

#include "base/text.h"

char *helper_path(const char *name)
{
	char self[PATH_MAX] = "";

	if (readlink("/proc/self/exe", self, sizeof(self) - 1) < 0)
		return NULL;

	const char *own_name = path_name(self);
	bool is_helper = strncmp(own_name, "sbsh-", strlen("sbsh-")) == 0;

	return xasprintf("%.*s%s%s", (int)(own_name - self), self,
	                 is_helper ? "" : "../libexec/sbsh/", name);
}

int helper_open(const char *name, struct error *err)
{
	auto_free char *path = helper_path(name);

	if (!path)
		return error_set(err, errno, "cannot find this program through /proc");

	int fd = open(path, O_PATH | O_CLOEXEC);

	if (fd >= 0)
		return fd;

	int result = error_set(err, errno, "cannot open %s", path);

	error_advise(err, "run this program from where `make` or `make install` put it");
	return result;
}
