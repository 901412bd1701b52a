/*
 * Git's merge carries an edit over to a file that the other side has renamed. A merge of each path
 * by itself would take that for a conflict between a change and a deletion.
 */
#pragma once

#include "session/git/history.h"

/* Trees or commits. */
struct rename_sides {
	const char *base;
	const char *hosts;
	const char *agents;
	const char *merged;
};

/* Gives such files the result of git's merge, where the agent has not edited them further. */
int renames_follow(const struct history *history, const struct rename_sides *sides);
