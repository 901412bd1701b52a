/* sbshctl doctor: whether this host can keep sbsh's promises, and the fix where it cannot. */
#include "ctl/doctor/doctor.h"

#include <grp.h>
#include <pwd.h>
#include <stdio.h>
#include <unistd.h>

#include "base/contract.h"
#include "base/text.h"
#include "ctl/ctl.h"

#define TOPIC_WIDTH 12

static const char usage[] =
	"usage: sbshctl doctor [USER]\n\n"
	"Checks the host, then USER or every enrolled account, and runs a confined command.\n"
	"Each warning and failure comes with its fix. Most checks need root.\n"
	"Exits with 0, or with 1 if a check fails.\n";

struct check {
	const char *topic;
	void (*run)(struct exam *exam);
	bool needs_root;
};

/* A row may use what an earlier one left in the exam. */
static const struct check host_checks[] = {
	{ "kernel", doctor_kernel, false },         { "cgroups", doctor_cgroups, false },
	{ "apparmor", doctor_apparmor, true },      { "docker", doctor_docker, true },
	{ "policy", doctor_policy, false },         { "permissions", doctor_permissions, true },
	{ "syslog", doctor_syslog, false },         { "proxy", doctor_proxy, false },
	{ "privileges", doctor_privileges, false }, { "pam", doctor_pam, false },
	{ "sandbox", doctor_sandbox, false },       { 0 },
};

static const struct check account_checks[] = {
	{ "enrolment", doctor_enrolment, false },
	{ "sshd", doctor_sshd, true },
	{ "command", doctor_command, true },
	{ "protections", doctor_protections, true },
	{ "image", doctor_image, true },
	{ "credentials", doctor_credentials, true },
	{ 0 },
};

static const char *const grade_names[GRADE_COUNT] = { "ok", "skip", "warn", "FAIL" };

PRINTF(3, 0)
static void print_line(const char *grade, const char *topic, const char *format, va_list args)
{
	auto_buf struct buf text = { 0 };
	auto_buf struct buf visible = { 0 };

	buf_vprintf(&text, format, args);
	text_add_visible(&visible, buf_str(&text), text.len);
	printf("%-4s  %-*s %s\n", grade, TOPIC_WIDTH, topic, buf_str(&visible));
	fflush(stdout);
}

PRINTF(3, 0)
static void report(struct exam *exam, enum grade grade, const char *format, va_list args)
{
	exam->counts[grade]++;
	exam->topic_findings++;
	print_line(grade_names[grade], exam->topic, format, args);
}

void doctor_ok(struct exam *exam, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	if (exam->topic_findings == 0)
		report(exam, GRADE_OK, format, args);
	va_end(args);
}

void doctor_skip(struct exam *exam, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	report(exam, GRADE_SKIP, format, args);
	va_end(args);
}

void doctor_find(struct exam *exam, enum grade grade, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	report(exam, grade, format, args);
	va_end(args);
}

void doctor_fix(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	print_line("", "  fix:", format, args);
	va_end(args);
}

static void run_checks(struct exam *exam, const struct check *checks)
{
	for (const struct check *check = checks; check->topic; check++) {
		exam->topic = check->topic;
		exam->topic_findings = 0;
		if (check->needs_root && geteuid() != 0)
			doctor_skip(exam, "needs root");
		else
			check->run(exam);
	}
}

static void examine_account(struct exam *exam, const char *name)
{
	auto_account struct account account = { 0 };
	auto_buf struct buf heading = { 0 };
	struct error err;

	text_add_visible(&heading, name, strlen(name));
	printf("\nAccount %s\n", buf_str(&heading));
	if (account_by_name(name, &account, &err) < 0) {
		exam->topic = "enrolment";
		doctor_find(exam, GRADE_FAIL, "%s", err.text);
		doctor_fix("create it, or take it out of the group: gpasswd -d %s " SBSH_GROUP,
		           name);
		return;
	}
	exam->account = &account;
	run_checks(exam, account_checks);
	json_decref(take_ptr(&exam->start));
	exam->account = NULL;
}

/* Those with the shell or the group, as far as NSS will list them. */
static void list_accounts(struct strv *names)
{
	const struct group *group = getgrnam(SBSH_GROUP);
	gid_t gid = group ? group->gr_gid : (gid_t)-1;

	for (size_t i = 0; group && group->gr_mem[i]; i++)
		strv_add(names, group->gr_mem[i]);
	setpwent();
	for (const struct passwd *entry; (entry = getpwent());)
		if (entry->pw_gid == gid || streq(path_name(entry->pw_shell ?: ""), SBSH_SHELL))
			strv_add(names, entry->pw_name);
	endpwent();
	strv_sort_unique(names);
}

static int examine(const char *user)
{
	auto_strv struct strv names = { 0 };
	struct exam exam = { 0 };

	puts("Host");
	run_checks(&exam, host_checks);
	if (user)
		strv_add(&names, user);
	else
		list_accounts(&names);
	if (names.len == 0) {
		exam.topic = "enrolment";
		doctor_find(&exam, GRADE_WARN, "no account is enrolled");
		doctor_fix("useradd -m -s \"$(command -v sbsh)\" -G " SBSH_GROUP " agent");
	}
	for (size_t i = 0; i < names.len; i++)
		examine_account(&exam, names.items[i]);
	policy_free(exam.policy);
	printf("\n%zu ok, %zu skipped, %zu warned of, %zu failed\n", exam.counts[GRADE_OK],
	       exam.counts[GRADE_SKIP], exam.counts[GRADE_WARN], exam.counts[GRADE_FAIL]);
	return exam.counts[GRADE_FAIL] > 0;
}

int ctl_doctor(int argc, char **argv)
{
	const char *user = argc > 1 ? argv[1] : NULL;
	auto_account struct account account = { 0 };
	struct error err;

	if (user && (streq(user, "--help") || streq(user, "-h")))
		return fputs(usage, stdout) < 0;
	if (user && (argc > 2 || user[0] == '-'))
		error_format(&err, 0, "cannot use '%s'; see sbshctl doctor --help",
		             argv[user[0] == '-' ? 1 : 2]);
	else if (!user || account_by_name(user, &account, &err) == 0)
		return examine(user ? account.name : NULL);
	say("%s", err.text);
	return STATUS_FAILED;
}
