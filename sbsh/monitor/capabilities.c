#include "monitor/capabilities.h"

#include <linux/capability.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/buf.h"
#include "base/spawn.h"

#define NAMED(capability) [capability] = #capability

static const char *const for_all[32] = { NAMED(CAP_CHOWN),  NAMED(CAP_DAC_READ_SEARCH),
	                                 NAMED(CAP_KILL),   NAMED(CAP_SETGID),
	                                 NAMED(CAP_SETUID), NAMED(CAP_SYS_CHROOT) };
static const char *const for_mounts[32] = { NAMED(CAP_DAC_OVERRIDE), NAMED(CAP_SYS_ADMIN),
	                                    NAMED(CAP_SETFCAP) };

/* Returns whether any is missing. */
static bool list_missing(const char *const wanted[32], struct buf *names)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
	struct __user_cap_data_struct sets[2] = { 0 };

	syscall(SYS_capget, &header, sets);
	for (int number = 0; number < 32; number++)
		if (wanted[number] && !(sets[0].effective & CAPABILITY(number)))
			buf_printf(names, "%s%s", names->len ? ", " : "", wanted[number]);
	return names->len > 0;
}

int capabilities_require(struct error *err)
{
	auto_buf struct buf names = { 0 };

	if (!list_missing(for_all, &names))
		return 0;
	return error_msg(err, "sbshd lacks %s; grant that to its container or unit", names.data);
}

void capabilities_advise(struct error *err)
{
	auto_buf struct buf names = { 0 };

	if (list_missing(for_mounts, &names))
		error_advise(err, "sbshd lacks %s, which `writes` and Docker need", names.data);
}
