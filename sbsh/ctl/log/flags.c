#include "ctl/log/flags.h"

#include <getopt.h>
#include <stdio.h>
#include <unistd.h>

#include "audit/files.h"
#include "audit/id.h"
#include "audit/read/rotation.h"
#include "base/contract.h"
#include "base/text.h"

#define ID_DIGITS_MIN 4

static const struct option options[] = {
	{ "log", required_argument, NULL, 'l' },
	{ "against", required_argument, NULL, 'a' },
	{ "user", required_argument, NULL, 'u' },
	{ "host", required_argument, NULL, 'H' },
	{ "chain", required_argument, NULL, 'c' },
	{ "id", required_argument, NULL, 'i' },
	{ "since", required_argument, NULL, 's' },
	{ "until", required_argument, NULL, 'U' },
	{ "refused", no_argument, NULL, 'r' },
	{ "follow", no_argument, NULL, 'f' },
	{ "json", no_argument, NULL, 'j' },
	{ "help", no_argument, NULL, 'h' },
	{ "syslog", no_argument, NULL, 'y' },
	{ "key", required_argument, NULL, 'k' },
	{ "session", required_argument, NULL, 'S' },
	{ "called", required_argument, NULL, 'C' },
	{ "config", required_argument, NULL, 'P' },
	{ "speed", required_argument, NULL, 'x' },
	{ "html", no_argument, NULL, 'm' },
	{ "asciicast", no_argument, NULL, 'A' },
	{ 0 },
};

static bool takes(const struct log_command *command, int letter)
{
	const struct option *option = options;

	while (option->name && option->val != letter)
		option++;

	auto_free char *word = xasprintf(" %s ", option->name ?: "?");

	return strstr(command->flags, word);
}

static void store(struct log_flags *flags, int letter, const char *value)
{
	const char **texts[] = {
		['u'] = &flags->user,   ['H'] = &flags->host,    ['c'] = &flags->chain,
		['i'] = &flags->id,     ['s'] = &flags->since,   ['U'] = &flags->until,
		['k'] = &flags->key,    ['S'] = &flags->session, ['C'] = &flags->called,
		['P'] = &flags->config, ['x'] = &flags->speed
	};
	bool *switches[] = {
		['r'] = &flags->refused, ['f'] = &flags->follow, ['j'] = &flags->json,
		['y'] = &flags->syslog,  ['m'] = &flags->html,   ['A'] = &flags->asciicast
	};

	if (letter == 'l') {
		free(flags->log);
		flags->log = xstrdup(value);
		flags->names_log = true;
	} else if (letter == 'a') {
		strv_add(&flags->against, value);
	} else if (value) {
		*texts[letter] = value;
	} else {
		*switches[letter] = true;
	}
}

static int run(const struct log_command *command, int argc, char **argv, struct log_flags *flags,
               struct error *err)
{
	for (int letter; (letter = getopt_long(argc, argv, ":hf", options, NULL)) != -1;) {
		if (letter == 'h')
			return fputs(command->usage, stdout), 0;
		if (!takes(command, letter))
			return error_msg(err, "%s %s; see sbshctl %s --help",
			                 argv[optind - 1 - (optarg == argv[optind - 1])],
			                 letter == ':' ? "needs a value" : "is not an option",
			                 argv[0]);
		store(flags, letter, optarg);
	}
	while (optind < argc)
		strv_add(&flags->operands, argv[optind++]);
	return command->run(flags, err);
}

int log_command_main(const struct log_command *command, int argc, char **argv)
{
	struct log_flags flags = { .log = audit_default_path() ?: xstrdup(SYSTEM_LOG) };
	struct error err;
	int result = run(command, argc, argv, &flags, &err);

	if (result < 0)
		say("%s", err.text);
	free(flags.log);
	strv_free(&flags.against);
	strv_free(&flags.operands);
	return result < 0 ? STATUS_FAILED : result;
}

void log_flags_take_id(struct log_flags *flags)
{
	static char id[RECORD_ID_SIZE];
	struct strv *operands = &flags->operands;
	size_t len = operands->len ? strspn(operands->items[0], "0123456789abcdef") : 0;

	if (flags->id || len < ID_DIGITS_MIN || len >= RECORD_ID_SIZE || operands->items[0][len] ||
	    access(operands->items[0], F_OK) == 0)
		return;
	flags->id = memcpy(id, operands->items[0], len + 1);
	free(operands->items[0]);
	memmove(operands->items, operands->items + 1, operands->len-- * sizeof(char *));
}

int log_flags_files(const struct log_flags *flags, struct strv *paths, struct error *err)
{
	if (flags->names_log && flags->operands.len > 0)
		return error_msg(err, "give either --log or files, not both");
	if (flags->operands.len == 0)
		rotation_list(flags->log, paths);
	for (size_t i = 0; i < flags->operands.len; i++)
		strv_add(paths, flags->operands.items[i]);
	rotation_sort(paths);
	return 0;
}
