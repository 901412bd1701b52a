#include "monitor/capabilities.h"

#include <linux/capability.h>
#include <sys/prctl.h>

#include "base/buf.h"

#define NAMED(capability) [capability] = #capability

static const char *const for_all[32] = { NAMED(CAP_CHOWN),  NAMED(CAP_DAC_READ_SEARCH),
	                                 NAMED(CAP_KILL),   NAMED(CAP_SETGID),
	                                 NAMED(CAP_SETUID), NAMED(CAP_SYS_CHROOT) };
static const char *const for_mounts[32] = { NAMED(CAP_DAC_OVERRIDE), NAMED(CAP_SYS_ADMIN),
	                                    NAMED(CAP_SETFCAP) };

/* Returns whether any is missing. capget() would also leave out those that AppArmor forbids. */
static bool list_missing(const char *const wanted[32], struct buf *names)
{
	for (int number = 0; number < 32; number++)
		if (wanted[number] && prctl(PR_CAPBSET_READ, number) == 0)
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
