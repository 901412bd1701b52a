#include "wire/messages.h"

#include <signal.h>
#include <sys/wait.h>

#include "base/contract.h"
#include "base/error.h"

#define STATUS_MAX 255

const int forwarded_signals[] = {
	SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGWINCH, 0,
};

static bool has_login_details(const struct request *request)
{
	return request->key[0] || request->columns;
}

void request_pack(const struct request *request, struct buf *out)
{
	pack_u32(out, request->version);
	pack_str(out, request->line);
	pack_strv(out, &request->args);
	pack_strv(out, &request->env);
	pack_str(out, request->origin);
	pack_str(out, request->remote);
	pack_str(out, request->session);
	if (!has_login_details(request))
		return;
	pack_str(out, request->key);
	pack_u32(out, request->columns);
	pack_u32(out, request->rows);
}

bool request_unpack(const struct message *message, struct request *ret_request)
{
	struct reader in = message_reader(message);

	*ret_request = (struct request){ .version = reader_u32(&in), .key = "" };
	ret_request->line = reader_str(&in);
	reader_strv(&in, &ret_request->args);
	reader_strv(&in, &ret_request->env);
	ret_request->origin = reader_str(&in);
	ret_request->remote = reader_str(&in);
	ret_request->session = reader_str(&in);
	if (in.left > 0) {
		ret_request->key = reader_str(&in);
		ret_request->columns = reader_u32(&in);
		ret_request->rows = reader_u32(&in);
		in.bad |= !has_login_details(ret_request);
	}
	return reader_finish(&in) && ret_request->version == WIRE_VERSION &&
	       (message->type == MESSAGE_REQUEST || message->type == MESSAGE_ADMIT) &&
	       (message->fd_count == STREAM_COUNT || message->fd_count == STREAM_COUNT + 1);
}

void request_free(struct request *request)
{
	strv_free(&request->args);
	strv_free(&request->env);
}

int answer_send(struct channel *channel, enum message_type type, const struct answer *answer)
{
	auto_buf struct buf out = { 0 };

	pack_u32(&out, answer->status);
	pack_str(&out, answer->reason);
	pack_str(&out, answer->message);
	return channel_send(channel, type, &out, NULL);
}

int failure_send(struct channel *channel, enum message_type type, const char *reason)
{
	auto_free char *message = said(reason);

	return answer_send(channel, type, &(struct answer){ STATUS_FAILED, reason, message });
}

bool answer_unpack(const struct message *message, struct answer *ret_answer)
{
	struct reader in = message_reader(message);

	ret_answer->status = reader_u32(&in);
	ret_answer->reason = reader_str(&in);
	ret_answer->message = reader_str(&in);
	return reader_finish(&in) && ret_answer->status <= STATUS_MAX;
}

int signal_unpack(const struct message *message)
{
	struct reader in = message_reader(message);
	uint32_t number = reader_u32(&in);
	const int *known = forwarded_signals;

	if (message->type != MESSAGE_SIGNAL || !reader_finish(&in))
		return 0;
	while (*known && (uint32_t)*known != number)
		known++;
	return signal_is_job_control((int)number) ? (int)number : *known;
}

bool signal_is_job_control(int number)
{
	return number == SIGTSTP || number == SIGCONT;
}

void command_pack(const struct command *command, struct buf *out)
{
	pack_str(out, command->line);
	pack_strv(out, &command->args);
	pack_strv(out, &command->env);
	for (size_t i = 0; i < STREAM_COUNT; i++)
		pack_u32(out, command->streams[i]);
	pack_bytes(out, command->shell_state.data, command->shell_state.len);
}

int command_send(struct channel *channel, const struct command *command)
{
	auto_buf struct buf out = { 0 };

	command_pack(command, &out);
	return channel_send(channel, MESSAGE_COMMAND, &out, NULL);
}

bool command_unpack(const struct message *message, struct command *ret_command)
{
	struct reader in = message_reader(message);

	*ret_command = (struct command){ .line = reader_str(&in) };
	reader_strv(&in, &ret_command->args);
	reader_strv(&in, &ret_command->env);
	for (size_t i = 0; i < STREAM_COUNT; i++)
		ret_command->streams[i] = reader_u32(&in);
	ret_command->shell_state = reader_bytes(&in);
	return reader_finish(&in) &&
	       (message->type == MESSAGE_COMMAND || message->type == MESSAGE_EXPECTED_ENV);
}

void command_free(struct command *command)
{
	strv_free(&command->args);
	strv_free(&command->env);
}

int exec_report_send(struct channel *channel, const struct exec_report *report)
{
	auto_buf struct buf out = { 0 };

	pack_u32(&out, report->pid);
	pack_u32(&out, report->ppid);
	pack_u32(&out, report->allowed);
	pack_u32(&out, report->listed);
	pack_u32(&out, report->unverified);
	pack_str(&out, report->path);
	pack_str(&out, report->rule);
	pack_str(&out, report->approval ? report->approval : "");
	pack_strv(&out, &report->argv);
	return channel_send(channel, MESSAGE_EXEC, &out, NULL);
}

bool exec_report_unpack(const struct message *message, struct exec_report *ret_report)
{
	struct reader in = message_reader(message);

	*ret_report = (struct exec_report){ .pid = reader_u32(&in) };
	ret_report->ppid = reader_u32(&in);
	ret_report->allowed = reader_u32(&in);
	ret_report->listed = reader_u32(&in);
	ret_report->unverified = reader_u32(&in);
	ret_report->path = reader_str(&in);
	ret_report->rule = reader_str(&in);
	ret_report->approval = reader_str(&in);
	reader_strv(&in, &ret_report->argv);
	return reader_finish(&in);
}

int exit_report_send(struct channel *channel, const struct exit_report *report)
{
	auto_buf struct buf out = { 0 };

	pack_u32(&out, report->pid);
	pack_u32(&out, report->status);
	return channel_send(channel, MESSAGE_EXIT, &out, NULL);
}

bool exit_report_unpack(const struct message *message, struct exit_report *ret_report)
{
	struct reader in = message_reader(message);

	ret_report->pid = reader_u32(&in);
	ret_report->status = reader_u32(&in);
	return reader_finish(&in);
}

void output_report_pack(const struct output_report *report, struct buf *out)
{
	pack_u32(out, report->stream);
	pack_bytes(out, report->data.data, report->data.len);
}

int output_report_send(struct channel *channel, const struct output_report *report)
{
	auto_buf struct buf out = { 0 };

	output_report_pack(report, &out);
	return channel_send(channel, MESSAGE_OUTPUT, &out, NULL);
}

bool output_report_unpack(const struct message *message, struct output_report *ret_report)
{
	struct reader in = message_reader(message);

	ret_report->stream = reader_u32(&in);
	ret_report->data = reader_bytes(&in);
	return reader_finish(&in) && ret_report->stream < STREAM_COUNT;
}

static int send_outcome_as(struct channel *channel, enum message_type type,
                           const struct outcome *outcome, int fd)
{
	auto_buf struct buf out = { 0 };

	pack_u32(&out, outcome->status);
	pack_u32(&out, outcome->ending);
	pack_u64(&out, outcome->cpu_us);
	pack_u64(&out, outcome->peak_memory);
	pack_u64(&out, outcome->not_captured);
	pack_u32(&out, outcome->signs);
	pack_u32(&out, outcome->ended_jobs);
	pack_u32(&out, outcome->only_init_left);
	return channel_send(channel, type, &out, &(struct fd_list){ { fd }, fd >= 0 });
}

int outcome_send(struct channel *channel, const struct outcome *outcome)
{
	return send_outcome_as(channel, MESSAGE_FINISHED, outcome, -1);
}

int outcome_send_returned(struct channel *channel, const struct outcome *outcome)
{
	return send_outcome_as(channel, MESSAGE_RETURNED, outcome, -1);
}

int outcome_send_detached(struct channel *channel, const struct outcome *outcome, int fd)
{
	return send_outcome_as(channel, MESSAGE_DETACHED, outcome, fd);
}

bool outcome_unpack(const struct message *message, struct outcome *ret_outcome)
{
	struct reader in = message_reader(message);
	struct outcome outcome;

	outcome.status = reader_u32(&in);
	outcome.ending = reader_u32(&in);
	outcome.cpu_us = reader_u64(&in);
	outcome.peak_memory = reader_u64(&in);
	outcome.not_captured = reader_u64(&in);
	outcome.signs = reader_u32(&in);
	outcome.ended_jobs = reader_u32(&in);
	outcome.only_init_left = reader_u32(&in);
	if (!reader_finish(&in) || outcome.status > STATUS_MAX || outcome.ending >= ENDING_COUNT)
		return false;
	*ret_outcome = outcome;
	return true;
}

struct outcome outcome_of_wait(int wait_status)
{
	if (WIFSIGNALED(wait_status))
		return (struct outcome){ .status = STATUS_SIGNAL_BASE + WTERMSIG(wait_status),
			                 .ending = ENDING_SIGNAL };
	return (struct outcome){ .status = WEXITSTATUS(wait_status), .ending = ENDING_EXIT };
}
