/* What `sbshctl check` has to say of a policy that loads. */
#include <sys/stat.h>
#include <unistd.h>

#include "base/contract.h"
#include "base/text.h"
#include "policy/file/quantity.h"
#include "policy/gitkeys.h"
#include "policy/model.h"
#include "verdict/deny.h"

struct review {
	const struct policy *policy;
	struct strv *notes;
	struct strv *warnings;
};

#define READS_RECORDS "the agent may read its own records and other accounts' in "

/* Places of the host that cost something when they show in a container, whole or in part. */
static const struct {
	const char *path;
	bool parts_too;
	const char *cost;
} exposures[] = {
	{ "/var/log/syslog", false, READS_RECORDS "syslog's files" },
	{ "/var/log/messages", false, READS_RECORDS "syslog's files" },
	{ "/var/log/auth.log", false, READS_RECORDS "syslog's files" },
	{ "/var/log/journal", true, READS_RECORDS "the journal" },
	{ "/run/log/journal", true, READS_RECORDS "the journal" },
	{ "/etc", false, "the agent may read the host's configuration" },
	{ "/home", false, "the agent may read other people's homes" },
	{ "/root", false, "the agent may read root's home" },
};

static void review_exposure(struct review *review, const struct setting *setting, const char *path)
{
	for (size_t i = 0; i < ARRAY_LEN(exposures); i++) {
		if (path_below(exposures[i].path, path) ||
		    (exposures[i].parts_too && path_below(path, exposures[i].path))) {
			strv_push(review->warnings,
			          position_printf(setting->position,
			                          "%s = %s: %s, as far as file modes allow",
			                          setting->name, setting->text, exposures[i].cost));
			return;
		}
	}
}

static void review_path(struct review *review, const struct setting *setting)
{
	struct stat st;

	review_exposure(review, setting, setting->text);
	if (!strpbrk(setting->text, "%*$") && stat(setting->text, &st) < 0 && errno == ENOENT)
		strv_push(review->notes,
		          position_printf(setting->position, "%s does not exist on this host",
		                          setting->text));
}

/* A built-in preset is chosen for its rules, but what its mounts show depends on the host. */
static void review_preset(struct review *review, const struct setting *setting)
{
	const struct section *preset = section_named(review->policy, SECTION_PRESET, setting->text);

	for (const struct setting *at = preset->settings; at && preset->built_in; at = at->next)
		if (streq(at->name, "mounts"))
			review_exposure(review, setting, at->text);
}

static const char *variable_doubt(const char *item)
{
	if (streq(item, "*"))
		return "nearly all of the caller's variables get in, secrets included";
	if (!strpbrk(item, "=*") && profile_guards_variable(item))
		return "the caller can use it to run code that no rule names";
	if (strchr(item, '$'))
		return "nothing expands in a value, so the $ stays as it is";
	return NULL;
}

static bool is_program(const char *name)
{
	auto_free char *path = xasprintf("/usr/bin/%s", name);

	return !strchr(name, '/') && *name != '.' && access(path, X_OK) == 0;
}

/* Words that were probably not meant as one program and its arguments. */
static const char *deny_doubt(const char *text)
{
	auto_free char *words = xstrdup(text);

	if (!strchr(text, ' ') || deny_lists_programs(text))
		return NULL;
	for (char *rest = words; rest;)
		if (!is_program(strsep(&rest, " ")))
			return NULL;
	return "this is one rule, a program with these arguments; commas separate rules";
}

static const char *doubt_of(const struct setting *setting)
{
	const char *text = setting->text;

	if (setting->key->type == KEY_ENV)
		return variable_doubt(text);
	if (text_lists("deny ask", setting->name))
		return deny_doubt(text);
	if (streq(setting->name, "hide") && strchr(text, ' ') && !strstr(text, "\\ "))
		return "this is one path with a space in it, and each word is hidden too; commas "
		       "separate paths, and \\ goes before a space in one";
	if (streq(setting->name, "memory") && setting->number == 0)
		return "without a memory cgroup, what a command writes can reach swap";
	if (streq(setting->name, "writes") && setting->number == WRITES_KEEP)
		return "files outlast a command, so one command can steer the next";
	if (streq(setting->name, "background") && setting->number)
		return "processes outlast their command, and a session's commands reach each other";
	if (setting->key->type == KEY_PORTS)
		return "every user and program of the host can reach the agent's server, and its "
		       "pages run in your browser, which no `network` rule confines";
	if (streq(setting->name, "save_work") && !setting->number)
		return "a session's work is lost at keep_for, a kill or a reboot";
	if (streq(setting->name, "exec_writable") && setting->number)
		return "the agent can run code of its own, and a rule on a writable path covers "
		       "whatever it puts there";
	if (streq(setting->name, "trace") && setting->number)
		return "where no program can be refused, exec records are unverified";
	if (streq(setting->name, "capture") && setting->number == 0)
		return "the log will have no output of commands";
	if (streq(setting->name, "log_share") && setting->number == 0)
		return "one account can fill the log's disk, which stops every account";
	return NULL;
}

static void review_settings(struct review *review, const struct section *section)
{
	for (const struct setting *at = section->settings; at; at = at->next) {
		const char *doubt = doubt_of(at);

		if (doubt)
			strv_push(review->warnings, position_printf(at->position, "%s = %s: %s",
			                                            at->name, at->text, doubt));
		if (at->key->type == KEY_WORKSPACE || at->key->type == KEY_MOUNTS)
			review_path(review, at);
		if (at->key->type == KEY_PRESET)
			review_preset(review, at);
	}
}

static bool applies_to_name(const struct section *section, const char *name)
{
	auto_account struct account account;
	struct error ignored;

	account_stand_in(name, &account);
	strv_add(&account.groups, name);
	return section_concerns(section, &account, &ignored) != 0;
}

/* Warns of a section that matches no account, since its denies then have no effect. */
static void review_name(struct review *review, const struct section *section)
{
	const char *word = section_word(section->kind);
	auto_free char *known = NULL;
	struct error ignored;
	int result =
		account_spelling(section->name, section->kind == SECTION_GROUP, &known, &ignored);

	if (result == -ENOENT)
		strv_push(review->notes,
		          position_printf(section->position, "this host has no %s named %s", word,
		                          section->name));
	else if (result == 0 && !applies_to_name(section, known))
		strv_push(review->warnings,
		          position_printf(section->position,
		                          "[%s %s] applies to no one; write [%s %s]", word,
		                          section->name, word, known));
}

static void review_tmp_size(struct review *review, const struct profile *profile)
{
	uint64_t size = profile_writable_size(profile);
	struct buf text = { 0 };

	if (size == profile->tmp_size)
		return;
	buf_add_str(&text, "tmp_size = ");
	quantity_format(&quantity_bytes, profile->tmp_size, &text);
	buf_add_str(&text, ": /tmp and the changed files get only ");
	quantity_format(&quantity_bytes, size, &text);
	buf_add_str(&text, ", which is half of `memory`; raise `memory` to twice `tmp_size`");
	strv_push(review->warnings, buf_take(&text));
}

static int review_rules(struct review *review, const struct account *account, struct error *err)
{
	auto_profile struct profile *profile = NULL;

	TRY(policy_resolve(review->policy, account, &profile, err));
	ruleset_review(profile->rules, review->warnings);
	review_tmp_size(review, profile);
	network_review(&profile->network, review->warnings);
	if (gitkeys_lack_repository(&profile->network))
		strv_add(review->notes,
		         "no repository on GitHub is open; name one, as in github = OWNER/NAME");
	return 0;
}

/* Reviews the rules of someone whom the section concerns; of anyone at all for NULL. */
static int review_rules_of(struct review *review, const struct section *section, struct error *err)
{
	bool is_user = section && section->kind == SECTION_USER;
	auto_account struct account account = { 0 };

	if (!is_user || account_by_name(section->name, &account, err) < 0)
		account_stand_in(is_user ? section->name : "anyone", &account);
	if (section && !is_user)
		strv_add(&account.groups, section->name);
	TRY(review_rules(review, &account, err));
	strv_sort_unique(review->warnings);
	return 0;
}

static int compare_versions(const void *a, const void *b)
{
	return strverscmp(*(char *const *)a, *(char *const *)b);
}

/* Line 9 comes before line 10. */
static void put_in_order(struct strv *lines)
{
	strv_sort_unique(lines);
	if (lines->len > 0)
		qsort(lines->items, lines->len, sizeof(*lines->items), compare_versions);
}

int policy_review(const struct policy *policy, const struct account *account, struct strv *notes,
                  struct strv *warnings, struct error *err)
{
	struct review review = { policy, notes, warnings };

	for (size_t i = 0; i < policy->notes.len; i++)
		strv_add(notes, policy->notes.items[i]);
	TRY(account ? review_rules(&review, account, err) : review_rules_of(&review, NULL, err));
	for (const struct section *section = policy->sections; section; section = section->next) {
		bool is_named = section->kind == SECTION_USER || section->kind == SECTION_GROUP;
		int applies = account ? section_concerns(section, account, err) : 1;

		TRY(applies);
		if (applies && !section->built_in)
			review_settings(&review, section);
		if (is_named && !account) {
			review_name(&review, section);
			TRY(review_rules_of(&review, section, err));
		}
	}
	put_in_order(notes);
	put_in_order(warnings);
	return 0;
}

void policy_list_images(const struct policy *policy, struct strv *images)
{
	bool default_is_on_host = true;

	for (const struct section *section = policy->sections; section; section = section->next) {
		bool is_on_host = default_is_on_host;
		const char *image = NULL;

		for (const struct setting *at = section->settings; at; at = at->next) {
			if (streq(at->name, "backend"))
				is_on_host = backend_traits[at->number].image_is_on_host;
			if (streq(at->name, "image"))
				image = at->text;
		}
		if (section->kind == SECTION_DEFAULT)
			default_is_on_host = is_on_host;
		if (image && is_on_host)
			strv_add(images, image);
	}
	strv_sort_unique(images);
}
