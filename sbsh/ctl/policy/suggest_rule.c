#include "ctl/policy/suggest_rule.h"

#include <ctype.h>

#include "base/text.h"
#include "verdict/line/words.h"
#include "verdict/options.h"

#define WORD_BYTES_MAX 200
#define EXACT_WORDS_MAX 12

/* Tools whose first word says what they will do. For any other program, the name is the rule. */
static const struct tool {
	const char *names;
	const char *leads; /* First words that name an action only together with the second. */
	const char *opens; /* Options that name the action, and are followed by free text. */
} tools[] = {
	{ "git", "stash remote worktree submodule notes bisect lfs", "" },
	{ "npm pnpm yarn bun", "run run-script exec dlx x", "" },
	{ "uv poetry pipenv bundle", "run pip tool exec", "" },
	{ "go", "mod tool", "" },
	{ "docker podman", "compose container image network volume system", "" },
	{ "gh", "pr issue run repo release workflow auth", "" },
	{ "python python3", "-m", "-c -" },
	{ "node ruby perl php", "", "-e -" },
	{ "make just task npx bunx cargo rustup pip pip3 deno dotnet mvn gradle composer gem hg "
	  "svn "
	  "kubectl helm terraform systemctl apt apt-get openssl",
	  "", "" },
};

static bool is_plain(const char *word)
{
	size_t len = 0;

	while (isalnum((unsigned char)word[len]) || (word[len] && strchr("_-+./:=@", word[len])))
		len++;
	return len > 0 && len <= WORD_BYTES_MAX && !word[len] && *word != '=' &&
	       word[len - 1] != '=';
}

/* Whether a rule with this name would mean the file at path, and nothing but a program. */
static bool is_name_of(const char *search_path, const char *name, const char *path)
{
	if (!is_plain(name) || strpbrk(name, ":=") || text_after(name, "mcp__") ||
	    !(islower((unsigned char)*name) || isdigit((unsigned char)*name)) ||
	    words_contain("allow deny hide", name))
		return false;
	for (const char *dir = search_path; *dir; dir += *dir == ':') {
		int len = (int)strcspn(dir, ":");
		auto_free char *candidate = xasprintf("%.*s/%s", len, dir, name);
		auto_free char *real = realpath(candidate, NULL);

		/* The log may come from a host with programs that this host lacks. */
		if (real || streq(candidate, path))
			return streq(real ?: candidate, path);
		dir += len;
	}
	return false;
}

/*
 * Prefers the name that the program was called by (awk, not mawk), if that name leads to its file.
 */
static const char *program_word(const struct ruleset *rules, const char *path, const char *called)
{
	const char *search_path = ruleset_options(rules)->path;

	if (is_name_of(search_path, path_name(called), path))
		return path_name(called);
	if (is_name_of(search_path, path_name(path), path))
		return path_name(path);
	return *path == '/' && is_plain(path) ? path : NULL;
}

static const struct tool *find_tool(const char *name)
{
	auto_free char *stem = xstrndup(name, strcspn(name, ".")); /* python3.11 */

	for (size_t i = 0; i < ARRAY_LEN(tools); i++)
		if (words_contain(tools[i].names, stem))
			return &tools[i];
	return NULL;
}

/* The index of the argument after the global options that rules skip. */
static size_t skip_options(const struct ruleset *rules, const char *name, const struct strv *argv)
{
	struct arguments arguments = { (const char *const *)argv->items + 1, argv->len - 1,
		                       EXTENT_WHOLE };
	struct options_view view;
	size_t at = 1;

	options_read(table_find(rules, name), &arguments, &view);
	while (at < argv->len && argv->items[at] != view.subcommand)
		at++;
	options_view_free(&view);
	return at;
}

/* How many words from first on say what the tool does; 0 if only all of them do. */
static size_t telling_words(const struct tool *tool, char *const *first)
{
	if (!first[0] || !is_plain(first[0]))
		return 0;
	if (words_contain(tool->leads, first[0]))
		return first[1] && *first[1] != '-' ? 2 : 0;
	return *first[0] != '-' || words_contain(tool->opens, first[0]);
}

static char *join(const char *program, char *const *words, size_t count, const char *tail)
{
	auto_buf struct buf rule = { 0 };

	buf_add_str(&rule, program);
	for (size_t i = 0; i < count; i++) {
		if (!is_plain(words[i]))
			return NULL;
		buf_printf(&rule, " %s", words[i]);
	}
	buf_add_str(&rule, tail);
	return buf_take(&rule);
}

char *suggest_rule(const struct ruleset *rules, const char *path, const struct strv *argv)
{
	const char *program = argv->len ? program_word(rules, path, argv->items[0]) : NULL;

	if (!program)
		return NULL;

	const struct tool *tool = find_tool(path_name(program)) ?: find_tool(path_name(path));

	if (!tool)
		return xstrdup(program);

	char *const *first = argv->items + skip_options(rules, program, argv);
	size_t count = telling_words(tool, first);

	if (count > 0)
		return join(program, first, count, " *");
	return suggest_exact_rule(rules, path, argv);
}

char *suggest_exact_rule(const struct ruleset *rules, const char *path, const struct strv *argv)
{
	const char *program = argv->len ? program_word(rules, path, argv->items[0]) : NULL;

	if (!program || argv->len > EXACT_WORDS_MAX)
		return NULL;
	if (argv->len == 1) /* The lone name would allow any arguments. */
		return xasprintf("Bash(%s)", program);
	return join(program, argv->items + 1, argv->len - 1, "");
}
