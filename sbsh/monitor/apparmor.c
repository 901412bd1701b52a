#include "monitor/apparmor.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>

#include "base/fd.h"

#define LABEL_FILE "/proc/self/attr/apparmor/current"

int apparmor_enter_child(const char *child)
{
	auto_free char *command = xasprintf("changeprofile sbshd//%s", child);
	auto_buf struct buf label = { 0 };

	if (file_read(AT_FDCWD, LABEL_FILE, PATH_MAX, &label) < 0 ||
	    strncmp(buf_str(&label), "sbshd ", strlen("sbshd ")) != 0)
		return 0;
	return file_write(AT_FDCWD, LABEL_FILE, command);
}
