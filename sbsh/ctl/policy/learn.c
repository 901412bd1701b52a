/*
 * sbshctl learn: from the log of a run under mode = learn to the rules that it lacked. The gate
 * has already marked as listed whatever a rule or a tool's `runs` covers. That mode opens no host,
 * so the rules for `network` come from refusals.
 */
#include <jansson.h>
#include <stdio.h>
#include <unistd.h>

#include "audit/read/rotation.h"
#include "audit/read/scan.h"
#include "base/contract.h"
#include "base/text.h"
#include "ctl/ctl.h"
#include "ctl/log/time_option.h"
#include "ctl/policy/learn_network.h"
#include "ctl/policy/subject.h"
#include "ctl/policy/suggest_rule.h"
#include "policy/file/fault.h"

#define REMARKS_MAX 20
#define SHOWN_BYTES 120

static const char usage[] =
	"usage: sbshctl learn [--config FILE] [--user NAME] [--since TIME] [LOG]\n\n"
	"Prints a policy section with the programs and hosts that the commands run under\n"
	"mode = learn lacked. LOG is the system's log, or your own if you cannot read\n"
	"that; - is standard input. TIME is as for sbshctl log: 2h, today, 2026-01-31.\n"
	"Read the section before you add it to the policy.\n";

struct learning {
	const struct subject *subject;
	const char *only_user;
	char since[ENTRY_WORD_SIZE];
	const char *path;
	size_t line;
	json_t *commands;    /* The id of each command that ran in learn mode, with its user. */
	json_t *suggestions; /* For each user and key, an object whose keys are the rules. */
	json_t *left_out;    /* Its keys are the hosts that a remark has been made on. */
	/* With `network = *`, since a profile keeps only the denies that overlap a rule. */
	const struct policy *open_policy;
	char *network_user;
	struct profile *own_profile; /* That user's profile under each policy, or NULL if it cannot
	                                be resolved. */
	struct profile *open_profile;
	size_t remarks;
};

/* Goes to standard error, so that no text of the agent's can end up in a policy. */
static void remark(struct learning *learning, const char *what, const char *detail)
{
	if (++learning->remarks <= REMARKS_MAX)
		say("%s:%zu: %s%.*s", learning->path, learning->line, what, SHOWN_BYTES, detail);
}

/* NULL if it is no string, or holds a NUL. */
static const char *text_of(const json_t *value)
{
	const char *text = json_string_value(value);

	return text && strlen(text) == json_string_length(value) ? text : NULL;
}

static const char *field(const json_t *record, const char *name)
{
	return text_of(json_object_get(record, name)) ?: "";
}

static void read_argv(const json_t *record, struct strv *argv)
{
	const json_t *item;
	size_t i;

	json_array_foreach(json_object_get(record, "argv"), i, item) {
		struct buf text = { 0 };

		if (text_of(item))
			field_decode(record, "argv", item, &text);
		strv_push(argv, buf_take(&text));
	}
}

static void learn_start(struct learning *learning, const json_t *record)
{
	const char *user = field(record, "user");

	if (!streq(field(record, "mode"), "learn") ||
	    (learning->only_user && !streq(user, learning->only_user)))
		return;
	if (!*user || strpbrk(user, "[]*?,;#:\"/\n\r") || *field(record, "user_encoding")) {
		remark(learning, "no section can be named after ", user);
		return;
	}
	json_object_set_new(learning->commands, field(record, "id"), json_string(user));
}

/* The user of a record's command, or NULL if the command is not to be learned from. */
static const char *enter_user(struct learning *learning, const json_t *record)
{
	const char *user = field(learning->commands, field(record, "id"));

	if (*user && !json_object_get(learning->suggestions, user))
		json_object_set_new(learning->suggestions, user,
		                    json_pack("{s{}s{}}", "allow", "network"));
	return *user ? user : NULL;
}

static json_t *rules_of(const struct learning *learning, const char *user, const char *key)
{
	return json_object_get(json_object_get(learning->suggestions, user), key);
}

static void learn_exec(struct learning *learning, const char *user, const json_t *record)
{
	const char *path = *field(record, "path_encoding") ? "" : field(record, "path");
	auto_strv struct strv argv = { 0 };
	auto_buf struct buf shown = { 0 };

	if (!json_is_true(json_object_get(record, "allowed")) ||
	    !json_is_false(json_object_get(record, "listed")))
		return;
	read_argv(record, &argv);

	auto_free char *rule = suggest_rule(learning->subject->profile->rules, path, &argv);

	if (rule) {
		json_object_set_new(rules_of(learning, user, "allow"), rule, json_true());
		return;
	}
	buf_add_str(&shown, path);
	for (size_t i = 1; i < argv.len && shown.len < SHOWN_BYTES; i++)
		buf_printf(&shown, " %s", argv.items[i]);
	remark(learning, "left out, since no plain rule is narrow enough: ", buf_str(&shown));
}

/* A refusal's record does not say whether a deny caused it, so the user's own policy is asked. */
static void resolve_network(struct learning *learning, const char *user)
{
	struct account account;
	struct error ignored;

	if (learning->network_user && streq(learning->network_user, user))
		return;
	free(learning->network_user);
	learning->network_user = xstrdup(user);
	profile_free(take_ptr(&learning->own_profile));
	profile_free(take_ptr(&learning->open_profile));
	if (account_by_name(user, &account, &ignored) < 0)
		account_stand_in(user, &account);
	(void)policy_resolve(learning->subject->policy, &account, &learning->own_profile, &ignored);
	(void)policy_resolve(learning->open_policy, &account, &learning->open_profile, &ignored);
	account_free(&account);
}

static const struct net_rules *network_of(const struct profile *profile)
{
	static const struct net_rules none;

	return profile ? &profile->network.rules : &none;
}

static void learn_refusal(struct learning *learning, const char *user, const json_t *record)
{
	resolve_network(learning, user);

	json_t *rules = rules_of(learning, user, "network");
	const char *why;
	auto_free char *rule = learn_network_rule(
		network_of(learning->own_profile),
		network_of(learning->open_profile ?: learning->own_profile), record, &why);
	const char *position = *field(record, "url") ? field(record, "url") : field(record, "host");

	if (rule && json_object_size(rules) >= NET_RULES_MAX)
		why = "a policy can have no more network rules";
	else if (rule)
		json_object_set_new(rules, rule, json_true());
	if (!why || json_object_get(learning->left_out, position))
		return;

	auto_free char *what = xasprintf("left out, since %s: ", why);

	json_object_set_new(learning->left_out, position, json_true());
	remark(learning, what, position);
}

static void learn_record(struct learning *learning, const struct entry *entry, const json_t *record)
{
	if (streq(entry->event, "start"))
		learn_start(learning, record);

	const char *user =
		strcmp(entry->time, learning->since) >= 0 ? enter_user(learning, record) : NULL;

	if (user && streq(entry->event, "exec"))
		learn_exec(learning, user, record);
	else if (user && !streq(entry->event, "start"))
		learn_refusal(learning, user, record);
}

static void learn_entry(void *context, const struct entry *entry)
{
	struct learning *learning = context;

	if (entry->kind == ENTRY_RECORD && !text_lists("start exec", entry->event) &&
	    !(text_lists("http connect", entry->event) && entry_is_refusal(entry)))
		return;

	json_auto_t *record = entry->kind == ENTRY_RECORD ? entry_parse(entry) : NULL;

	learning->path = entry->path;
	learning->line = entry->number;
	if (record)
		learn_record(learning, entry, record);
	else if (entry->text.len > 0)
		remark(learning, "not a record, so passed over", "");
}

static int learn_log(struct learning *learning, const char *path, bool with_rotated,
                     struct error *err)
{
	struct scan *scan = scan_new(&(struct scan_sink){ learning, learn_entry, NULL });
	auto_strv struct strv paths = { 0 };

	if (with_rotated)
		rotation_list(path, &paths);
	else
		strv_add(&paths, path);

	int result = scan_files(scan, &paths, err);

	scan_finish(scan);
	return result;
}

static void add_sorted_keys(json_t *object, struct strv *list)
{
	for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at))
		strv_add(list, json_object_iter_key(at));
	strv_sort_unique(list);
}

/* Returns how many rules it printed. */
static size_t print_key(const struct learning *learning, const char *user, const char *key)
{
	auto_strv struct strv rules = { 0 };

	add_sorted_keys(rules_of(learning, user, key), &rules);
	for (size_t i = 0; i < rules.len; i++)
		printf("%-*s %c %s%s\n", (int)strlen(key), i ? "" : key, i ? ' ' : '=',
		       rules.items[i], i + 1 < rules.len ? "," : "");
	return rules.len;
}

static void print_section(const struct learning *learning, const char *user)
{
	auto_buf struct buf name = { 0 };

	text_add_visible(&name, user, strlen(user));
	printf("[user %s]\n", buf_str(&name));

	size_t count = print_key(learning, user, "allow");

	if (count + print_key(learning, user, "network") == 0)
		printf("# No rule to add.\n");
}

static char *default_log(void)
{
	const char *state = getenv("XDG_STATE_HOME");
	const char *home = getenv("HOME");

	if (access(SYSTEM_LOG, R_OK) == 0)
		return xstrdup(SYSTEM_LOG);
	if (state && *state == '/')
		return xasprintf("%s/agent-sandbox/audit.log", state);
	return home ? xasprintf("%s/.local/state/agent-sandbox/audit.log", home)
	            : xstrdup(SYSTEM_LOG);
}

static int learn(const struct subject_flags *flags, struct error *err)
{
	auto_subject struct subject subject = { 0 };
	auto_subject struct subject open = { 0 };
	auto_free char *path = flags->operand ? xstrdup(flags->operand) : default_log();
	auto_strv struct strv users = { 0 };
	json_auto_t *commands = json_object();
	json_auto_t *suggestions = json_object();
	json_auto_t *left_out = json_object();

	/* The policy gives the PATH and the tools' global options. */
	TRY(subject_load(&subject, flags->config, flags->user, err));
	TRY(subject_load_policy(&open, flags->config, err));
	TRY(policy_override(open.policy, "learn", "network", "*", err));

	struct learning learning = { .subject = &subject,
		                     .open_policy = open.policy,
		                     .only_user = flags->user,
		                     .commands = commands,
		                     .suggestions = suggestions,
		                     .left_out = left_out };

	TRY(time_option_read(flags->since, learning.since, err));

	int result = learn_log(&learning, path, !flags->operand, err);

	free(learning.network_user);
	profile_free(learning.own_profile);
	profile_free(learning.open_profile);
	TRY(result);
	if (learning.remarks > REMARKS_MAX)
		say("and %zu more such lines", learning.remarks - REMARKS_MAX);
	add_sorted_keys(suggestions, &users);
	if (users.len == 0)
		return error_msg(err,
		                 "%s has no command%s%s that ran under mode = learn%s; set that "
		                 "key, then run the job",
		                 path, flags->user ? " of " : "", flags->user ?: "",
		                 flags->since ? " since then" : "");
	for (size_t i = 0; i < users.len; i++) {
		fputs(i ? "\n" : "", stdout);
		print_section(&learning, users.items[i]);
	}
	return 0;
}

int ctl_learn(int argc, char **argv)
{
	struct subject_flags flags;
	struct error err;
	int result = subject_read_flags(argc, argv, 1, true, &flags, &err);

	if (result == 0 && flags.help)
		fputs(usage, stdout);
	else if (result == 0)
		result = learn(&flags, &err);
	if (result < 0)
		say("%s", err.text);
	return result < 0 ? STATUS_FAILED : 0;
}
