#include "prompt/wrapper.h"

#include <ctype.h>
#include <fnmatch.h>

#include "base/alloc.h"
#include "base/text.h"

#define BEFORE_COMMAND " && eval "
#define NO_INPUT " < /dev/null"
#define BEFORE_FILE " && pwd -P >| "

/* Reads a word that needs no expansion. Returns what follows it, or NULL. */
static const char *read_word(const char *at, struct buf *out)
{
	while (*at && *at != ' ') {
		const char *close = *at == '\'' ? strchr(at + 1, '\'') : NULL;

		if (close) {
			buf_add(out, at + 1, (size_t)(close - at - 1));
			at = close + 1;
		} else if (text_after(at, "\"'\"") || text_after(at, "\\'")) {
			buf_add_char(out, '\'');
			at += *at == '"' ? 3 : 2;
		} else if (isalnum((unsigned char)*at) || strchr("_-./:=@%+,", *at)) {
			buf_add_char(out, *at++);
		} else {
			return NULL;
		}
	}
	return at;
}

static bool read_tail(const char *at, struct wrapper *wrapper)
{
	auto_buf struct buf command = { 0 };
	auto_buf struct buf file = { 0 };

	if (!(at = read_word(at, &command)))
		return false;
	wrapper->reads_nothing = text_after(at, NO_INPUT) != NULL;
	at = text_after(text_after(at, NO_INPUT) ?: at, BEFORE_FILE);
	if (!at || !(at = read_word(at, &file)) || *at || buf_str(&file)[0] != '/' ||
	    fnmatch("claude-*-cwd", path_name(buf_str(&file)), 0) != 0)
		return false;
	wrapper->command = buf_take(&command);
	wrapper->cwd_file = buf_take(&file);
	return true;
}

int wrapper_parse(const char *text, struct wrapper *ret_wrapper, struct error *err)
{
	const char *start = strstr(text, BEFORE_COMMAND);

	*ret_wrapper = (struct wrapper){ 0 };
	if (!strstr(text, BEFORE_FILE) && !strstr(text, "/shell-snapshots/")) {
		ret_wrapper->command = xstrdup(text);
		return 0;
	}
	if (start && read_tail(start + strlen(BEFORE_COMMAND), ret_wrapper))
		return 0;
	return error_msg(err,
	                 "this Claude Code wraps its commands in a way that sbsh does not know, "
	                 "so nothing ran; use sbsh's MCP server instead of the shell prefix");
}

void wrapper_free(struct wrapper *wrapper)
{
	free(take_ptr(&wrapper->command));
	free(take_ptr(&wrapper->cwd_file));
}
