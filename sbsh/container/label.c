#include "container/label.h"

#include <fcntl.h>

#include "base/fd.h"
#include "base/text.h"
#include "container/apparmor.h"

#define LABEL_BYTES_MAX 4096

char *label_of_self(void)
{
	auto_buf struct buf text = { 0 };

	if (file_read(AT_FDCWD, "/proc/self/attr/apparmor/current", LABEL_BYTES_MAX, &text) < 0)
		return xstrdup("unconfined");
	return xstrndup(buf_str(&text), strcspn(buf_str(&text), "\n"));
}

const char *label_in_force(const char *label)
{
	return streq(label, "unconfined") || strstr(label, " (unconfined)") ? "none" : label;
}

static bool names_container(const char *label)
{
	return strstr(label, APPARMOR_NAMESPACE_PROFILE) || strstr(label, APPARMOR_DOCKER_PROFILE);
}

int label_check(const char *label, struct error *err)
{
	const char *mode = strrchr(label, '(') ?: "";

	/* Ubuntu may stack ours on the caller's profile, which is in another mode. */
	if (names_container(label) && (streq(mode, "(enforce)") || streq(mode, "(mixed)")))
		return 0;
	return error_msg(
		err,
		"the policy sets `apparmor = required`, but the container's profile is %s; "
		"load sbsh's profiles in enforcing mode with apparmor_parser -r -W",
		label);
}
