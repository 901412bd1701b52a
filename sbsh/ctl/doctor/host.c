/* The doctor's checks of the kernel, the policy and the files. */
#include <fcntl.h>
#include <glob.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "audit/syslog.h"
#include "base/contract.h"
#include "base/fd.h"
#include "base/text.h"
#include "container/cgroup.h"
#include "ctl/doctor/doctor.h"
#include "supervisor/proxy_client.h"
#include "wire/logger.h"

#define OLDEST_KERNEL "5.15"
#define CONTROL_FILE_MAX (4UL * 1024 * 1024)
#define FIRST_PERSON_UID 1000
#define CGROUP_ROOT "/sys/fs/cgroup"
#define APPARMOR_PROFILES "/sys/kernel/security/apparmor/profiles"

static const struct {
	const char *path;
	const char *bad_value;
	const char *meaning;
	const char *fix;
} switches[] = {
	{ "/proc/sys/user/max_user_namespaces", "0", "user namespaces are off",
	  "sysctl user.max_user_namespaces=16384" },
	{ "/proc/sys/kernel/unprivileged_userns_clone", "0", "user namespaces are for root alone",
	  "sysctl kernel.unprivileged_userns_clone=1" },
	{ "/proc/sys/kernel/yama/ptrace_scope", "2", "only root may trace, so the gate cannot",
	  "sysctl kernel.yama.ptrace_scope=1" },
	{ "/proc/sys/kernel/yama/ptrace_scope", "3", "nobody may trace, so the gate cannot",
	  "set kernel.yama.ptrace_scope=1 and reboot" },
};

static const struct {
	const char *pattern;
	mode_t forbidden;
	const char *chmod;
} guarded_files[] = {
	{ "/etc/sbsh", 022, "go-w" },
	{ "/etc/sbsh/secrets/*", 077, "go=" },
	{ "/etc/ssh/sshd_config.d/*sbsh*", 022, "go-w" },
	{ "/var/lib/sbsh", 022, "go-w" },
	{ "/var/lib/sbsh/images", 022, "go-w" },
	{ SYSLOG_SYSTEM_SOCKET_DIR, 027, "g-w,o=" },
	{ "/var/log/agent-sandbox", 027, "g-w,o=" },
	{ "/var/log/agent-sandbox/*", 027, "g-w,o=" },
	{ DAEMON_DIR, 022, "go-w" },
	{ DAEMON_SOCKET, 007, "o=" },
};

/* Each is in a file of its name. */
static const char *const apparmor_profiles[] = { "sbshd", "sbsh-container",
	                                         "docker-agent-sandbox" };

static bool has_word(const char *path, const char *word, const char *separators)
{
	auto_buf struct buf text = { 0 };

	if (file_read(AT_FDCWD, path, CONTROL_FILE_MAX, &text) < 0)
		return false;
	for (char *rest = text.data, *next; (next = strsep(&rest, separators));)
		if (streq(next, word))
			return true;
	return false;
}

void doctor_kernel(struct exam *exam)
{
	struct utsname system = { 0 };

	uname(&system);
	if (strverscmp(system.release, OLDEST_KERNEL) < 0) {
		doctor_find(exam, GRADE_FAIL, "Linux %s is too old", system.release);
		doctor_fix("boot Linux " OLDEST_KERNEL " or later");
	}
	for (size_t i = 0; i < ARRAY_LEN(switches); i++) {
		if (!has_word(switches[i].path, switches[i].bad_value, "\n"))
			continue;
		doctor_find(exam, GRADE_FAIL, "%s", switches[i].meaning);
		doctor_fix("%s", switches[i].fix);
	}
	doctor_ok(exam, "Linux %s, with user namespaces", system.release);
}

void doctor_cgroups(struct exam *exam)
{
	auto_buf struct buf found = { 0 };

	for (size_t i = 0; i < CONTROLLER_COUNT; i++) {
		const char *name = controller_names[i];
		auto_free char *v1_file = xasprintf(CGROUP_ROOT "/%s/tasks", name);
		bool v2 = has_word(CGROUP_ROOT "/cgroup.controllers", name, " \n");

		buf_printf(&found, "%s%s (v%d)", i ? ", " : "", name, v2 ? 2 : 1);
		if (v2 || access(v1_file, F_OK) == 0)
			continue;
		doctor_find(exam, GRADE_WARN, "there is no %s controller under " CGROUP_ROOT, name);
		doctor_fix("boot with cgroup_enable=%s, or have it delegated to this container",
		           name);
	}
	doctor_ok(exam, "%s", buf_str(&found));
}

void doctor_apparmor(struct exam *exam)
{
	if (!has_word("/sys/module/apparmor/parameters/enabled", "Y", "\n")) {
		doctor_find(exam, GRADE_WARN, "the kernel runs without AppArmor");
		doctor_fix("for a further layer, install apparmor and boot with apparmor=1");
		return;
	}
	if (access(APPARMOR_PROFILES, R_OK) < 0) {
		doctor_skip(exam, "cannot read " APPARMOR_PROFILES);
		return;
	}
	for (size_t i = 0; i < ARRAY_LEN(apparmor_profiles); i++) {
		const char *name = apparmor_profiles[i];
		auto_free char *line = xasprintf("%s (enforce)", name);

		if (has_word(APPARMOR_PROFILES, line, "\n"))
			continue;
		doctor_find(exam, GRADE_WARN, "the profile %s is not enforced", name);
		doctor_fix("apparmor_parser -r -W /etc/apparmor.d/%s, then restart sbshd", name);
	}
	doctor_ok(exam, "the profiles are enforced");
}

void doctor_policy(struct exam *exam)
{
	auto_strv struct strv notes = { 0 };
	auto_strv struct strv warnings = { 0 };
	struct error err;

	if (policy_load(NULL, POLICY_ROOT_ONLY, &exam->policy, &err) < 0 ||
	    policy_review(exam->policy, NULL, &notes, &warnings, &err) < 0) {
		doctor_find(exam, GRADE_FAIL, "%s", err.text);
		doctor_fix("mend that until `sbshctl check` passes, then: systemctl reload sbshd");
	}
	for (size_t i = 0; i < warnings.len; i++) {
		doctor_find(exam, GRADE_WARN, "%s", warnings.items[i]);
		doctor_fix("unless that is meant, change the policy; `sbshctl check` prints it");
	}
	doctor_ok(exam, "it loads without a warning");
}

/* rsyslog may write its copies as a system user of its own. */
static bool has_trusted_owner(const char *path, const struct stat *st)
{
	return st->st_uid == 0 ||
	       (st->st_uid < FIRST_PERSON_UID && syslog_is_copy_name(path_name(path)));
}

void doctor_permissions(struct exam *exam)
{
	for (size_t i = 0; i < ARRAY_LEN(guarded_files); i++) {
		glob_t paths = { 0 };
		struct stat st;

		glob(guarded_files[i].pattern, 0, NULL, &paths);
		for (size_t j = 0; j < paths.gl_pathc; j++) {
			auto_buf struct buf word = { 0 };

			if (stat(paths.gl_pathv[j], &st) < 0 ||
			    (has_trusted_owner(paths.gl_pathv[j], &st) &&
			     !(st.st_mode & guarded_files[i].forbidden)))
				continue;
			text_add_quoted(&word, paths.gl_pathv[j]);
			doctor_find(exam, GRADE_FAIL, "%s is open to others than root", word.data);
			doctor_fix("chown root %s && chmod %s %s", word.data,
			           guarded_files[i].chmod, word.data);
		}
		globfree(&paths);
	}
	doctor_ok(exam, "the settings, the log and the socket are root's");
}

static void check_user(struct exam *exam, const char *name, enum grade grade, const char *effect)
{
	auto_account struct account account = { 0 };
	struct error err;

	if (account_by_name(name, &account, &err) < 0) {
		doctor_find(exam, grade, "%s, so %s", err.text, effect);
		doctor_fix(ADD_USER "%s", name);
	}
	doctor_ok(exam, "its user %s exists", name);
}

void doctor_proxy(struct exam *exam)
{
	check_user(exam, PROXY_USER, GRADE_WARN, "the proxy has no user of its own");
}

void doctor_privileges(struct exam *exam)
{
	check_user(exam, DAEMON_USER, GRADE_FAIL, "sbshd cannot start");
	check_user(exam, LOGGER_NAME, GRADE_FAIL, "sbshd cannot start");
}
