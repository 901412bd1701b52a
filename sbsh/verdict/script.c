#include "verdict/script.h"

#include <fcntl.h>

#include "base/fd.h"
#include "base/text.h"
#include "verdict/format.h"
#include "verdict/line/words.h"
#include "verdict/resolve.h"

#define CHAIN_MAX 5     /* The kernel follows no more #! lines. */
#define ENV_WORDS_MAX 8 /* Between an interpreter and its script. */

/* An interpreter would read a path that starts with - as an option. */
static int open_script(const struct ruleset *rules, int cwd_fd, const char *path)
{
	return path[0] == '-' || path[0] == '+' ? -EINVAL : path_open_fixed(rules, cwd_fd, path);
}

static bool is_file(int fd, const struct stat *file)
{
	struct stat st;

	return fstat(fd, &st) == 0 && file_id_equal(file_id_of(&st), file_id_of(file));
}

/* Whether the program was called with these words, and then with the script's path. */
static bool starts_with(const struct program *program, const struct strv *words, const char *path)
{
	const struct arguments *arguments = &program->arguments;

	if (words->len == 0 || arguments->count < words->len)
		return false;
	for (size_t i = 1; i < words->len; i++)
		if (!streq(arguments->items[i - 1], words->items[i]))
			return false;
	return streq(arguments->items[words->len - 1], path);
}

static bool fill_script(const struct program *interpreter, size_t at, int fd, struct script *script)
{
	const struct arguments *arguments = &interpreter->arguments;

	*script = (struct script){ 0 };
	if (fstat(fd, &script->file) < 0)
		return false;
	script->path = path_of_fd(fd);
	script->program = (struct program){
		.file = &script->file,
		.path = script->path,
		.asked = arguments->items[at],
		.cwd_fd = interpreter->cwd_fd,
		.called = arguments->items[at],
		.arguments = { arguments->items + at + 1, arguments->count - at - 1, EXTENT_WHOLE },
	};
	return script->path;
}

/* Gives the words that the kernel puts before the script's path, if they lead to this file. */
static bool follow_chain(const struct ruleset *rules, const struct program *loaded, int script_fd,
                         struct strv *words, bool *ret_through_env)
{
	auto_close int fd = -1;

	for (int depth = 0; depth < CHAIN_MAX; depth++) {
		auto_strv struct strv line = { 0 };
		auto_strv struct strv command = { 0 };

		if (!format_read_shebang(depth ? fd : script_fd, &line))
			return false;
		*ret_through_env = format_env_command(&line, &command);
		for (size_t i = 0; i < words->len; i++)
			strv_add(&line, words->items[i]);
		strv_free(words);
		*words = line;
		line = (struct strv){ 0 };
		fd_close(&fd);
		fd = open_script(rules, loaded->cwd_fd, words->items[0]);
		if (fd < 0 || is_file(fd, loaded->file))
			return fd >= 0;
	}
	return false;
}

static bool asked_for_other_file(const struct program *loaded)
{
	struct stat st;

	return fstatat(loaded->cwd_fd, loaded->asked, &st, 0) == 0 &&
	       !file_id_equal(file_id_of(&st), file_id_of(loaded->file));
}

/* Where the kernel would have put a script's path among the arguments, or -1. */
static int asked_at(const struct program *loaded)
{
	for (int at = 0; (size_t)at < loaded->arguments.count && at < 2 * CHAIN_MAX; at++)
		if (streq(loaded->arguments.items[at], loaded->asked))
			return at;
	return -1;
}

bool script_may_be_asked(const struct program *loaded)
{
	struct stat st;

	return asked_at(loaded) >= 0 && (fstatat(loaded->cwd_fd, loaded->asked, &st, 0) < 0 ||
	                                 !file_id_equal(file_id_of(&st), file_id_of(loaded->file)));
}

bool script_suspected(const struct program *loaded, struct script *ret_script)
{
	int at = asked_at(loaded);
	auto_close int fd = at < 0 ? -1 : openat(loaded->cwd_fd, loaded->asked, O_PATH | O_CLOEXEC);

	return fd >= 0 && asked_for_other_file(loaded) &&
	       fill_script(loaded, (size_t)at, fd, ret_script);
}

static bool runs_scripts(const char *name)
{
	return words_contain(WORDS_SHELLS " zsh ksh node nodejs perl ruby php", name) ||
	       words_is_version_of(name, "python") || words_is_version_of(name, "perl") ||
	       words_is_version_of(name, "ruby") || words_is_version_of(name, "php");
}

bool script_in_arguments(const struct program *loaded, struct script *ret_script)
{
	const struct arguments *arguments = &loaded->arguments;
	const char *name = path_name(loaded->path);
	size_t at = 0;
	struct stat st;

	if (!runs_scripts(name))
		return false;
	for (; at < arguments->count && strchr("-+", arguments->items[at][0]); at++) {
		const char *option = arguments->items[at];

		if (!*option || words_contain("-c -lc -m -n --check", option))
			return false;
		/* These have a value, as in `bash -euo pipefail` and `python3 -W ignore`. */
		if (words_contain(WORDS_SHELLS, name))
			at += option[1] != '-' && strpbrk(option, "oO");
		else if (text_after(name, "python"))
			at += words_contain("-W -X", option);
	}

	auto_close int fd = at < arguments->count ? openat(loaded->cwd_fd, arguments->items[at],
	                                                   O_PATH | O_CLOEXEC)
	                                          : -1;

	return fd >= 0 && fstat(fd, &st) == 0 && S_ISREG(st.st_mode) &&
	       fill_script(loaded, at, fd, ret_script);
}

bool script_behind_exec(struct ruleset *rules, const struct program *loaded,
                        struct script *ret_script)
{
	auto_strv struct strv words = { 0 };
	bool through_env;

	if (!asked_for_other_file(loaded))
		return false;

	auto_close int fd = open_script(rules, loaded->cwd_fd, loaded->asked);

	if (fd < 0 || !follow_chain(rules, loaded, fd, &words, &through_env) ||
	    !streq(loaded->called, words.items[0]) || !starts_with(loaded, &words, loaded->asked) ||
	    !fill_script(loaded, words.len - 1, fd, ret_script))
		return false;
	ret_script->through_env = through_env;
	return true;
}

static bool is_interpreter(struct ruleset *rules, const struct program *started, const char *name)
{
	if (!streq(path_name(started->called), path_name(name)))
		return false;
	if (!strchr(name, '/'))
		return resolve_name_is(rules, name, file_id_of(started->file));

	auto_close int fd = open_script(rules, started->cwd_fd, name);

	return fd >= 0 && is_file(fd, started->file);
}

bool script_behind_env(struct ruleset *rules, const struct program *started,
                       struct script *ret_script)
{
	for (size_t at = 0; at < started->arguments.count && at <= ENV_WORDS_MAX; at++) {
		const char *path = started->arguments.items[at];
		auto_close int fd = open_script(rules, started->cwd_fd, path);
		auto_strv struct strv line = { 0 };
		auto_strv struct strv command = { 0 };

		if (fd >= 0 && format_read_shebang(fd, &line) &&
		    format_env_command(&line, &command) && command.len == at + 1 &&
		    starts_with(started, &command, path) &&
		    is_interpreter(rules, started, command.items[0]))
			return fill_script(started, at, fd, ret_script);
	}
	return false;
}

void script_free(struct script *script)
{
	free(script->path);
}
