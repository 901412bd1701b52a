/* sbsh-record: writes one `login` or `logout` record for pam_sbsh.so. Silent unless it fails. */
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "audit/log.h"
#include "base/contract.h"
#include "base/fd.h"
#include "base/signals.h"
#include "base/text.h"
#include "pam/recorder.h"

/* Whoever called su must not be able to stop this process while it holds the log's lock. */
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
	char own_id[RECORD_ID_SIZE];

	record_new_id(own_id);

	json_t *record = record_new(argv[ARGUMENT_EVENT], argv[ARGUMENT_USER],
	                            or_null(argv[ARGUMENT_ID]) ?: own_id);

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

/* A login that cannot be counted is still worth its record. */
static void count_against(struct audit_log *log, const char *user)
{
	struct error ignored;
	auto_close int state_fd = audit_open_state(log->path, &ignored);
	int fd = state_fd < 0 ? state_fd : audit_open_share(log->path, state_fd, user, &ignored);

	if (fd >= 0)
		share_begin(&log->share, fd, user);
}

static int write_record(char **argv, struct error *err)
{
	json_auto_t *record = make_record(argv);
	struct audit_log *log = NULL;
	int result = audit_open(argv[ARGUMENT_LOG], &log, err);

	if (result < 0)
		return result;
	count_against(log, argv[ARGUMENT_USER]);
	result = audit_append(log, record, err);
	audit_close(log);
	return result;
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
