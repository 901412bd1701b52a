/* sbsh-record: hands pam_sbsh.so's `login` or `logout` to the logger. Silent unless it fails. */
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "audit/logger_client.h"
#include "base/contract.h"
#include "base/signals.h"
#include "base/text.h"
#include "pam/recorder.h"

/* Whoever called su must not be able to stop this process, or limit a logger that it starts. */
static int leave_caller(struct error *err)
{
	if (setresuid(0, 0, 0) < 0 || setresgid(0, 0, 0) < 0)
		return error_set(err, errno, "only a service that runs as root can record logins");
	setsid();
	signals_reset();
	signal(SIGXFSZ, SIG_IGN);
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){ RLIM_INFINITY, RLIM_INFINITY });
	umask(022);
	return 0;
}

static const char *or_null(const char *text)
{
	return text[0] ? text : NULL;
}

static json_t *make_record(char **argv)
{
	const char *reason = or_null(argv[ARGUMENT_REASON]);
	json_t *record = record_fields(argv[ARGUMENT_EVENT]);

	record_text(record, "service", argv[ARGUMENT_SERVICE]);
	record_text(record, "remote", or_null(argv[ARGUMENT_REMOTE]));
	record_text(record, "caller", or_null(argv[ARGUMENT_CALLER]));
	record_text(record, "tty", or_null(argv[ARGUMENT_TTY]));
	if (streq(argv[ARGUMENT_EVENT], "login"))
		record_set(record, "allowed", json_boolean(!reason));
	if (reason)
		record_text(record, "reason", reason);
	return record;
}

static int write_record(char **argv, struct error *err)
{
	json_auto_t *record = make_record(argv);
	struct logger_binding binding = { .role = LOGGER_LOGIN, .user = argv[ARGUMENT_USER] };

	snprintf(binding.id, sizeof(binding.id), "%s", argv[ARGUMENT_ID]);
	return logger_append_once(argv[ARGUMENT_LOG], &binding, record, err);
}

int main(int argc, char **argv)
{
	struct error err;

	if (argc != ARGUMENT_COUNT)
		error_format(&err, 0, "sbsh-record is started by pam_sbsh.so of the same version");
	else if (leave_caller(&err) == 0 && write_record(argv, &err) == 0)
		return 0;
	say("%s", err.text);
	return STATUS_FAILED;
}
