/* Runs commands one after another, and takes the shell's state from each to the next. */
#pragma once

#include "client/client.h"
#include "prompt/splitter.h"
#include "wire/shell_state.h"

struct shell {
	const struct client *client;
	struct shell_state shell_state; /* As the last command left it. */
	int shell_state_fd;
	int null_fd;
	struct channel kept; /* Open while a script's container outlives its commands. */
	sigset_t passed_on;  /* To the last command. */
	bool has_ended;
};

/* Call shell_close() whatever the result. */
int shell_open(const struct client *client, bool interactive, struct shell *ret_shell,
               struct error *err);
void shell_close(struct shell *shell);

/* Runs a line from this state, returns its status, and leaves the next state in shell_state_fd. */
int shell_call(struct shell *shell, const char *line, const struct shell_state *shell_state,
               struct fd_list streams);
/* The command may read typed, which is left holding the keys that nothing has read. */
void shell_run(struct shell *shell, const struct piece *piece, struct buf *typed);
/* Appends the start of what the line prints, and keeps nothing else of it. */
void shell_ask(struct shell *shell, const char *line, struct buf *out);
/* At the end of the input: runs the EXIT trap if there is one, and ends a kept container. */
void shell_end(struct shell *shell);
