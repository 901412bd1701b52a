/* Whether an account is sbsh's. Part of the module, so nothing here may exit. */
#pragma once

#include <security/pam_modules.h>

enum enrolment {
	ENROLMENT_NONE,
	ENROLMENT_WHOLE,
	ENROLMENT_SHELL_ONLY,
	ENROLMENT_GROUP_ONLY,
};

/*
 * Root has none, and neither has an account that NSS cannot tell about. For an account with another
 * shell, this looks up the account and the group sbsh, and nothing more.
 */
enum enrolment enrolment_of(pam_handle_t *pam, const char *user);
