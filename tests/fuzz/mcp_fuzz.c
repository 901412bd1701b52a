/*
 * Any bytes as a client's side of a session. Every answer is a well-formed line, and whatever a
 * file tool is given stays one literal operand. Workers and commands are replaced by stand-ins
 * that need no process.
 */
#include "mcp/mcp.h"

#include <sys/param.h>

#include "base/text.h"
#include "fuzz.h"
#include "mcp/tool_command.h"
#include "mcp/workers.h"
#include "syntax/syntax.h"

#define FIRST_CONTENT "alpha\nbeta beta\r\n\xff gamma"
#define CONTENT_BYTES_MAX 65536

static struct buf file;

void workers_start(struct workers *workers, work_fn *work, const struct tool_context *context,
                   const struct rpc_request *request, struct buf *answer)
{
	(void)workers;
	work(context, request, answer);
}

size_t workers_watch(const struct workers *workers, struct pollfd ret_fds[WORKERS_MAX])
{
	(void)workers, (void)ret_fds;
	return 0;
}

void workers_collect(struct workers *workers, const struct pollfd fds[WORKERS_MAX],
                     struct buf *answers)
{
	(void)workers, (void)fds, (void)answers;
}

void workers_cancel(struct workers *workers, const json_t *id)
{
	(void)workers, (void)id;
}

void workers_cancel_all(struct workers *workers)
{
	(void)workers;
}

static void check_file_command(const char *text)
{
	auto_arena struct arena arena = { 0 };
	struct syntax_error error;
	struct syntax_line line;

	require(syntax_parse(&arena, text, strlen(text), 0, &line, &error) == SYNTAX_OK);
	require(line.commands && !line.not_plain);
	for (const struct syntax_command *command = line.commands; command;
	     command = command->next) {
		const char *program = command->words[0].text;
		size_t operand = streq(program, "cat") ? 1 : streq(program, "mkdir") ? 2 : 4;

		require(operand < 4 || streq(program, "sbsh"));
		require(command->word_count == operand + 1);
		require(command->words[operand].text[0] != '-');
	}
}

/* There is one file, which every path names, and no directory until mkdir has been asked for. */
void tool_command_run(const struct client *client, struct tool_command *tool_command)
{
	(void)client;
	if (tool_command->input || tool_command->stops_at_max)
		check_file_command(tool_command->line);
	if (!tool_command->input) {
		excerpt_add(&tool_command->out, buf_str(&file), file.len);
	} else if (text_after(tool_command->line, "sbsh write ") &&
	           strchr(tool_command->line, '/')) {
		excerpt_add(&tool_command->err, strerror(ENOENT), strlen(strerror(ENOENT)));
		tool_command->status = 1;
	} else {
		buf_resize(&file, 0);
		buf_add(&file, tool_command->input->data,
		        MIN(tool_command->input->len, CONTENT_BYTES_MAX));
	}
}

void tool_command_free(struct tool_command *tool_command)
{
	buf_free(&tool_command->out.kept);
	buf_free(&tool_command->err.kept);
}

static void serve(void)
{
	require(mcp_serve(&(struct client){ 0 }) == 0);
}

static json_t *parse(struct bytes line)
{
	return json_loadb(line.data, line.len, JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES, NULL);
}

/* Returns the id of the next answer. */
static json_t *take_answer(struct bytes *answers)
{
	json_auto_t *answer = parse(fuzz_take_until(answers, '\n'));
	const json_t *error = json_object_get(answer, "error");

	require(json_object_size(answer) == 3 && json_object_get(answer, "id"));
	require(streq(rpc_text(json_object_get(answer, "jsonrpc")) ?: "", "2.0"));
	require(json_is_object(json_object_get(answer, "result")) ||
	        (json_is_integer(json_object_get(error, "code")) &&
	         json_is_string(json_object_get(error, "message"))));
	return json_incref(json_object_get(answer, "id"));
}

/* Each request that has an id gets an answer with that id. */
static void check_answered(struct bytes line, struct bytes *answers)
{
	json_auto_t *request = parse(line);
	const json_t *id = json_object_get(request, "id");

	if (!rpc_text(json_object_get(request, "method")) ||
	    !(json_is_string(id) || json_is_number(id)))
		return;
	for (bool found = false; !found;) {
		json_auto_t *answered = take_answer(answers);

		found = json_equal(answered, id);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct bytes input = { (const char *)data, size };
	auto_buf struct buf output = { 0 };

	buf_add_str(&file, FIRST_CONTENT);
	fuzz_filter(serve, input, &output);
	buf_free(&file);

	struct bytes answers = buf_bytes(&output);

	require(answers.len == 0 || answers.data[answers.len - 1] == '\n');
	while (input.len > 0)
		check_answered(fuzz_take_until(&input, '\n'), &answers);
	while (answers.len > 0)
		json_decref(take_answer(&answers));
	return 0;
}
