#include "ctl/log/running.h"

#include <stdio.h>

#include "audit/actor.h"

/* The log may be a user's, whose logger must not keep root listing for ever. */
#define COMMANDS_MAX 65536

static int connect_if_running(void *log_path, struct error *err)
{
	return logger_connect_if_running(log_path, err);
}

static struct logger_client client_of(const char *log_path)
{
	struct logger_client logger = logger_client_of(-1);

	logger.connect = connect_if_running;
	logger.context = (char *)log_path;
	return logger;
}

/* Where no logger runs, neither does a command, and the answer is empty. */
static int ask_about(struct logger_client *logger, enum logger_message type, const char *id,
                     struct reader *ret_answer, struct error *err)
{
	auto_buf struct buf body = { 0 };

	*ret_answer = reader_of("", 0);
	pack_str(&body, id);
	if (type == LOGGER_STOP) {
		auto_free char *by = actor_name();

		pack_str(&body, by);
	}

	int result = logger_ask(logger, type, &body, ret_answer, err);

	return result == -ESRCH ? 0 : result;
}

static bool unpack(struct reader *in, struct running_command *ret_command)
{
	snprintf(ret_command->id, sizeof(ret_command->id), "%s", reader_str(in));
	snprintf(ret_command->user, sizeof(ret_command->user), "%s", reader_str(in));
	ret_command->pid = reader_u32(in);
	ret_command->started_us = reader_u64(in);
	ret_command->line_len = reader_u64(in);
	snprintf(ret_command->line, sizeof(ret_command->line), "%s", reader_str(in));
	return reader_finish(in) && record_is_id(ret_command->id);
}

static int compare_age(const void *left, const void *right)
{
	uint64_t a = ((const struct running_command *)left)->started_us;
	uint64_t b = ((const struct running_command *)right)->started_us;

	return (a > b) - (a < b);
}

int running_commands_read(struct running_commands *commands, const char *log_path,
                          struct error *err)
{
	auto_logger_client struct logger_client logger = client_of(log_path);
	struct running_command command = { 0 };
	struct reader answer;

	while (commands->len < COMMANDS_MAX) {
		TRY(ask_about(&logger, LOGGER_LIST, command.id, &answer, err));
		if (!unpack(&answer, &command))
			break;
		commands->entries =
			xreallocarray(commands->entries, commands->len + 1, sizeof(command));
		commands->entries[commands->len++] = command;
	}
	if (commands->len > 0)
		qsort(commands->entries, commands->len, sizeof(command), compare_age);
	return 0;
}

void running_commands_free(struct running_commands *commands)
{
	free(commands->entries);
}

int running_command_stop(const char *log_path, const char *id, struct error *err)
{
	auto_logger_client struct logger_client logger = client_of(log_path);
	struct reader answer;

	return ask_about(&logger, LOGGER_STOP, id, &answer, err);
}
