/* The checks of sbshctl doctor. Each reports at least one finding, and changes nothing. */
#pragma once

#include <jansson.h>

#include "policy/policy.h"

enum grade {
	GRADE_OK,
	GRADE_SKIP,
	GRADE_WARN, /* sbsh works, with less protection or comfort than it could have. */
	GRADE_FAIL, /* Commands cannot run, or a promise does not hold. */
	GRADE_COUNT,
};

struct exam {
	const char *topic; /* Of the check that is running. */
	size_t topic_findings;
	size_t counts[GRADE_COUNT];
	struct policy *policy;         /* NULL if it is broken. */
	const struct account *account; /* NULL during the checks of the host. */
	json_t *start;                 /* The record of the account's trial command, if it ran. */
};

/* Says nothing if this check has already reported something. */
PRINTF(2, 3) void doctor_ok(struct exam *exam, const char *format, ...);
PRINTF(2, 3) void doctor_skip(struct exam *exam, const char *format, ...);
/* A warning or a failure. doctor_fix() follows each. */
PRINTF(3, 4) void doctor_find(struct exam *exam, enum grade grade, const char *format, ...);
PRINTF(1, 2) void doctor_fix(const char *format, ...);

/*
 * Runs a program with no input and a bare environment, as the account if one is given, and collects
 * both its outputs. Returns its status, which is that of a timeout after two minutes.
 */
int doctor_run(const char *const *argv, const struct account *account, struct buf *out);

void doctor_kernel(struct exam *exam);
void doctor_cgroups(struct exam *exam);
void doctor_apparmor(struct exam *exam);
void doctor_policy(struct exam *exam);
void doctor_permissions(struct exam *exam);
void doctor_syslog(struct exam *exam);
void doctor_proxy(struct exam *exam);
void doctor_privileges(struct exam *exam);
void doctor_pam(struct exam *exam);
void doctor_docker(struct exam *exam);
void doctor_sandbox(struct exam *exam);

void doctor_enrolment(struct exam *exam);
void doctor_sshd(struct exam *exam);
void doctor_command(struct exam *exam);
void doctor_protections(struct exam *exam);
void doctor_credentials(struct exam *exam);
void doctor_image(struct exam *exam);
