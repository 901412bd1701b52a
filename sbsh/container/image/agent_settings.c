#include "container/image/agent_settings.h"

#include <jansson.h>

#include "base/buf.h"
#include "base/text.h"
#include "container/worktree.h"

/*
 * Both agents ask whether the project's settings may run code. That code is confined here, so the
 * answer is yes.
 */

static char *dump(const json_t *value)
{
	char *text = json_dumps(value, JSON_ENCODE_ANY);

	return text ? text : xstrdup("\"\""); /* A path that is not UTF-8 has no value. */
}

/* Onboarding would try a host that the preset does not open. The nudge, a question about the
 * permission mode, would come once in every project. */
char *agent_settings_claude_state(const char *named, const char *workspace)
{
	json_auto_t *state = json_loads(named[0] ? named : "{}", 0, NULL);

	json_object_set_new(state, "hasCompletedOnboarding", json_true());
	json_object_set_new(state, "hasSeenAutoDefaultNudge", json_true());
	json_object_set_new(state, "projects",
	                    json_pack("{s:{s:b}}", workspace, "hasTrustDialogAccepted", 1));
	return dump(state);
}

/* The container refuses Codex's own sandbox its namespaces. */
static const char codex_keys[] = "model_provider = \"sbsh\"\n"
				 "sandbox_mode = \"danger-full-access\"\n"
				 "check_for_update_on_startup = false\n";

/* At a terminal, the built-in provider takes no key from a variable, and asks to sign in. */
static const char codex_tables[] = "[model_providers.sbsh]\n"
				   "name = \"OpenAI\"\n"
				   "base_url = \"https://api.openai.com/v1\"\n"
				   "env_key = \"CODEX_API_KEY\"\n"
				   "[analytics]\n"
				   "enabled = false\n"
				   "[features]\n"
				   "plugins = false\n";

static void add_trust(struct buf *out, const char *dir)
{
	json_auto_t *path = json_string(dir);
	auto_free char *quoted = dump(path); /* TOML has JSON's escapes. */

	if (path)
		buf_printf(out, "[projects.%s]\ntrust_level = \"trusted\"\n", quoted);
}

char *agent_settings_codex(const char *named, const char *workspace)
{
	auto_free char *top = worktree_find_top(workspace);
	struct buf out = { 0 };

	buf_printf(&out, "%s%s%s", codex_keys, named, codex_tables);
	add_trust(&out, workspace);
	if (top && !streq(top, workspace))
		add_trust(&out, top);
	return buf_take(&out);
}
