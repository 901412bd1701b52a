#include "launcher/options.h"

#include "base/contract.h"
#include "base/text.h"
#include "supervisor/client_request.h"

static const char usage[] =
	"usage: agent-sandbox [OPTION...] [-c LINE | -- PROGRAM [ARGUMENT...]]\n"
	"       agent-sandbox [OPTION...] claude|codex [ARGUMENT...]\n"
	"Run one command in a fresh container, if the policy allows it, and record it.\n"
	"Without one, do so for each command of a prompt or of standard input.\n"
	"claude and codex open that agent, with the preset dev, in a session for this directory.\n"
	"It also serves as Claude Code's CLAUDE_CODE_SHELL_PREFIX.\n"
	"\n"
	"  -c, --command LINE       the line for bash\n"
	"  --mcp                    serve MCP on standard input and output instead\n"
	"  --dir DIR                the workspace, which stays as it is (default: this directory)\n"
	"  --patch FILE             let the workspace take writes, in memory, and save them here\n"
	"  --session NAME           start or resume a session, whose changes last until applied\n"
	"  --config FILE            the policy (default: " SYSTEM_POLICY ", or the shipped one)\n"
	"  --allow RULES            add rules, such as 'make test, python3 -m pytest *'\n"
	"  --deny RULES             add rules that always win\n"
	"  --allowedTools RULES     add rules as `claude -p` takes them: 'Bash(git log:*)'\n"
	"  --disallowedTools RULES  the same for denials\n"
	"  --preset NAME            add a shipped policy for a whole job: dev, claude, codex\n"
	"  --set KEY=VALUE          set any key of the policy, such as timeout=30s\n"
	"  --image NAME             host (the default), an imported image, or one of Docker's\n"
	"  --log FILE               the audit log (default: "
	"~/.local/state/agent-sandbox/audit.log)\n"
	"  --help, --version\n"
	"\n"
	"The status is the command's own, or 2 for a syntax error, 124 for a timeout, 125 if sbsh\n"
	"failed, and 126 if it refused. `agent-sandbox -c 'sbsh help'` says what may run.\n";

enum flag_kind {
	FLAG_LINE,
	FLAG_DIR,
	FLAG_CONFIG,
	FLAG_LOG,
	FLAG_PATCH,
	FLAG_SESSION,
	FLAG_KEY,
	FLAG_SET,
	FLAG_CLAUDE, /* Takes each word that follows, as claude does. */
	FLAG_MCP,
	FLAG_PRINT,
};

static const struct flag {
	const char *name;
	enum flag_kind kind;
	const char *text; /* The policy's key, or what to print. */
} flags[] = {
	{ "-c", FLAG_LINE, NULL },
	{ "--command", FLAG_LINE, NULL },
	{ "--dir", FLAG_DIR, NULL },
	{ "--config", FLAG_CONFIG, NULL },
	{ "--log", FLAG_LOG, NULL },
	{ "--allow", FLAG_KEY, "allow" },
	{ "--deny", FLAG_KEY, "deny" },
	{ "--image", FLAG_KEY, "image" },
	{ "--preset", FLAG_KEY, "preset" },
	{ "--set", FLAG_SET, NULL },
	{ "--allowedTools", FLAG_CLAUDE, "allow" },
	{ "--allowed-tools", FLAG_CLAUDE, "allow" },
	{ "--disallowedTools", FLAG_CLAUDE, "deny" },
	{ "--disallowed-tools", FLAG_CLAUDE, "deny" },
	{ "--help", FLAG_PRINT, usage },
	{ "-h", FLAG_PRINT, usage },
	{ "--version", FLAG_PRINT, "agent-sandbox " SBSH_VERSION "\n" },
	{ "--patch", FLAG_PATCH, NULL },
	{ "--session", FLAG_SESSION, NULL },
	{ "--mcp", FLAG_MCP, NULL },
};

static const struct flag *find_flag(const char *word, const char **ret_value)
{
	for (size_t i = 0; i < ARRAY_LEN(flags); i++) {
		const char *rest = text_after(word, flags[i].name);

		if (rest && (!rest[0] || rest[0] == '=')) {
			*ret_value = rest[0] ? rest + 1 : NULL;
			return &flags[i];
		}
	}
	return NULL;
}

static int set_line(struct options *options, const char *line, struct error *err)
{
	if (options->line)
		return error_msg(err, "give one command: either -c LINE or -- PROGRAM");
	options->line = xstrdup(line);
	return 0;
}

/* The first word is always quoted where bash could take it for an assignment or a keyword. */
static int set_program(struct options *options, char **words, struct error *err)
{
	static const char keywords[] = " case coproc do done elif else esac fi for function if in "
				       "select then time until while ";
	auto_buf struct buf line = { 0 };

	if (!words[0])
		return error_msg(err, "a program must follow --");

	auto_free char *spaced = xasprintf(" %s ", words[0]);

	if (strchr(words[0], '=') || strstr(keywords, spaced))
		buf_add_str(&line, "''");
	for (; *words; words++) {
		text_add_quoted(&line, *words);
		buf_add_str(&line, words[1] ? " " : "");
	}
	return set_line(options, buf_str(&line), err);
}

static int take_value(struct options *options, const struct flag *flag, const char *value,
                      struct error *err)
{
	const char *workspace = flag->kind == FLAG_SET ? text_after(value, "workspace=") : NULL;

	if (flag->kind == FLAG_LINE)
		return set_line(options, value, err);
	if (flag->kind == FLAG_SET && !strchr(value, '='))
		return error_msg(err, "--set takes KEY=VALUE, not '%s'", value);
	if (flag->kind == FLAG_SESSION && (!value[0] || strlen(value) > SESSION_BYTES_MAX))
		return error_msg(err, "--session takes a name of 1 to %d bytes", SESSION_BYTES_MAX);
	if (flag->kind == FLAG_DIR || workspace)
		options->dir = workspace ? workspace : value;
	else if (flag->kind == FLAG_CONFIG)
		options->config = value;
	else if (flag->kind == FLAG_LOG)
		options->log = value;
	else if (flag->kind == FLAG_PATCH)
		options->patch = value;
	else if (flag->kind == FLAG_SESSION)
		options->session = value;
	else
		options->overrides[options->override_count++] = (struct override){ flag, value };
	return 0;
}

static bool is_from_claude(const struct options *options, char *const *words)
{
	return !words[1] && !options->line && !options->mcp && prefix_fits(words[0]);
}

static int set_prefix(struct options *options, const char *argument, struct error *err)
{
	if (options->patch && !options->session)
		return error_msg(err, "each call of a shell prefix would replace the patch; add "
		                      "--session, or use --mcp");
	return prefix_open(argument, &options->prefix, err);
}

static bool is_agent(const struct options *options, char *const *words)
{
	return agent_find(words[0]) && !is_from_claude(options, words);
}

/* All that follows the agent's name is the agent's. */
static int set_agent(struct options *options, char *const *words, struct error *err)
{
	auto_strv struct strv command = { 0 };

	options->agent = agent_find(words[0]);
	if (!options->session)
		options->session = agent_name(options->agent);
	agent_command(options->agent, words + 1, &command);
	return set_program(options, command.items, err);
}

/* Takes one flag with its values, and moves *words past them. */
static int take_flag(struct options *options, char ***words, struct error *err)
{
	if (is_from_claude(options, *words))
		return set_prefix(options, *(*words)++, err);

	const char *word = *(*words)++;
	const char *value;
	const struct flag *flag = find_flag(word, &value);

	if (!flag)
		return error_msg(err,
		                 "cannot use '%s'; give the command as -c LINE or after --, and "
		                 "see agent-sandbox --help",
		                 word);
	if (flag->kind == FLAG_MCP) {
		options->mcp = true;
		return value ? error_msg(err, "--mcp takes no value") : 0;
	}
	if (flag->kind == FLAG_PRINT) {
		options->print = flag->text;
		return 0;
	}
	if (!value && !**words)
		return error_msg(err, "%s needs a value", flag->name);

	int result = take_value(options, flag, value ? value : *(*words)++, err);

	while (result == 0 && flag->kind == FLAG_CLAUDE && **words && (**words)[0] != '-' &&
	       !is_from_claude(options, *words) && !is_agent(options, *words))
		result = take_value(options, flag, *(*words)++, err);
	return result;
}

int options_parse(int argc, char **argv, struct options *ret_options, struct error *err)
{
	char **words = argv + (argc > 0);
	int result = 0;

	*ret_options =
		(struct options){ .dir = ".",
		                  .overrides = xcalloc((size_t)argc, sizeof(struct override)) };
	while (result == 0 && *words && !streq(*words, "--") && !is_agent(ret_options, words))
		result = take_flag(ret_options, &words, err);
	if (result == 0 && *words && agent_find(*words))
		result = set_agent(ret_options, words, err);
	else if (result == 0 && *words)
		result = set_program(ret_options, words + 1, err);
	if (result == 0 && ret_options->mcp && ret_options->line)
		return error_msg(err, "give either --mcp or a command");
	return result;
}

void options_free(struct options *options)
{
	free(take_ptr(&options->line));
	prefix_close(&options->prefix);
	free(take_ptr(&options->overrides));
}

static int apply(const struct override *override, struct policy *policy, struct error *err)
{
	const struct flag *flag = override->flag;
	const char *value = override->value;

	if (flag->kind == FLAG_KEY)
		return policy_override(policy, flag->name, flag->text, value, err);
	if (flag->kind == FLAG_CLAUDE)
		return policy_override_claude(policy, flag->name,
		                              streq(flag->text, "deny") ? RULE_DENY : RULE_ALLOW,
		                              value, err);

	auto_free char *key = xstrndup(value, strcspn(value, "="));

	return policy_override(policy, flag->name, key, value + strlen(key) + 1, err);
}

int options_apply(const struct options *options, struct policy *policy, struct error *err)
{
	int result = options->agent ? agent_set_policy(options->agent, policy, err) : 0;

	for (size_t i = 0; i < options->override_count && result == 0; i++)
		result = apply(&options->overrides[i], policy, err);
	return result;
}

bool options_leave_backend(const struct options *options)
{
	bool has_image = false;

	for (size_t i = 0; i < options->override_count; i++) {
		const struct override *override = &options->overrides[i];

		if (override->flag->kind == FLAG_SET && text_after(override->value, "backend="))
			return false;
		has_image |= streq(override->flag->name, "--image");
	}
	return has_image;
}
