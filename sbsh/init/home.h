/* The links and settings that `toolchains` puts in the home. See wire/home_files.h. */
#pragma once

/* Writes a new file, and marks it as init's. */
int home_create_file(const char *path, const char *text);

/* Adds each that is missing, and updates those that the agent has not changed. */
void home_furnish(void);
/* Merges the settings in JSON. It reads the agent's files, so init must be confined by now. */
void home_merge_settings(char *const *env);
