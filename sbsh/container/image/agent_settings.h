/* What Claude Code and Codex need besides the person's named keys, to open at their prompts. */
#pragma once

#include "base/alloc.h"

/* Codex's lowest layer, so that what the agent chooses in its own file wins. */
#define INSIDE_CODEX_SETTINGS "/etc/codex/config.toml"

/* Each takes the named keys of the person's file, and returns the whole file. The caller frees it.
 */
NEVER_NULL char *agent_settings_claude_state(const char *named, const char *workspace);
NEVER_NULL char *agent_settings_codex(const char *named, const char *workspace);
