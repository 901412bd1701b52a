/* The doctor's checks of the ways in: the account, sshd and PAM. */
#include <ctype.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <glob.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/contract.h"
#include "base/fd.h"
#include "base/text.h"
#include "ctl/doctor/doctor.h"

#define SSHD "/usr/sbin/sshd"
#define SSHD_PID_FILE "/run/sshd.pid"
#define DROP_IN "/etc/ssh/sshd_config.d/10-sbsh.conf"
#define PAM_FILE_MAX (1024UL * 1024)

/* As `sshd -T` prints them. */
static const struct {
	const char *key;
	const char *value;
	bool is_global; /* `Match` cannot set it. */
} sshd_settings[] = {
	{ "allowagentforwarding", "no", false }, { "allowstreamlocalforwarding", "no", false },
	{ "allowtcpforwarding", "no", false },   { "permittunnel", "no", false },
	{ "permituserrc", "no", false },         { "x11forwarding", "no", false },
	{ "permituserenvironment", "no", true }, { "usepam", "yes", true },
};

/* These act on sbsh itself, before there is a container. */
static const char *const loader_variables[] = { "LD_PRELOAD", "LD_LIBRARY_PATH", "LD_AUDIT",
	                                        "LD_DEBUG_OUTPUT", "GCONV_PATH" };

static const char *const pam_files[] = { "/etc/pam.d/common-account", "/etc/pam.d/common-session",
	                                 "/etc/pam.d/common-session-noninteractive" };

/* Their members can become root, or read the log's copy. */
static const char *const powerful_groups[] = { "root",   "adm",  "disk",           "docker",
	                                       "shadow", "sudo", "systemd-journal" };

static bool is_listed_shell(const char *shell)
{
	const char *listed;

	setusershell();
	while ((listed = getusershell()) && !streq(listed, shell))
		continue;

	bool found = listed;

	endusershell();
	return found;
}

static void check_shell(struct exam *exam, const char *shell)
{
	struct stat st;

	if (stat(shell, &st) < 0) {
		doctor_find(exam, GRADE_FAIL, "its shell %s does not exist", shell);
		doctor_fix("usermod -s \"$(command -v sbsh)\" %s", exam->account->name);
	} else if (st.st_uid != 0 || (st.st_mode & 022)) {
		doctor_find(exam, GRADE_FAIL, "others than root can change %s", shell);
		doctor_fix("chown root %s && chmod go-w %s", shell, shell);
	}
	if (is_listed_shell(shell)) {
		doctor_find(exam, GRADE_FAIL, "%s is a listed shell, so su -s and chsh swap it",
		            shell);
		doctor_fix("remove its line from /etc/shells");
	}
}

/* Debian's PAM settings for sshd read this file, whatever AcceptEnv and PermitUserEnvironment say.
 */
static void check_own_variables(struct exam *exam)
{
	auto_free char *path = xasprintf("%s/.pam_environment", exam->account->home);
	auto_buf struct buf quoted = { 0 };

	if (access(path, F_OK) < 0)
		return;
	text_add_quoted(&quoted, path);
	doctor_find(exam, GRADE_WARN, "%s can set LD_PRELOAD for its shell, on the host", path);
	doctor_fix("rm %s", quoted.data);
}

void doctor_enrolment(struct exam *exam)
{
	const struct account *account = exam->account;

	if (account->uid == 0) {
		doctor_find(exam, GRADE_FAIL, "sbshd does not serve root");
		doctor_fix("give the agent an account of its own");
		return;
	}
	if (streq(path_name(account->shell), SBSH_SHELL)) {
		check_shell(exam, account->shell);
	} else {
		doctor_find(exam, GRADE_FAIL, "its shell is %s", account->shell);
		doctor_fix("usermod -s \"$(command -v sbsh)\" %s", account->name);
	}
	if (!strv_contains(&account->groups, SBSH_GROUP)) {
		doctor_find(exam, GRADE_FAIL, "it is not in the group " SBSH_GROUP);
		doctor_fix("usermod -aG " SBSH_GROUP " %s", account->name);
	}
	for (size_t i = 0; i < ARRAY_LEN(powerful_groups); i++) {
		if (!strv_contains(&account->groups, powerful_groups[i]))
			continue;
		doctor_find(exam, GRADE_WARN, "it has the rights of the group %s",
		            powerful_groups[i]);
		doctor_fix("gpasswd -d %s %s", account->name, powerful_groups[i]);
	}
	check_own_variables(exam);
	doctor_ok(exam, "it has the shell and the group");
}

/* From OpenSSH 10.4, the keywords are in mixed case. */
static void split_lines(struct buf *text, struct strv *lines)
{
	for (char *rest = text->data, *line; (line = strsep(&rest, "\n"));) {
		for (char *letter = line; *letter && *letter != ' '; letter++)
			*letter = (char)tolower((unsigned char)*letter);
		strv_add(lines, line);
	}
}

static void fix_match(void)
{
	doctor_fix("reinstall sbsh if " DROP_IN " is missing; have sshd_config include it, "
	           "ahead of other Match blocks; reload sshd");
}

static void check_settings(struct exam *exam, const struct strv *lines)
{
	auto_buf struct buf unmatched = { 0 };

	for (size_t i = 0; i < ARRAY_LEN(sshd_settings); i++) {
		auto_free char *line =
			xasprintf("%s %s", sshd_settings[i].key, sshd_settings[i].value);

		if (strv_contains(lines, line))
			continue;
		if (sshd_settings[i].is_global) {
			doctor_find(exam, GRADE_WARN, "sshd does not have `%s`", line);
			doctor_fix("set that in /etc/ssh/sshd_config, and reload sshd");
		} else {
			buf_printf(&unmatched, " %s", sshd_settings[i].key);
		}
	}
	if (unmatched.len > 0) {
		doctor_find(exam, GRADE_FAIL, "these are on:%s", unmatched.data);
		fix_match();
	}
}

static void check_variables(struct exam *exam, const struct strv *lines)
{
	for (size_t i = 0; i < lines->len; i++) {
		const char *pattern = text_after(lines->items[i], "acceptenv ");

		for (size_t j = 0; pattern && j < ARRAY_LEN(loader_variables); j++) {
			if (fnmatch(pattern, loader_variables[j], 0) != 0)
				continue;
			doctor_find(exam, GRADE_FAIL, "clients may set %s", loader_variables[j]);
			fix_match();
			return;
		}
	}
}

static void check_sftp(struct exam *exam, const struct strv *lines)
{
	const char *key =
		strv_contains(lines, "forcecommand none") ? "subsystem " : "forcecommand ";

	for (size_t i = 0; i < lines->len; i++) {
		if (!text_after(lines->items[i], key) || !strstr(lines->items[i], " internal-sftp"))
			continue;
		doctor_find(exam, GRADE_FAIL, "sshd serves sftp itself, without the shell");
		fix_match();
	}
}

/* sshd writes its pid again at each reload. */
static void check_reloaded(struct exam *exam)
{
	struct stat settings;
	struct stat started;

	if (stat(DROP_IN, &settings) < 0 || stat(SSHD_PID_FILE, &started) < 0 ||
	    settings.st_mtime <= started.st_mtime)
		return;
	doctor_find(exam, GRADE_WARN, "sshd has not been reloaded since " DROP_IN " was written");
	doctor_fix("systemctl reload ssh");
}

void doctor_sshd(struct exam *exam)
{
	auto_free char *who =
		xasprintf("user=%s,host=localhost,addr=127.0.0.1", exam->account->name);
	auto_buf struct buf text = { 0 };
	auto_strv struct strv lines = { 0 };

	if (access(SSHD, X_OK) < 0) {
		doctor_skip(exam, "it is not installed");
		return;
	}
	if (doctor_run((const char *[]){ SSHD, "-T", "-C", who, NULL }, NULL, &text) != 0) {
		doctor_find(exam, GRADE_FAIL, "sshd cannot tell its settings: %s", buf_str(&text));
		doctor_fix("mend that until `sshd -t` passes");
		return;
	}
	split_lines(&text, &lines);
	check_settings(exam, &lines);
	check_variables(exam, &lines);
	check_sftp(exam, &lines);
	check_reloaded(exam);
	doctor_ok(exam, "its settings leave no way round the shell");
}

static bool names_module(const char *path)
{
	auto_buf struct buf text = { 0 };

	if (file_read(AT_FDCWD, path, PAM_FILE_MAX, &text) < 0)
		return false;
	for (char *rest = text.data, *line; (line = strsep(&rest, "\n"));)
		if (memmem(line, strcspn(line, "#"), "pam_sbsh.so", strlen("pam_sbsh.so")))
			return true;
	return false;
}

void doctor_pam(struct exam *exam)
{
	glob_t modules = { 0 };
	int missing = glob("{/usr,}/lib{/*,64,}/security/pam_sbsh.so", GLOB_BRACE, NULL, &modules);

	globfree(&modules);
	if (missing) {
		doctor_find(exam, GRADE_WARN, "pam_sbsh.so is not installed");
		doctor_fix("install sbsh, then: pam-auth-update --enable sbsh");
		return;
	}
	for (size_t i = 0; i < ARRAY_LEN(pam_files); i++) {
		if (names_module(pam_files[i]))
			continue;
		doctor_find(exam, GRADE_WARN,
		            "%s lacks pam_sbsh.so, so cron or sudo can skip the shell",
		            pam_files[i]);
		doctor_fix(
			"pam-auth-update --enable sbsh; for files edited by hand, see pam_sbsh(8)");
		return;
	}
	doctor_ok(exam, "pam_sbsh.so is enabled");
}
