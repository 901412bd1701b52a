/*
 * A file of the container's that lists what init adds to the home. Each entry is packed as its
 * kind, its path relative to the home, and its text or target.
 */
#pragma once

#define INSIDE_HOME_FILES "/run/sbsh/home"
/* Stands in for a store of pnpm's that no view shows. */
#define INSIDE_PNPM_STORE INSIDE_HOME "/.pnpm-store"
/* The time of change that tells init's files from the agent's. */
#define HOME_FILE_TIME 1
/* Beside a file of JSON, the file with this suffix has what the person's settings last said. */
#define HOME_JSON_GIVEN ".given"
#define HOME_CLAUDE_STATE ".claude.json"
#define CLAUDE_PROJECT_DIR ".claude"
#define CLAUDE_LOCAL_SETTINGS CLAUDE_PROJECT_DIR "/settings.local.json"

enum home_file_kind {
	HOME_FILE_TEXT,
	HOME_FILE_LINK,
	HOME_FILE_DIRECTORY,
	HOME_FILE_JSON, /* An object, whose keys are merged into the agent's file. */
};
