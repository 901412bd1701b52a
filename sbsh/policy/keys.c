#include "policy/keys.h"

#include "base/contract.h"
#include "base/text.h"

#define WORDS(...) ((const char *const[]){ __VA_ARGS__, NULL })
#define FIELD(name) .offset = offsetof(struct profile, name)
#define RANGE(kind, least, most) .quantity = &quantity_##kind, .min = (least), .max = (most)

#define KIB (1ULL << 10)
#define MIB (1ULL << 20)
#define PIB (1ULL << 50)
#define YEAR_MS (365ULL * 24 * 3600 * 1000)

const char *const mode_names[] = {
	[MODE_ENFORCE] = "enforce",
	[MODE_LEARN] = "learn",
	[MODE_UNTRACED] = "untraced",
	NULL,
};

const struct key keys[] = {
	{ "allow", KEY_RULES, .grant = true },
	{ "deny", KEY_RULES, .grant = false },
	{ "ask", KEY_RULES, .grant = false },
	{ "ask_timeout", KEY_NUMBER, FIELD(ask_timeout_ms), RANGE(milliseconds, 1, YEAR_MS),
	  .initial = "5m" },
	{ "approvers", KEY_GROUP, FIELD(approvers) },
	{ "notify", KEY_PROGRAM, FIELD(notify) },
	{ "inherit", KEY_CHOICE, .choices = WORDS("no", "yes") },
	{ "claude_settings", KEY_CLAUDE_SETTINGS, .grant = false },
	{ "workspace", KEY_WORKSPACE, .initial = "%h" },
	{ "shell", KEY_CHOICE, .initial = "full", .choices = WORDS("full", "plain") },
	{ "mode", KEY_CHOICE, .initial = "enforce", .choices = mode_names },
	{ "trace", KEY_CHOICE, .initial = "always", .choices = WORDS("always", "auto") },
	{ "hide", KEY_HIDE, FIELD(hide) },
	{ "show", KEY_HIDE, FIELD(show), .grant = true },
	{ "mounts", KEY_MOUNTS, FIELD(mounts), .grant = true },
	{ "toolchains", KEY_MOUNTS, FIELD(toolchains), .grant = true },
	{ "env", KEY_ENV, FIELD(env), .grant = true,
	  .initial = "TERM, LANG, LC_*, TZ, GIT_PROTOCOL, PAGER=cat" },
	{ "backend", KEY_CHOICE, .choices = backend_names },
	{ "image", .type = KEY_IMAGE },
	{ "memory", KEY_LIMIT, FIELD(limits.memory), RANGE(bytes, MIB, PIB), .initial = "2G",
	  .zero_is_none = true },
	{ "cpus", KEY_LIMIT, FIELD(limits.millicpus), RANGE(millicpus, 10, 8192000),
	  .initial = "none", .zero_is_none = true },
	{ "cpu_shares", KEY_LIMIT, FIELD(limits.cpu_shares), RANGE(count, 2, 262144),
	  .initial = "1024" },
	{ "pids", KEY_LIMIT, FIELD(limits.pids), RANGE(count, 1, 4194304), .initial = "512",
	  .zero_is_none = true },
	{ "tmp_size", KEY_NUMBER, FIELD(tmp_size), RANGE(bytes, 4 * KIB, PIB), .initial = "512M" },
	{ "timeout", KEY_NUMBER, FIELD(timeout_ms), RANGE(milliseconds, 1, YEAR_MS),
	  .initial = "1h", .zero_is_none = true },
	{ "max_commands", KEY_NUMBER, FIELD(max_commands), RANGE(count, 1, 1000000),
	  .initial = "64" },
	{ "parked", KEY_NUMBER, FIELD(parked), RANGE(count, 0, PARKED_MAX), .initial = "4" },
	{ "park_for", KEY_NUMBER, FIELD(park_for_ms), RANGE(milliseconds, 1, YEAR_MS),
	  .initial = "2m" },
	{ "capture", KEY_NUMBER, FIELD(capture), RANGE(bytes, 0, PIB), .initial = "1M" },
	{ "log_share", KEY_NUMBER, FIELD(log_share), RANGE(bytes, MIB, PIB), .initial = "4G",
	  .zero_is_none = true },
	/* In the order of enum writes. */
	{ "writes", KEY_CHOICE, .initial = "none", .choices = WORDS("none", "discard", "keep") },
	{ "exec_writable", KEY_CHOICE, .initial = "no", .choices = WORDS("no", "yes") },
	{ "save_work", KEY_CHOICE, .initial = "yes", .choices = WORDS("no", "yes") },
	{ "keep_for", KEY_NUMBER, FIELD(keep_for_ms), RANGE(milliseconds, 1, YEAR_MS),
	  .initial = "8h", .zero_is_none = true },
	{ "max_sessions", KEY_NUMBER, FIELD(max_sessions), RANGE(count, 1, 1024), .initial = "8" },
	{ "background", KEY_CHOICE, .initial = "end", .choices = WORDS("end", "keep") },
	{ "max_jobs", KEY_NUMBER, FIELD(max_jobs), RANGE(count, 1, 256), .initial = "16" },
	{ "publish", KEY_PORTS, FIELD(published), .grant = true },
	{ "preset", KEY_PRESET, .grant = true },
	{ "network", KEY_NETWORK, .grant = true },
	{ "github", KEY_GITHUB, .grant = true },
	{ "git_push", KEY_PUSH, .grant = true },
	{ "upstream_proxy", KEY_UPSTREAM, .grant = false },
	{ "ca_file", KEY_FILES, FIELD(network.ca_files) },
	{ "secrets", KEY_SECRETS, .grant = true },
	{ "apparmor", KEY_CHOICE, .initial = "auto", .choices = WORDS("auto", "required") },
	{ 0 },
};

const struct key key_of_tools = { "tool", .type = KEY_TOOL };

const struct key keys_of_secrets[] = {
	{ "file", .type = KEY_SECRET_FILE },
	{ "from_env", .type = KEY_SECRET_DETAIL },
	{ "env", .type = KEY_SECRET_DETAIL },
	{ "hosts", .type = KEY_SECRET_DETAIL },
	{ "header", .type = KEY_SECRET_DETAIL },
	{ "git_user", .type = KEY_SECRET_DETAIL },
	{ "pass", KEY_CHOICE, .choices = WORDS("proxy", "env", "ssh-agent") },
	{ 0 },
};

const struct key keys_of_fetches[] = {
	[RULE_ALLOW] = { "allow", KEY_NETWORK, .grant = true },
	[RULE_DENY] = { "deny", KEY_NETWORK, .grant = false },
	[RULE_ASK] = { "ask", KEY_NETWORK, .grant = false },
};

const struct key *key_named(const char *name)
{
	for (const struct key *key = keys; key->name; key++)
		if (streq(key->name, name))
			return key;
	return NULL;
}

enum rule_effect key_effect(const struct key *key)
{
	if (key->grant)
		return RULE_ALLOW;
	return streq(key->name, "ask") ? RULE_ASK : RULE_DENY;
}

enum key_shape key_shape(const char *name)
{
	for (const char *const *tool_key = ruleset_tool_keys; *tool_key; tool_key++)
		if (streq(*tool_key, name))
			return SHAPE_LIST;

	const struct key *key = key_named(name);

	for (const struct key *detail = keys_of_secrets; !key && detail->name; detail++)
		if (streq(detail->name, name))
			return streq(name, "hosts") ? SHAPE_LIST : SHAPE_SINGLE;
	if (!key)
		return SHAPE_UNKNOWN;
	switch (key->type) {
	case KEY_CHOICE:
	case KEY_NUMBER:
	case KEY_LIMIT:
	case KEY_WORKSPACE:
	case KEY_UPSTREAM:
	case KEY_IMAGE:
	case KEY_PROGRAM:
	case KEY_GROUP:
		return SHAPE_SINGLE;
	case KEY_ENV:
		return SHAPE_ASSIGNMENTS;
	default:
		return SHAPE_LIST;
	}
}
