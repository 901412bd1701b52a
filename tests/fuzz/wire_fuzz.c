/*
 * Any bytes as the body of each message, and as a stream of frames. What is taken as well formed
 * must be packed again to the same bytes, so no message has a part that its reader overlooks.
 */
#include <errno.h>
#include <signal.h>

#include "base/clock.h"
#include "base/fd.h"
#include "fuzz.h"
#include "supervisor/parking.h"
#include "verdict/ruleset.h"
#include "wire/editor.h"
#include "wire/messages.h"
#include "wire/network.h"
#include "wire/shell_state.h"

#define INPUT_BYTES_MAX 32768 /* What a socket takes without a reader. */
#define FRAME_BYTES_MAX 300

static struct channel sender;
static struct channel receiver;

/* Appends the body of what has just been sent. */
static bool sent(int result, struct buf *out)
{
	struct message message;

	require(result == 0 && channel_fill(&receiver) == 0);
	require(channel_next(&receiver, &message) == 1);
	buf_add(out, message.body.data, message.body.len);
	return true;
}

static bool echo_request(struct message *message, struct buf *out)
{
	struct request request;

	message->type = MESSAGE_REQUEST;

	bool valid = request_unpack(message, &request);

	if (valid)
		request_pack(&request, out);
	request_free(&request);
	return valid;
}

static bool echo_answer(struct message *message, struct buf *out)
{
	struct answer answer;

	if (!answer_unpack(message, &answer))
		return false;
	require(answer.status <= UINT8_MAX);
	return sent(answer_send(&sender, MESSAGE_ANSWER, &answer), out);
}

static bool echo_signal(struct message *message, struct buf *out)
{
	message->type = MESSAGE_SIGNAL;

	int number = signal_unpack(message);

	require(number != SIGKILL && number != SIGSTOP && number >= 0 && number < NSIG);
	return number && sent(channel_offer(&sender, MESSAGE_SIGNAL, (uint32_t)number), out);
}

static bool echo_command(struct message *message, struct buf *out)
{
	struct command command;

	message->type = MESSAGE_COMMAND;

	bool valid =
		command_unpack(message, &command) && sent(command_send(&sender, &command), out);

	command_free(&command);
	return valid;
}

static bool echo_exec(struct message *message, struct buf *out)
{
	struct exec_report report;
	bool valid = exec_report_unpack(message, &report) &&
	             sent(exec_report_send(&sender, &report), out);

	strv_free(&report.argv);
	return valid;
}

static bool echo_exit(struct message *message, struct buf *out)
{
	struct exit_report report;

	return exit_report_unpack(message, &report) &&
	       sent(exit_report_send(&sender, &report), out);
}

static bool echo_output(struct message *message, struct buf *out)
{
	struct output_report report;

	if (!output_report_unpack(message, &report))
		return false;
	require(report.stream == 1 || report.stream == 2);
	return sent(output_report_send(&sender, &report), out);
}

static bool echo_outcome(struct message *message, struct buf *out)
{
	struct outcome outcome;

	if (!outcome_unpack(message, &outcome))
		return false;
	require(outcome.status <= UINT8_MAX && outcome.ending < ENDING_COUNT);
	return sent(outcome_send(&sender, &outcome), out);
}

static bool echo_park_request(struct message *message, struct buf *out)
{
	struct park_request park_request;

	message->type = MESSAGE_PARK_REQUEST;
	if (!park_request_unpack(message, &park_request))
		return false;
	pack_u32(out, park_request.parked_max);
	pack_str(out, park_request.session);
	pack_u32(out, park_request.keeps_files);
	pack_bytes(out, park_request.expected_env.data, park_request.expected_env.len);
	return true;
}

static bool echo_editor(struct message *message, struct buf *out)
{
	struct bytes body;

	message->type = EDITOR_LINE;
	require(channel_forward(&sender, message) == 0);
	return editor_message_wait(&receiver, NO_DEADLINE, &body) == EDITOR_LINE &&
	       sent(editor_message_send(&sender, EDITOR_LINE, body.data, body.len), out);
}

static bool echo_text(struct message *message, struct buf *out)
{
	const char *text = network_text_unpack(message);

	return text && sent(network_text_send(&sender, NETWORK_NOTICE, text), out);
}

static bool echo_http(struct message *message, struct buf *out)
{
	struct http_report report;

	return http_report_unpack(message, &report) &&
	       sent(http_report_send(&sender, &report), out);
}

static bool echo_connect(struct message *message, struct buf *out)
{
	struct connect_report report;

	return connect_report_unpack(message, &report) &&
	       sent(connect_report_send(&sender, &report), out);
}

static bool echo_settings(struct message *message, struct buf *out)
{
	struct reader in = message_reader(message);
	struct proxy_settings settings = proxy_settings_read(&in);

	proxy_settings_pack(&settings, out);
	return reader_finish(&in);
}

static bool echo_grant(struct message *message, struct buf *out)
{
	struct reader in = message_reader(message);
	struct secret_grant grant = secret_grant_read(&in);

	secret_grant_pack(&grant, out);
	net_rules_free(&grant.hosts);
	return reader_finish(&in);
}

static bool echo_shell_state(struct message *message, struct buf *out)
{
	auto_shell_state struct shell_state shell_state = shell_state_new(true);

	if (!shell_state_unpack(message->body, &shell_state)) {
		require(shell_state.interactive && shell_state.first_line == 1 &&
		        !shell_state.storage.data);
		return false;
	}
	require(shell_state.fate <= FATE_EXITED);
	shell_state_pack(&shell_state, out);
	return true;
}

/* Each packs into out what it has unpacked, or returns false. */
static bool (*const echoes[])(struct message *message, struct buf *out) = {
	echo_request, echo_answer,      echo_signal,       echo_command,
	echo_exec,    echo_exit,        echo_output,       echo_outcome,
	echo_text,    echo_http,        echo_connect,      echo_settings,
	echo_grant,   echo_shell_state, echo_park_request, echo_editor,
};

/* A flag comes back as 0 or 1. */
static bool same_but_for_flags(struct bytes body, const struct buf *echo)
{
	for (size_t at = 0; at < body.len && at < echo->len; at++)
		if (echo->data[at] != body.data[at] && (unsigned char)echo->data[at] > 1)
			return false;
	return echo->len == body.len;
}

static void check_bodies(struct bytes body)
{
	for (size_t i = 0; i < ARRAY_LEN(echoes); i++) {
		struct message message = { .body = body, .fd_count = STREAM_COUNT };
		auto_buf struct buf echo = { 0 };
		auto_buf struct buf again = { 0 };

		if (!echoes[i](&message, &echo))
			continue;
		require(same_but_for_flags(body, &echo));
		message.body = buf_bytes(&echo);
		require(echoes[i](&message, &again) &&
		        bytes_equal(message.body, buf_bytes(&again)));
	}
}

/* What channel_next() must say while the last held_back bytes have not arrived. */
static int next_expected(struct reader *expected, size_t held_back, struct message *ret_message)
{
	struct reader in = reader_of(expected->next, expected->left - held_back);
	uint32_t type = reader_u32(&in);
	uint32_t len = reader_u32(&in);
	uint32_t fd_count = reader_u32(&in);

	if (in.bad)
		return 0;
	if (len > FRAME_BYTES_MAX || fd_count > 0)
		return len > FRAME_BYTES_MAX ? -EMSGSIZE : -EPROTO;
	if (len > in.left)
		return 0;
	*ret_message = (struct message){ type, { in.next, len }, 0 };
	*expected = reader_of(in.next + len, in.left - len + held_back);
	return 1;
}

/* However the stream is cut, each message comes whole, once, and as soon as it can. */
static void check_framing(struct bytes stream)
{
	struct reader expected = reader_of(stream.data, stream.len);
	int result = 0;

	receiver.bytes_max = FRAME_BYTES_MAX;
	while (stream.len > 0 && result == 0) {
		struct bytes piece = fuzz_take_piece(&stream);
		struct message message;
		struct message wanted;

		require(fd_write_all(sender.fd, piece.data, piece.len) == 0);
		require(channel_fill(&receiver) == 0);
		do {
			result = channel_next(&receiver, &message);
			require(result == next_expected(&expected, stream.len, &wanted));
			require(result <= 0 || (message.type == wanted.type &&
			                        bytes_equal(message.body, wanted.body)));
		} while (result > 0);
	}
	buf_resize(&receiver.received, 0);
	receiver.consumed = 0;
	receiver.bytes_max = MESSAGE_BYTES_MAX;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct bytes input = { (const char *)data, size };

	if (size > INPUT_BYTES_MAX)
		return 0;
	if (!sender.bytes_max)
		require(channel_pair(&sender, &receiver) == 0);
	check_bodies(input);
	check_framing(input);
	return 0;
}
