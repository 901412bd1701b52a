#include "ctl/approve/loggers.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "audit/actor.h"
#include "audit/files.h"
#include "base/clock.h"
#include "base/contract.h"
#include "base/fd.h"
#include "base/socket_file.h"

#define DAEMON_PATIENCE_MS 30000

static int connect_as_owner(void *log_path, struct error *err)
{
	return logger_connect(log_path, &(struct logger_binding){ .role = LOGGER_OWNER }, err);
}

int approve_socket_connect(void)
{
	auto_close int dir_fd = open(DAEMON_DIR, O_PATH | O_DIRECTORY | O_CLOEXEC);

	return dir_fd < 0 ? -errno : socket_file_connect(dir_fd, APPROVE_SOCKET_NAME);
}

static int connect_as_approver(void *context, struct error *err)
{
	auto_channel struct channel daemon = channel_of(approve_socket_connect());
	struct message answer;
	int result = daemon.fd < 0
	                     ? daemon.fd
	                     : channel_wait(&daemon, clock_deadline(DAEMON_PATIENCE_MS), &answer);

	(void)context;
	if (result < 0)
		return error_set(err, -result, "cannot reach sbshd");

	struct reader in = message_reader(&answer);

	if (answer.type != LOGGER_DONE || answer.fd_count != 1)
		return error_msg(err, "%s", reader_str(&in));
	return channel_take_fds(&daemon, &answer).fds[0];
}

/* Takes over log_path, which is NULL for sbshd's logger. */
static int add_logger(struct loggers *loggers, char *log_path, struct error *err)
{
	struct logger_client logger = logger_client_of(-1);
	auto_free char *owned = log_path;

	logger.connect = log_path ? connect_as_owner : connect_as_approver;
	logger.context = log_path;
	TRY(logger_reconnect(&logger, err));
	logger.context = take_ptr(&owned);
	loggers->items[loggers->len++] = logger;
	return 0;
}

int loggers_open(struct loggers *loggers, const char *log, bool makes_log, struct error *err)
{
	auto_free char *path = log ? xstrdup(log) : audit_default_path();
	bool exists = path && (access(path, F_OK) == 0 || errno != ENOENT);

	if (log && !exists && !makes_log)
		return error_set(err, ENOENT, "cannot open %s", log);
	if (path && (exists || makes_log))
		TRY(add_logger(loggers, take_ptr(&path), err));
	if (!log && geteuid() != 0)
		(void)add_logger(loggers, NULL, &loggers->shut_out);
	return 0;
}

void loggers_close(struct loggers *loggers)
{
	for (size_t i = 0; i < loggers->len; i++) {
		logger_client_close(&loggers->items[i]);
		free(loggers->items[i].context);
	}
}

static int list_one(struct logger_client *logger, enum logger_list which, const char *user,
                    struct approval_list *list, struct error *err)
{
	char after[RECORD_ID_SIZE] = "";

	for (;;) {
		auto_buf struct buf body = { 0 };
		struct reader answer;

		pack_u32(&body, which);
		pack_str(&body, after);
		TRY(logger_ask(logger, LOGGER_LIST_APPROVALS, &body, &answer, err));

		bool is_waiting = reader_u32(&answer);
		json_auto_t *entry = answer.bad ? NULL : record_unpack(&answer);

		if (!record_is_id(approval_text(entry, "approval")))
			return 0;
		snprintf(after, sizeof(after), "%s", approval_text(entry, "approval"));
		if (user && !approval_has(entry, "user", user))
			continue;
		list->items = xreallocarray(list->items, list->len + 1, sizeof(*list->items));
		list->items[list->len++] =
			(struct approval){ logger, take_ptr(&entry), is_waiting };
	}
}

static int compare_age(const void *left, const void *right)
{
	uint64_t a = approval_number(((const struct approval *)left)->entry, "at");
	uint64_t b = approval_number(((const struct approval *)right)->entry, "at");

	return (a > b) - (a < b);
}

int loggers_list(struct loggers *loggers, enum logger_list which, const char *user,
                 struct approval_list *list, struct error *err)
{
	for (size_t i = 0; i < loggers->len; i++)
		TRY(list_one(&loggers->items[i], which, user, list, err));
	if (list->len > 0)
		qsort(list->items, list->len, sizeof(*list->items), compare_age);
	return 0;
}

void approval_list_free(struct approval_list *list)
{
	for (size_t i = 0; i < list->len; i++)
		json_decref(list->items[i].entry);
	free(list->items);
}

int approval_decide(const struct approval *approval, const char *decision, uint64_t duration_ms,
                    struct error *err)
{
	auto_free char *by = actor_name();
	auto_buf struct buf body = { 0 };
	struct reader answer;

	pack_str(&body, approval_text(approval->entry, "approval"));
	pack_str(&body, decision);
	pack_u64(&body, duration_ms);
	pack_str(&body, by);
	return logger_ask(approval->logger, LOGGER_DECIDE, &body, &answer, err);
}
