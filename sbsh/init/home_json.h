/* Settings in JSON that both the person and the agent change. See wire/home_files.h. */
#pragma once

/* Gives the file each key of text that has changed since the last call. Other keys stay. */
int home_json_follow(const char *path, const char *text);

/* Claude Code asks about each key that it has not seen, and each command has a new placeholder. */
int home_json_approve_key(const char *path, const char *key);
