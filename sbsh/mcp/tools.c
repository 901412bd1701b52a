#include "mcp/tools.h"

#include "base/text.h"
#include "mcp/actions.h"
#include "mcp/revision.h"

#define PARAMETERS_MAX 4

static bool is_word(const json_t *value)
{
	return rpc_text(value) != NULL;
}

static bool is_content(const json_t *value)
{
	return json_is_string(value);
}

/* JSON Schema counts 2.0 as an integer, and some clients know no other way to write one. */
static bool is_count(const json_t *value)
{
	double number = json_number_value(value);

	return number >= 1 && number <= (double)INT64_MAX && (double)(uint64_t)number == number;
}

static bool is_positive(const json_t *value)
{
	return json_number_value(value) > 0;
}

static bool is_flag(const json_t *value)
{
	return json_is_boolean(value);
}

static const struct kind {
	const char *type; /* In JSON Schema. */
	const char *in_words;
	bool (*fits)(const json_t *value);
	bool required;
} word = { "string", "a string without NUL", is_word, true },
  content = { "string", "a string", is_content, true },
  count = { "integer", "a whole number from 1", is_count, false },
  seconds = { "number", "a number above 0", is_positive, false },
  flag = { "boolean", "true or false", is_flag, false };

struct parameter {
	const char *name;
	const struct kind *kind;
	const char *description;
};

#define PATH_PARAMETER \
	{ \
		"path", &word, "Absolute, or relative to the workspace." \
	}

static const struct tool {
	const char *name;
	bool (*act)(const struct tool_context *context, const json_t *arguments,
	            struct tool_result *result);
	bool only_reads;
	const char *description;
	struct parameter parameters[PARAMETERS_MAX + 1];
} tools[] = {
	{ "run",
	  action_run,
	  false,
	  "Run a bash command line in the sandbox.",
	  { { "command", &word, "The line, as for bash -c." },
	    { "timeout", &seconds, "Seconds after which to stop it." } } },
	{ "read_file",
	  action_read,
	  true,
	  "Read a text file in the sandbox, or look at a PNG, JPEG, GIF or WebP image. The run "
	  "tool's description says what can be read.",
	  { PATH_PARAMETER,
	    { "offset", &count, "The first line, counting from 1." },
	    { "limit", &count, "How many lines." } } },
	{ "write_file",
	  action_write,
	  false,
	  "Create or replace a file in the sandbox. The run tool's description says where files "
	  "can be written, and how long they last.",
	  { PATH_PARAMETER, { "content", &content, "The whole new content." } } },
	{ "edit_file",
	  action_edit,
	  false,
	  "Replace exact text in a file in the sandbox. The run tool's description says where "
	  "files "
	  "can be written, and how long they last.",
	  { PATH_PARAMETER,
	    { "old_string", &content, "The text to replace. It must occur just once." },
	    { "new_string", &content, "What takes its place." },
	    { "replace_all", &flag, "Replace it wherever it occurs." } } },
	{ "diff",
	  action_diff,
	  true,
	  "Show all changes to the workspace so far, as a patch.",
	  { { "stat", &flag, "Only list the files and the sizes of their changes." } } },
};

static json_t *schema_of(const struct tool *tool)
{
	json_t *properties = json_object();
	json_t *required = json_array();

	for (const struct parameter *each = tool->parameters; each->name; each++) {
		json_object_set_new(properties, each->name,
		                    json_pack("{s:s,s:s}", "type", each->kind->type, "description",
		                              each->description));
		if (each->kind->required)
			json_array_append_new(required, json_string(each->name));
	}
	return json_pack("{s:s,s:o,s:o,s:b}", "type", "object", "properties", properties,
	                 "required", required, "additionalProperties", false);
}

static json_t *describe(const struct tool_context *context, const struct tool *tool)
{
	auto_buf struct buf text = { 0 };

	buf_add_str(&text, tool->description);
	if (tool->act == action_run) {
		buf_add_str(&text, "\n\n");
		action_line(context, "sbsh help", 0, &text);
	}
	return json_pack("{s:s,s:o,s:o,s:{s:b}}", "name", tool->name, "description",
	                 rpc_string(text.data, text.len), "inputSchema", schema_of(tool),
	                 "annotations", "readOnlyHint", tool->only_reads);
}

void tools_list(const struct tool_context *context, const struct rpc_request *request,
                struct buf *answer)
{
	json_t *list = json_array();

	for (size_t i = 0; i < ARRAY_LEN(tools); i++)
		json_array_append_new(list, describe(context, &tools[i]));
	revision_cacheable_result(answer, request, json_pack("{s:o}", "tools", list));
}

/* A misspelt option that was passed over would change the meaning of the call. */
static bool arguments_fit(const struct tool *tool, const json_t *arguments, struct buf *text)
{
	size_t known = 0;

	for (const struct parameter *each = tool->parameters; each->name; each++) {
		const json_t *value = json_object_get(arguments, each->name);

		known += value != NULL;
		if (each->kind->fits(value) ||
		    (!each->kind->required && (!value || json_is_null(value))))
			continue;
		buf_printf(text, "`%s` must be %s", each->name, each->kind->in_words);
		return false;
	}
	if (known == json_object_size(arguments))
		return true;
	buf_printf(text, "%s takes only:", tool->name);
	for (const struct parameter *each = tool->parameters; each->name; each++)
		buf_printf(text, " `%s`", each->name);
	return false;
}

static const struct tool *find_tool(const char *name)
{
	for (size_t i = 0; name && i < ARRAY_LEN(tools); i++)
		if (streq(tools[i].name, name))
			return &tools[i];
	return NULL;
}

static json_t *content_of(const struct tool_result *result)
{
	json_t *text = rpc_string(result->text.data, result->text.len);

	if (result->image_type)
		return json_pack("{s:s,s:o,s:s}", "type", "image", "data", text, "mimeType",
		                 result->image_type);
	return json_pack("{s:s,s:o}", "type", "text", "text", text);
}

void tools_call(const struct tool_context *context, const struct rpc_request *request,
                struct buf *answer)
{
	const struct tool *tool = find_tool(rpc_text(json_object_get(request->params, "name")));
	const json_t *arguments = json_object_get(request->params, "arguments");
	struct tool_result result = { 0 };

	if (!tool || (arguments && !json_is_null(arguments) && !json_is_object(arguments))) {
		rpc_error(answer, request->id, RPC_INVALID_PARAMS, "%s",
		          tool ? "`arguments` must be an object" : "no such tool; see tools/list");
		return;
	}

	/* A fault in the arguments is the tool's result, since the model can mend it. */
	bool worked = arguments_fit(tool, arguments, &result.text) &&
	              tool->act(context, arguments, &result);

	revision_result(
		answer, request,
		json_pack("{s:[o],s:b}", "content", content_of(&result), "isError", !worked));
	buf_free(&result.text);
}
