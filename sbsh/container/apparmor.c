#include "container/apparmor.h"

#include <fcntl.h>
#include <sys/apparmor.h>

#include "base/fd.h"
#include "base/text.h"
#include "container/label.h"

#define DAEMON_PROFILE "sbshd"
#define SWITCH_BYTES_MAX 16

static bool reads_as(const char *path, const char *value)
{
	auto_buf struct buf text = { 0 };

	return file_read(AT_FDCWD, path, SWITCH_BYTES_MAX, &text) == 0 &&
	       streq(buf_str(&text), value);
}

/* One read, where aa_is_enabled() would go through the mount table. */
static bool kernel_has_it(void)
{
	return reads_as("/sys/module/apparmor/parameters/enabled", "Y\n");
}

bool apparmor_restricts_namespaces(void)
{
	auto_free char *label = label_of_self();

	return (streq(label, "unconfined") || text_after(label, "unprivileged_userns ")) &&
	       reads_as("/proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1\n");
}

static int not_in_kernel(struct error *err)
{
	return error_msg(err, "the policy sets `apparmor = required`, but this kernel runs without "
	                      "AppArmor; boot it with apparmor=1 security=apparmor, or set `auto`");
}

static int not_loaded(const char *profile, struct error *err)
{
	return error_msg(err,
	                 "the AppArmor profile %s is required, but not loaded; as root, install "
	                 "sbsh and run: apparmor_parser -r -W /etc/apparmor.d/%s",
	                 profile, profile);
}

int apparmor_offers(const char *profile, bool required, struct error *err)
{
	int allowed;
	int audited;

	if (!kernel_has_it())
		return required ? not_in_kernel(err) : 0;
	/* Anyone may ask what a profile permits, while only root may list the profiles. */
	if (aa_query_file_path(AA_MAY_READ, profile, "/", &allowed, &audited) == 0)
		return 1;
	return required ? not_loaded(profile, err) : 0;
}

int apparmor_prepare(bool required, struct error *err)
{
	auto_free char *label = label_of_self();

	/* No command could start under the profile of sbshd's runner. */
	required = required || text_after(label, DAEMON_PROFILE "//");

	/* Asking first keeps a missing profile out of the kernel's log. */
	int result = apparmor_offers(APPARMOR_NAMESPACE_PROFILE, required, err);

	if (result <= 0)
		return result;
	if (aa_change_onexec(APPARMOR_NAMESPACE_PROFILE) < 0 && required)
		return error_set(err, errno, "cannot go from the AppArmor profile %s to %s", label,
		                 APPARMOR_NAMESPACE_PROFILE);
	return 0;
}
