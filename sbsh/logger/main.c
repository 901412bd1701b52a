/*
 * sbsh-logger: the only writer of an audit log and of its copies in syslog. It opens no file.
 * audit/logger_connect.c starts it, as a user of its own where root owns the log.
 */
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/contract.h"
#include "base/rlimit.h"
#include "container/filter.h"
#include "logger/logger.h"

static int confine(struct error *err)
{
	TRY(spawn_begin(LOGGER_NAME, 0, err));
	signal(SIGHUP, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	/* The logger serves others than the process whose limits it has inherited. */
	rlimit_raise(RLIMIT_NOFILE);
	rlimit_raise(RLIMIT_FSIZE);
	if (fcntl(LOGGER_FD_LISTENER, F_SETFL, O_NONBLOCK) < 0)
		return error_set(err, errno, LOGGER_NAME " is started by sbshd and agent-sandbox");
	return filter_load(FILTER_LOGGER, err);
}

static int load(struct logger *logger, const char *log_path)
{
	struct stat head;

	if (fstat(LOGGER_FD_HEAD, &head) < 0)
		return -errno;
	logger->syslog = syslog_sink_of(head.st_uid);
	logger->refusals.fd = LOGGER_FD_REFUSALS;
	logger->grants.fd = LOGGER_FD_GRANTS;
	TRY(log_file_init(&logger->log, log_path, LOGGER_FD_LOG, LOGGER_FD_HEAD));

	/* A full disk is reported for each record, by a logger that runs. */
	int locked = log_file_lock(&logger->log);

	log_file_unlock(&logger->log);
	if (locked < 0 && locked != -ENOSPC && locked != -EDQUOT && locked != -EFBIG)
		return locked;
	return clients_load(&logger->clients, LOGGER_FD_CLIENTS, logger->log.head.seq);
}

int main(int argc, char **argv)
{
	static struct logger logger; /* It is never released. */
	struct error err;

	if (confine(&err) < 0) {
		say("%s", err.text);
		return STATUS_FAILED;
	}
	if (argc != 2 || load(&logger, argv[1]) < 0)
		return STATUS_FAILED;
	logger_serve(&logger, LOGGER_FD_LISTENER);
	_exit(0);
}
