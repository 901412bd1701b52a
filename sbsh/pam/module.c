/*
 * pam_sbsh.so: keeps sbsh's accounts to the services that start the login shell, and records their
 * logins. It refuses or abstains, and never admits. It runs in the service's own process, so it
 * links nothing of the rest of sbsh, whose allocators exit.
 */
#include <security/pam_ext.h>
#include <security/pam_modules.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <syslog.h>
#include <unistd.h>

#include "base/contract.h"
#include "base/text.h"
#include "pam/enrolment.h"
#include "pam/recorder.h"
#include "pam/sftp_guard.h"

#define EXPORTED __attribute__((visibility("default")))
#define SHELL_SERVICES "sshd,login,remote,su,su-l,runuser-l"
/* systemd asks for this at every login, so its refusal says nothing about the agent. */
#define ROUTINE_SERVICE "systemd-user"
#define PACKAGED_RECORDER "/usr/libexec/sbsh/sbsh-record"
#define LOCAL_RECORDER "/usr/local/libexec/sbsh/sbsh-record"
/* The name under which the handle keeps the id of a recorded login. */
#define LOGIN_ID "sbsh_login_id"

struct call {
	pam_handle_t *pam;
	int flags;
	int argc;
	const char **argv;
};

static const char *option(const struct call *call, const char *prefix, const char *otherwise)
{
	for (int i = call->argc - 1; i >= 0; i--)
		if (strncmp(call->argv[i], prefix, strlen(prefix)) == 0)
			return call->argv[i] + strlen(prefix);
	return otherwise;
}

static const char *item(const struct call *call, int type)
{
	const void *value = NULL;

	return pam_get_item(call->pam, type, &value) == PAM_SUCCESS && value ? value : "";
}

static bool record(const struct call *call, const char *user, const char *event, const char *id,
                   const char *reason)
{
	const char *usual = access(LOCAL_RECORDER, F_OK) == 0 ? LOCAL_RECORDER : PACKAGED_RECORDER;
	const char *argv[ARGUMENT_COUNT + 1] = {
		option(call, "recorder=", usual),
		[ARGUMENT_LOG] = option(call, "log=", SYSTEM_LOG),
		[ARGUMENT_EVENT] = event,
		[ARGUMENT_ID] = id,
		[ARGUMENT_USER] = user,
		[ARGUMENT_SERVICE] = item(call, PAM_SERVICE),
		[ARGUMENT_REMOTE] = item(call, PAM_RHOST),
		[ARGUMENT_CALLER] = item(call, PAM_RUSER),
		[ARGUMENT_TTY] = item(call, PAM_TTY),
		[ARGUMENT_REASON] = reason,
	};

	return recorder_run(call->pam, argv);
}

/* Why the account may not use this service, or NULL. */
static const char *objection(const struct call *call, enum enrolment enrolment)
{
	const char *service = item(call, PAM_SERVICE);

	if (enrolment == ENROLMENT_SHELL_ONLY)
		return "it has sbsh as its shell but is not in the group " SBSH_GROUP
		       "; an administrator can add it with usermod -aG " SBSH_GROUP;
	if (enrolment == ENROLMENT_GROUP_ONLY)
		return "it is in the group " SBSH_GROUP " but has another shell; an administrator "
		       "can set the shell with usermod -s, or take it out with gpasswd -d";
	if (text_lists(SHELL_SERVICES, service) || text_lists(option(call, "allow=", ""), service))
		return NULL;
	return "this service would go round its login shell; use ssh or su";
}

/* Returns PAM_IGNORE for an account that is not ours, else PAM_SUCCESS or PAM_PERM_DENIED. */
static int judge(const struct call *call, int whom)
{
	const char *user = item(call, whom);
	const char *service = item(call, PAM_SERVICE);
	enum enrolment enrolment = enrolment_of(call->pam, user);

	if (enrolment == ENROLMENT_NONE)
		return PAM_IGNORE;

	const char *reason = objection(call, enrolment);

	if (!reason)
		return PAM_SUCCESS;
	pam_syslog(call->pam, LOG_NOTICE, "refused %s: %s", user, reason);
	if (strcmp(service, ROUTINE_SERVICE) != 0)
		record(call, user, "login", "", reason);
	if (!((unsigned)call->flags & PAM_SILENT))
		pam_error(call->pam, "sbsh: %s may not use %s: %s", user, service, reason);
	return PAM_PERM_DENIED;
}

static void free_id(pam_handle_t *pam, void *id, int status)
{
	(void)pam, (void)status;
	free(id);
}

static void record_login(const struct call *call)
{
	char *id;

	if (asprintf(&id, "%08x%08x", arc4random(), arc4random()) < 0)
		return;
	if (!record(call, item(call, PAM_USER), "login", id, "") ||
	    pam_set_data(call->pam, LOGIN_ID, id, free_id) != PAM_SUCCESS)
		free(id);
}

EXPORTED int pam_sm_acct_mgmt(pam_handle_t *pamh, int flags, int argc, const char **argv)
{
	int verdict = judge(&(struct call){ pamh, flags, argc, argv }, PAM_USER);

	return verdict == PAM_PERM_DENIED ? verdict : PAM_IGNORE;
}

static bool refuses_caller(const struct call *call)
{
	return item(call, PAM_RUSER)[0] && !text_lists(SHELL_SERVICES, item(call, PAM_SERVICE)) &&
	       judge(call, PAM_RUSER) == PAM_PERM_DENIED;
}

/*
 * This judges too. sudo does not ask the account modules about its target. And if its caller's
 * password has expired, pam_unix ends their stack early, and under NOPASSWD sudo goes on.
 */
EXPORTED int pam_sm_open_session(pam_handle_t *pamh, int flags, int argc, const char **argv)
{
	struct call call = { pamh, flags, argc, argv };
	int verdict = refuses_caller(&call) ? PAM_PERM_DENIED : judge(&call, PAM_USER);

	if (verdict == PAM_SUCCESS && streq(item(&call, PAM_SERVICE), "sshd") &&
	    !sftp_guard_load()) {
		pam_syslog(pamh, LOG_ERR, "cannot shut internal-sftp: %m");
		return PAM_SESSION_ERR;
	}
	if (verdict == PAM_SUCCESS)
		record_login(&call);
	return verdict == PAM_PERM_DENIED ? verdict : PAM_IGNORE;
}

/* Looks nothing up, so an account that has since been removed still gets its record. */
EXPORTED int pam_sm_close_session(pam_handle_t *pamh, int flags, int argc, const char **argv)
{
	struct call call = { pamh, flags, argc, argv };
	const void *id = NULL;

	if (pam_get_data(pamh, LOGIN_ID, &id) == PAM_SUCCESS && id) {
		record(&call, item(&call, PAM_USER), "logout", id, "");
		pam_set_data(pamh, LOGIN_ID, NULL, NULL);
	}
	return PAM_IGNORE;
}
