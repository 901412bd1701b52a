#include "mcp/actions.h"

#include <unistd.h>

#include "base/encoding/base64.h"
#include "base/text.h"
#include "mcp/passage.h"
#include "mcp/tool_command.h"

/* What a model gets of one stream or file at a time. */
#define SHOWN_BYTES_MAX 30000
#define SHOWN_LINES 2000
#define FILE_BYTES_MAX (8UL * 1024 * 1024)
/* In base64 it then stays below the 10 MiB that the official SDK takes in one message. */
#define IMAGE_BYTES_MAX (7UL * 1024 * 1024)
#define TIMEOUT_SECONDS_MAX 1e9

static struct bytes text_of(const json_t *arguments, const char *name)
{
	const json_t *value = json_object_get(arguments, name);

	return (struct bytes){ json_string_value(value), json_string_length(value) };
}

static uint64_t count_of(const json_t *arguments, const char *name, uint64_t otherwise)
{
	const json_t *value = json_object_get(arguments, name);

	return json_is_number(value) ? (uint64_t)json_number_value(value) : otherwise;
}

static void begin_line(struct buf *text)
{
	if (text->len > 0 && text->data[text->len - 1] != '\n')
		buf_add_char(text, '\n');
}

static bool add_ending(const struct tool_command *tool_command, struct buf *text)
{
	if (tool_command->err.total > 0 && text->len > 0) {
		begin_line(text);
		buf_add_str(text, "[standard error]\n");
	}
	excerpt_print(&tool_command->err, text);
	if (tool_command->status == 0)
		return true;
	begin_line(text);
	buf_printf(text, "[exit status %d]", tool_command->status);
	return false;
}

bool action_line(const struct tool_context *context, const char *line, uint64_t timeout_ms,
                 struct buf *text)
{
	auto_tool_command struct tool_command tool_command = { .line = line,
		                                               .timeout_ms = timeout_ms,
		                                               .out.max = SHOWN_BYTES_MAX,
		                                               .err.max = SHOWN_BYTES_MAX };

	tool_command_run(context->client, &tool_command);
	excerpt_print(&tool_command.out, text);
	return add_ending(&tool_command, text);
}

bool action_run(const struct tool_context *context, const json_t *arguments,
                struct tool_result *result)
{
	double seconds = json_number_value(json_object_get(arguments, "timeout"));
	uint64_t timeout_ms =
		seconds > 0 && seconds < TIMEOUT_SECONDS_MAX ? (uint64_t)(seconds * 1000) + 1 : 0;

	return action_line(context, text_of(arguments, "command").data, timeout_ms, &result->text);
}

bool action_diff(const struct tool_context *context, const json_t *arguments,
                 struct tool_result *result)
{
	bool stat = json_is_true(json_object_get(arguments, "stat"));

	return action_line(context, stat ? "sbsh diff --stat" : "sbsh diff", 0, &result->text);
}

/* The path stays one operand, whatever it holds. */
static char *line_on(const char *words, const char *path, size_t len)
{
	auto_free char *operand = xasprintf("%s%.*s", path[0] == '-' ? "./" : "", (int)len, path);
	struct buf line = { 0 };

	buf_printf(&line, "%s ", words);
	text_add_quoted(&line, operand);
	return buf_take(&line);
}

static bool fetch(const struct tool_context *context, struct bytes path, struct buf *ret_content,
                  struct buf *text)
{
	auto_free char *line = line_on("cat", path.data, path.len);
	auto_tool_command struct tool_command tool_command = { .line = line,
		                                               .out.max = FILE_BYTES_MAX,
		                                               .stops_at_max = true,
		                                               .err.max = SHOWN_BYTES_MAX };

	tool_command_run(context->client, &tool_command);
	if (tool_command.out.total > FILE_BYTES_MAX) {
		buf_add_str(text,
		            "the file is over the limit of 8 MiB; use the run tool, with sed");
		return false;
	}
	if (tool_command.status != 0)
		return add_ending(&tool_command, text);
	*ret_content = tool_command.out.kept;
	tool_command.out.kept = (struct buf){ 0 };
	return true;
}

static bool put(const struct tool_context *context, const char *line, struct bytes content,
                struct buf *text)
{
	auto_tool_command struct tool_command tool_command = { .line = line,
		                                               .input = &content,
		                                               .err.max = SHOWN_BYTES_MAX };

	tool_command_run(context->client, &tool_command);
	return add_ending(&tool_command, text);
}

/* mkdir needs a rule of its own, so it comes in only where writing has failed for want of it. */
static bool store(const struct tool_context *context, struct bytes path, struct bytes content,
                  struct buf *text)
{
	size_t dir_len = (size_t)(path_name(path.data) - path.data);
	auto_free char *command = xasprintf("sbsh write %zu tee", content.len);
	auto_free char *write = line_on(command, path.data, path.len);

	if (put(context, write, content, text))
		return true;
	if (dir_len == 0 || !strstr(buf_str(text), strerror(ENOENT)))
		return false;

	auto_free char *mkdir = line_on("mkdir -p", path.data, dir_len);
	auto_free char *both = xasprintf("%s && %s", mkdir, write);

	buf_resize(text, 0);
	return put(context, both, content, text);
}

static bool refuse(const struct error *err, struct buf *text)
{
	buf_add_str(text, err->text);
	return false;
}

/* The formats that models can look at, by their first bytes. A ? stands for any byte. */
static const struct {
	const char *signature;
	const char *type;
} image_formats[] = {
	{ "\x89PNG\r\n\x1a\n", "image/png" },
	{ "\xff\xd8\xff", "image/jpeg" },
	{ "GIF8?a", "image/gif" },
	{ "RIFF????WEBP", "image/webp" },
};

static bool has_signature(const struct buf *content, const char *signature)
{
	for (size_t i = 0; signature[i]; i++)
		if (i == content->len || (signature[i] != '?' && signature[i] != content->data[i]))
			return false;
	return true;
}

static const char *image_type_of(const struct buf *content)
{
	for (size_t i = 0; i < ARRAY_LEN(image_formats); i++)
		if (has_signature(content, image_formats[i].signature))
			return image_formats[i].type;
	return NULL;
}

static bool show_binary(const struct buf *content, struct tool_result *result)
{
	const char *type = image_type_of(content);

	if (!type) {
		buf_printf(&result->text,
		           "the file is binary (%zu bytes); use the run tool, with od",
		           content->len);
		return false;
	}
	if (content->len > IMAGE_BYTES_MAX) {
		buf_add_str(&result->text, "the image is over the limit of 7 MiB; make a smaller "
		                           "copy with the run tool");
		return false;
	}
	result->image_type = type;
	base64_encode(&result->text, content->data, content->len);
	return true;
}

bool action_read(const struct tool_context *context, const json_t *arguments,
                 struct tool_result *result)
{
	auto_buf struct buf content = { 0 };
	struct error err;

	if (!fetch(context, text_of(arguments, "path"), &content, &result->text))
		return false;
	if (memchr(buf_str(&content), '\0', content.len))
		return show_binary(&content, result);
	return passage_show(buf_bytes(&content), count_of(arguments, "offset", 1),
	                    count_of(arguments, "limit", SHOWN_LINES), SHOWN_BYTES_MAX,
	                    &result->text, &err) == 0 ||
	       refuse(&err, &result->text);
}

/* Two edits of one file at once would lose one. The turn ends with this process. */
static bool await_turn(const struct tool_context *context, struct buf *text)
{
	if (TEMP_FAILURE_RETRY(lockf(context->lock_fd, F_LOCK, 0)) == 0)
		return true;
	buf_printf(text, "cannot wait for other edits: %s", strerror(errno));
	return false;
}

bool action_write(const struct tool_context *context, const json_t *arguments,
                  struct tool_result *result)
{
	struct bytes path = text_of(arguments, "path");
	struct bytes content = text_of(arguments, "content");

	if (!await_turn(context, &result->text) || !store(context, path, content, &result->text))
		return false;
	buf_printf(&result->text, "wrote %zu bytes to %s", content.len, path.data);
	return true;
}

bool action_edit(const struct tool_context *context, const json_t *arguments,
                 struct tool_result *result)
{
	struct replacement replacement = { text_of(arguments, "old_string"),
		                           text_of(arguments, "new_string"),
		                           json_is_true(json_object_get(arguments, "replace_all")),
		                           FILE_BYTES_MAX };
	struct bytes path = text_of(arguments, "path");
	auto_buf struct buf before = { 0 };
	auto_buf struct buf after = { 0 };
	struct error err;

	if (!await_turn(context, &result->text) || !fetch(context, path, &before, &result->text))
		return false;

	int count = passage_replace(buf_bytes(&before), &replacement, &after, &err);

	if (count < 0)
		return refuse(&err, &result->text);
	if (!store(context, path, buf_bytes(&after), &result->text))
		return false;
	buf_printf(&result->text, "changed %s in %d place%s", path.data, count,
	           count == 1 ? "" : "s");
	return true;
}
