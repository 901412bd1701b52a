/* sbshctl approve: its options, and the choice of what to decide. */
#include <getopt.h>
#include <stdio.h>

#include "base/contract.h"
#include "base/text.h"
#include "ctl/approve/parts.h"
#include "ctl/ctl.h"
#include "policy/file/quantity.h"

#define STATUS_NOT_DECIDED 1

static const char usage[] =
	"usage: sbshctl approve [--grants] [--user NAME] [--json]\n"
	"       sbshctl approve ID [--for TIME | --always | --refuse | --revoke]\n"
	"       sbshctl approve --watch\n\n"
	"Lists what waits or was refused, or allows one of them, once by default.\n"
	"  --for TIME     allow it for a time, such as 1h\n"
	"  --always       write a rule under conf.d (only for root)\n"
	"  --refuse       say no to a request that waits\n"
	"  --grants       list what is approved\n"
	"  --revoke       take a grant back\n"
	"  --watch        ask at this terminal as requests come\n"
	"  --log FILE     the log, if it is not the usual one\n"
	"  --config FILE  the policy for --always, likewise\n";

static const struct option options[] = {
	{ "for", required_argument, NULL, 'f' },  { "always", no_argument, NULL, 'a' },
	{ "refuse", no_argument, NULL, 'n' },     { "revoke", no_argument, NULL, 'r' },
	{ "grants", no_argument, NULL, 'g' },     { "watch", no_argument, NULL, 'w' },
	{ "user", required_argument, NULL, 'u' }, { "json", no_argument, NULL, 'j' },
	{ "log", required_argument, NULL, 'l' },  { "config", required_argument, NULL, 'c' },
	{ "help", no_argument, NULL, 'h' },       { 0 },
};

struct flags {
	int action; /* An option's letter, or 0. */
	uint64_t duration_ms;
	const char *id;
	const char *user;
	const char *log;
	const char *config;
	bool json;
};

int approval_read_duration(const char *text, uint64_t *ret_ms, struct error *err)
{
	if (quantity_parse(&quantity_milliseconds, text, ret_ms) && *ret_ms > 0 &&
	    *ret_ms <= LOGGER_GRANT_MS_MAX)
		return 0;
	return error_msg(err, "'%.80s' is not a time of up to a year, such as 30m or 1h", text);
}

static int take_option(int letter, const char *word, struct flags *flags, struct error *err)
{
	const char **texts[] = {
		['u'] = &flags->user, ['l'] = &flags->log, ['c'] = &flags->config
	};

	if (letter == '?' || letter == ':')
		return error_msg(err, "%s %s; see sbshctl approve --help", word,
		                 letter == ':' ? "needs a value" : "is not an option");
	if (strchr("ulc", letter))
		*texts[letter] = optarg;
	else if (letter == 'j')
		flags->json = true;
	else if (flags->action && letter != 'h')
		return error_msg(err,
		                 "these options exclude each other; see sbshctl approve --help");
	else
		flags->action = letter;
	return letter == 'f' ? approval_read_duration(optarg, &flags->duration_ms, err) : 0;
}

static int read_flags(int argc, char **argv, struct flags *flags, struct error *err)
{
	for (int letter; (letter = getopt_long(argc, argv, ":h", options, NULL)) != -1;)
		TRY(take_option(letter, argv[optind - 1], flags, err));
	flags->id = optind < argc ? argv[optind++] : NULL;
	if (!flags->action)
		flags->action = flags->id ? 'o' : 'L';
	if (flags->action == 'h')
		return 0;
	if (optind < argc || !flags->id != !strchr("ofanr", flags->action))
		return error_msg(err, "a decision takes one id, and nothing else takes any; see "
		                      "sbshctl approve --help");
	if (flags->action == 'w' && flags->user)
		return error_msg(err, "--watch is for all accounts; leave --user out");
	return 0;
}

/* An agent that tries again is refused under a new id. Only the newest is listed. */
static bool is_superseded(const struct approval_list *list, size_t index)
{
	static const char *const keys[] = { "user", "subject", "digest", "method" };
	const json_t *entry = list->items[index].entry;

	for (size_t later = index + 1; later < list->len; later++) {
		size_t same = 0;

		while (same < ARRAY_LEN(keys) && approval_has(list->items[later].entry, keys[same],
		                                              approval_text(entry, keys[same])))
			same++;
		if (same == ARRAY_LEN(keys))
			return true;
	}
	return approval_has(entry, "decision", "approve");
}

static void print_list(const struct approval_list *list, const struct flags *flags)
{
	for (size_t i = 0; i < list->len; i++)
		if (flags->action == 'g' || list->items[i].is_waiting || !is_superseded(list, i))
			approval_print(&list->items[i], flags->json);
}

static int find(const struct approval_list *list, const struct flags *flags,
                const struct approval **ret_approval, struct error *err)
{
	size_t count = 0;

	for (size_t i = 0; i < list->len; i++) {
		if (text_after(approval_text(list->items[i].entry, "approval"), flags->id)) {
			*ret_approval = &list->items[i];
			count++;
		}
	}
	if (count > 1 || !*flags->id)
		return error_msg(err, "'%s' is not just one id; give more digits", flags->id);
	if (count == 1)
		return 0;
	error_format(err, 0, "no %s that you can decide has the id %s",
	             flags->action == 'r' ? "grant" : "recent refusal", flags->id);
	return -ESRCH;
}

static int decide(const struct approval *approval, const struct flags *flags, struct error *err)
{
	static const char *const decisions[] = {
		['o'] = "once", ['f'] = "for", ['n'] = "refuse", ['r'] = "revoke"
	};

	if (flags->action == 'a')
		return approval_add_rule(approval, flags->config, err);
	if (flags->action == 'r' && approval_has(approval->entry, "decision", "always"))
		TRY(approval_remove_rule(approval, flags->config, err));
	return approval_decide_aloud(approval, decisions[flags->action], flags->duration_ms, err);
}

static int run(const struct flags *flags, struct error *err)
{
	auto_loggers struct loggers loggers = { 0 };
	auto_approval_list struct approval_list list = { 0 };
	const struct approval *approval = NULL;

	TRY(loggers_open(&loggers, flags->log, flags->action == 'w', err));
	if (flags->action == 'w')
		return approval_watch(&loggers, err);
	TRY(loggers_list(&loggers, strchr("gr", flags->action) ? LIST_GRANTS : LIST_REFUSALS,
	                 flags->user, &list, err));
	if (!flags->id) {
		print_list(&list, flags);
		return 0;
	}

	int result = find(&list, flags, &approval, err);

	if (result == -ESRCH && loggers.shut_out.text[0])
		error_advise(err, "as for the accounts under sbshd: %s", loggers.shut_out.text);
	TRY(result);
	return decide(approval, flags, err);
}

int ctl_approve(int argc, char **argv)
{
	struct flags flags = { 0 };
	struct error err;
	int result = read_flags(argc, argv, &flags, &err);

	if (result == 0 && flags.action == 'h')
		return fputs(usage, stdout) < 0;
	if (result == 0)
		result = run(&flags, &err);
	if (result == 0)
		return 0;
	say("%s", err.text);
	return result == -ESRCH || result == -EPERM ? STATUS_NOT_DECIDED : STATUS_FAILED;
}
