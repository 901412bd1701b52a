/* From files and flags to sections. */
#include <sys/stat.h>

#include "base/clock.h"
#include "base/contract.h"
#include "base/text.h"
#include "policy/claude.h"
#include "policy/file/encoding.h"
#include "policy/file/ini.h"
#include "policy/file/items.h"
#include "policy/file/source.h"
#include "policy/netkeys.h"
#include "policy/rules.h"
#include "policy/shipped.h"

#define KEYS_IN_SECTION_MAX 64

/* Where the reading of one file has got to. */
struct reading {
	struct policy *policy;
	bool built_in;
	struct section *section;
	struct setting seen[KEYS_IN_SECTION_MAX]; /* The section's keys so far. */
	size_t seen_count;
};

static void add_to_digest(struct policy *policy, const char *text, size_t len)
{
	uint64_t size = len;

	SHA256Update(&policy->digest, (const uint8_t *)&size, sizeof(size));
	SHA256Update(&policy->digest, (const uint8_t *)text, len);
}

int policy_read_file(struct policy *policy, const char *path, struct buf *out, struct error *err)
{
	TRY(source_read(path, policy->trust, &policy->budget, out, err));
	add_to_digest(policy, buf_str(out), out->len);
	return 0;
}

static int find_tool_key(const char *name, struct setting *setting, struct error *err)
{
	struct guess guess = { .word = name };

	for (const char *const *key = ruleset_tool_keys; *key; key++) {
		if (streq(*key, name)) {
			setting->key = &key_of_tools;
			setting->name = *key;
			return 0;
		}
	}
	for (const char *const *key = ruleset_tool_keys; *key; key++)
		guess_offer(&guess, *key);
	error_format(err, 0, "a [tool] section has no key '%.80s'", name);
	guess_advise(&guess,
	             key_named(name) ? "move it to [default], a [group] or a [user]"
	                             : "sbsh.conf(5) lists the keys",
	             err);
	return -EINVAL;
}

static int find_secret_key(const char *name, struct setting *setting, struct error *err)
{
	struct guess guess = { .word = name };

	for (const struct key *key = keys_of_secrets; key->name; key++) {
		if (streq(key->name, name)) {
			setting->key = key;
			setting->name = key->name;
			return 0;
		}
		guess_offer(&guess, key->name);
	}
	error_format(err, 0, "a [secret] section has no key '%.80s'", name);
	guess_advise(&guess, "it takes file or from_env, env, hosts, header, git_user and pass",
	             err);
	return -EINVAL;
}

static int refuse_key(const char *name, struct error *err)
{
	struct guess guess = { .word = name };

	for (const struct key *key = keys; key->name; key++)
		guess_offer(&guess, key->name);
	error_format(err, 0, "unknown key '%.80s'", name);
	guess_advise(&guess,
	             key_shape(name) == SHAPE_UNKNOWN
	                     ? "sbsh.conf(5) lists the keys"
	                     : "it belongs in a [tool NAME] or [secret NAME] section",
	             err);
	return -EINVAL;
}

static int find_key(enum section_kind kind, const char *name, struct setting *setting,
                    struct error *err)
{
	if (kind == SECTION_TOOL)
		return find_tool_key(name, setting, err);
	if (kind == SECTION_SECRET)
		return find_secret_key(name, setting, err);

	const struct key *key = key_named(name);

	if (kind == SECTION_SET && !streq(name, "allow"))
		return error_msg(err,
		                 "a [set] section has only the key 'allow'; move '%.80s' to "
		                 "[default], a [group] or a [user]",
		                 name);
	if (!key)
		return refuse_key(name, err);
	setting->key = key;
	setting->name = key->name;
	return 0;
}

static int check_key(struct reading *reading, const char *name, struct setting *value,
                     struct error *err)
{
	if (!reading->section)
		return error_msg(err, "'%s' comes before any section; put [default] above it",
		                 name);
	TRY(find_key(reading->section->kind, name, value, err));
	for (size_t i = 0; i < reading->seen_count; i++)
		if (reading->seen[i].name == value->name)
			return error_msg(err, "'%s' is repeated, after line %u; %s", name,
			                 reading->seen[i].position.line,
			                 key_shape(name) == SHAPE_SINGLE
			                         ? "keep one"
			                         : "join the two lists with a comma");
	if (reading->seen_count < KEYS_IN_SECTION_MAX)
		reading->seen[reading->seen_count++] = *value;
	return 0;
}

static int read_entry(void *context, const struct ini_entry *entry, struct error *err)
{
	struct reading *reading = context;
	struct setting value = { .text = entry->text, .position = entry->position };

	if (!entry->key) {
		TRY(section_open(reading->policy, entry->text, entry->position, &reading->section,
		                 err));
		reading->section->built_in = reading->built_in;
		reading->seen_count = 0;
		return 0;
	}
	TRY_AT(err, entry->position, check_key(reading, entry->key, &value, err));

	int count = items_add(reading->policy, reading->section, value, err);

	if (count == 0 && key_shape(value.name) == SHAPE_SINGLE)
		return fault_at(err, entry->position,
		                "'%s' has no value; give it one, or remove the key", value.name);
	return count;
}

static int add_text(struct policy *policy, const char *name, const char *bytes, size_t len,
                    struct error *err)
{
	auto_buf struct buf text = { 0 };

	TRY(encoding_normalise(name, bytes, len, &text, err));
	return ini_read(arena_strdup(&policy->arena, name), buf_str(&text), read_entry,
	                &(struct reading){ .policy = policy }, err);
}

static int add_shipped(struct policy *policy, const char *name, const char *text, struct error *err)
{
	struct reading reading = { .policy = policy, .built_in = text != shipped_policy };

	add_to_digest(policy, name, strlen(name));
	return ini_read(name, text, read_entry, &reading, err);
}

static int add_file(struct policy *policy, const char *path, struct error *err)
{
	auto_buf struct buf text = { 0 };

	TRY(policy_read_file(policy, path, &text, err));
	return add_text(policy, path, buf_str(&text), text.len, err);
}

static int add_drop_ins(struct policy *policy, const char *main_path, struct error *err)
{
	auto_free char *dir = source_beside(main_path, "conf.d");
	auto_strv struct strv paths = { 0 };

	TRY(source_list(dir, policy->trust, &paths, &policy->notes, err));
	for (size_t i = 0; i < paths.len; i++)
		TRY(add_file(policy, paths.items[i], err));
	return 0;
}

/* Sets a key from a value that stands in no file. */
static int add_value(struct policy *policy, struct section *section, const char *origin,
                     const char *key, const char *value, struct error *err)
{
	struct setting setting = { .text = value,
		                   .position.file = arena_strdup(&policy->arena, origin) };

	TRY_AT(err, setting.position, find_key(section->kind, key, &setting, err));
	TRY(items_add(policy, section, setting, err));
	return 0;
}

static int policy_new(enum policy_trust trust, struct policy **ret_policy, struct error *err)
{
	auto_policy struct policy *policy = xcalloc(1, sizeof(*policy));

	policy->trust = trust;
	policy->read_ms = clock_epoch_ms();
	policy->budget = POLICY_BYTES_MAX;
	policy->sections_end = &policy->sections;
	SHA256Init(&policy->digest);
	add_to_digest(policy, shipped_digest, strlen(shipped_digest));

	struct section *defaults =
		section_new(policy, SECTION_DEFAULT, "", (struct position){ "the defaults", 0 });

	defaults->built_in = true;
	for (const struct key *key = keys; key->name; key++)
		if (key->initial)
			TRY(add_value(policy, defaults, "the defaults", key->name, key->initial,
			              err));
	TRY(add_shipped(policy, RULE_SOURCE_TOOLS, shipped_tools, err));
	TRY(add_shipped(policy, RULE_SOURCE_PRESETS, shipped_presets, err));
	*ret_policy = take_ptr(&policy);
	return 0;
}

static int finish(struct policy **policy, struct policy **ret_policy, struct error *err)
{
	rules_index_sets(*policy);
	TRY(netkeys_check(*policy, (*policy)->sections, err));
	TRY(rules_check(*policy, (*policy)->sections, err));
	*ret_policy = take_ptr(policy);
	return 0;
}

int policy_load(const char *path, enum policy_trust trust, struct policy **ret_policy,
                struct error *err)
{
	auto_policy struct policy *policy = NULL;
	const char *main_path = path ?: SYSTEM_POLICY;
	struct stat st;

	TRY(policy_new(trust, &policy, err));
	if (!path && lstat(SYSTEM_POLICY, &st) < 0 && errno == ENOENT)
		TRY(add_shipped(policy, "built-in sbsh.conf", shipped_policy, err));
	else
		TRY(add_file(policy, main_path, err));
	if (streq(path_name(main_path), path_name(SYSTEM_POLICY)))
		TRY(add_drop_ins(policy, main_path, err));
	return finish(&policy, ret_policy, err);
}

int policy_parse(const char *name, const char *text, size_t len, struct policy **ret_policy,
                 struct error *err)
{
	auto_policy struct policy *policy = NULL;

	TRY(policy_new(POLICY_ANY_OWNER, &policy, err));
	TRY(source_charge(name, len, &policy->budget, err));
	add_to_digest(policy, text, len);
	TRY(add_text(policy, name, text, len, err));
	return finish(&policy, ret_policy, err);
}

void policy_free(struct policy *policy)
{
	if (!policy)
		return;
	strv_free(&policy->notes);
	arena_free(&policy->arena);
	free(policy);
}

static int begin_flag(struct policy *policy, const char *flag, const char *key, const char *value,
                      struct error *err)
{
	TRY(source_charge(flag, strlen(value), &policy->budget, err));
	add_to_digest(policy, flag, strlen(flag));
	add_to_digest(policy, key, strlen(key));
	add_to_digest(policy, value, strlen(value));
	if (!policy->flags)
		policy->flags =
			section_new(policy, SECTION_FLAGS, "", (struct position){ "flags", 0 });
	return 0;
}

/* Checks the rules that the flags have gained from *added on. */
static int end_flag(struct policy *policy, struct setting *const *added, struct error *err)
{
	struct section added_part = { .kind = SECTION_FLAGS, .settings = *added };

	TRY(netkeys_check(policy, &added_part, err));
	return rules_check(policy, &added_part, err);
}

/* Writes a directory of the command line as a policy file would. */
static int add_directory(struct buf *out, const char *flag, const char *path, struct error *err)
{
	if (!streq(flag, "--dir") && strchr(path, '%')) {
		buf_add_str(out, path);
		return 0;
	}

	auto_free char *absolute =
		*path == '/' && !strstr(path, "..") ? xstrdup(path) : realpath(path, NULL);

	if (!absolute)
		return error_set(err, errno, "%s: cannot find '%s'", flag, path);
	for (const char *at = absolute; *at; at++)
		buf_add(out, *at == '%' ? "%%" : at, *at == '%' ? 2 : 1);
	return 0;
}

int policy_override(struct policy *policy, const char *flag, const char *key, const char *value,
                    struct error *err)
{
	auto_buf struct buf text = { 0 };

	if (streq(key, "workspace"))
		TRY(add_directory(&text, flag, value, err));
	else
		buf_add_str(&text, value);
	TRY(begin_flag(policy, flag, key, buf_str(&text), err));

	struct setting **added = policy->flags->settings_end;

	TRY(add_value(policy, policy->flags, flag, key, buf_str(&text), err));
	return end_flag(policy, added, err);
}

int policy_override_claude(struct policy *policy, const char *flag, enum rule_effect effect,
                           const char *value, struct error *err)
{
	const char *name = effect == RULE_ALLOW ? "allow" : "deny";
	struct setting list = {
		.key = key_named(name),
		.name = name,
		.text = value,
		.position.file = arena_strdup(&policy->arena, flag),
	};

	TRY(begin_flag(policy, flag, name, value, err));

	struct setting **added = policy->flags->settings_end;

	TRY(claude_add_list(policy, policy->flags, list, err));
	return end_flag(policy, added, err);
}
