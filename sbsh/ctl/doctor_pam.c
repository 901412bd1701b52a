/* The doctor's check that pam_sbsh.so is installed and is asked. */
#include <fcntl.h>
#include <glob.h>

#include "base/fd.h"
#include "base/text.h"
#include "ctl/doctor.h"

#define PAM_FILE_MAX (1024UL * 1024)
#define ACCOUNT_FILE "/etc/pam.d/common-account"

static const char *const pam_files[] = { ACCOUNT_FILE, "/etc/pam.d/common-session",
	                                 "/etc/pam.d/common-session-noninteractive" };

/* The first line that has the word outside a comment, or 0. */
static size_t line_with(const char *path, const char *word)
{
	auto_buf struct buf text = { 0 };
	size_t number = 1;

	if (file_read(AT_FDCWD, path, PAM_FILE_MAX, &text) < 0)
		return 0;
	for (char *rest = text.data, *line; (line = strsep(&rest, "\n")); number++)
		if (memmem(line, strcspn(line, "#"), word, strlen(word)))
			return number;
	return 0;
}

/* The profile would take the place of this stand-in for a primary module, and admit nobody. */
static void advise_enabling(void)
{
	if (line_with(ACCOUNT_FILE, "[default=1]"))
		doctor_fix("add the lines of pam_sbsh(8) by hand");
	else
		doctor_fix(
			"pam-auth-update --enable sbsh; for files edited by hand, see pam_sbsh(8)");
}

void doctor_pam(struct exam *exam)
{
	glob_t modules = { 0 };
	int missing = glob("{/usr,}/lib{/*,64,}/security/pam_sbsh.so", GLOB_BRACE, NULL, &modules);
	size_t unix_line = line_with(ACCOUNT_FILE, "pam_unix.so");

	globfree(&modules);
	if (missing) {
		doctor_find(exam, GRADE_WARN, "pam_sbsh.so is not installed");
		doctor_fix("install sbsh, then see pam_sbsh(8)");
		return;
	}
	for (size_t i = 0; i < ARRAY_LEN(pam_files); i++) {
		if (line_with(pam_files[i], "pam_sbsh.so"))
			continue;
		doctor_find(exam, GRADE_WARN,
		            "%s lacks pam_sbsh.so, so cron or sudo can skip the shell",
		            pam_files[i]);
		advise_enabling();
		return;
	}
	if (unix_line && unix_line < line_with(ACCOUNT_FILE, "pam_sbsh.so")) {
		doctor_find(exam, GRADE_WARN,
		            ACCOUNT_FILE " has pam_unix.so first, so an account whose password has "
		                         "expired can use sudo");
		doctor_fix("move the line of pam_sbsh.so to the top");
		return;
	}
	doctor_ok(exam, "pam_sbsh.so is enabled");
}
