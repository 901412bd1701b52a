/*
 * What a prompt or a script takes from one command to the next. The client keeps it in a memfd,
 * which is a fourth descriptor of its request. The runner passes it to init and writes back what
 * init answers, so no supervisor reads it. Whoever reads it takes it as the agent's text.
 */
#pragma once

#include "base/pack.h"

/* Of variables, functions and the rest, as bash prints them. */
#define STATE_BYTES_MAX (1024UL * 1024)
#define TYPED_BYTES_MAX (1024UL * 1024)

/* What became of the shell. */
enum fate {
	FATE_UNKNOWN, /* The command was refused, or sbsh cut it off. */
	FATE_GOES_ON,
	FATE_BROKEN, /* By a signal, or by an error that ends a script but not a prompt. */
	FATE_EXITED, /* By exit, exec or set -e. */
};

enum shell_state_flag {
	SHELL_STATE_ERREXIT = 1 << 0,
	SHELL_STATE_EXTGLOB = 1 << 1,
	SHELL_STATE_EXIT_TRAP = 1 << 2,
	SHELL_STATE_OWN_PATH = 1 << 3,
	SHELL_STATE_OWN_EXPANSION = 1 << 4, /* HOME or nullglob has been set. */
	SHELL_STATE_HAD_JOB = 1 << 5,       /* $! is set. */
	SHELL_STATE_OPEN_FILES =
		1 << 6, /* There are descriptors that only this container can have. */
	SHELL_STATE_DEBUG_TRAP = 1 << 7,
	SHELL_STATE_PIPEFAIL = 1 << 8,
};

struct shell_snapshot {
	uint32_t flags;
	const char *directory; /* "" for the workspace. */
	const char *names;     /* Of functions and aliases, one on each line. */
	const char *ps1;       /* Expanded, with \001 on either side of what takes no room. */
	const char *ps2;
	/* Bash text, which only a container's bash reads. */
	const char *variables;
	const char *functions;
	const char *settings;
	const char *traps;
	const char *last_argument;
	const char *limits;
	const char *redirections;
	const char *pipe_status; /* PIPESTATUS, as numbers between spaces. */
};

struct shell_state {
	bool interactive;
	bool is_script;      /* So the container may be kept for the next command. */
	bool is_last;        /* Nothing may follow the line, as within a here-document. */
	bool wait_follows;   /* What has been read of the later commands has the word `wait`. */
	uint32_t first_line; /* Its number in the script. */
	uint32_t status;     /* $? */
	uint32_t fate;
	struct shell_snapshot state;
	struct bytes typed; /* Keys that no command has read yet. */
	struct buf storage; /* What the strings point into. */
};

#define DEFAULT_PS1 "sbsh$ "
#define DEFAULT_PS2 "> "

/* That of a shell that has run nothing yet. */
struct shell_state shell_state_new(bool interactive);
void shell_state_free(struct shell_state *shell_state);

#define auto_shell_state __attribute__((cleanup(shell_state_free)))

void shell_state_pack(const struct shell_state *shell_state, struct buf *out);
/* These two replace the shell state if they succeed, and leave it alone if not. */
bool shell_state_unpack(struct bytes packed, struct shell_state *shell_state);
bool shell_state_read(int fd, struct shell_state *shell_state);
int shell_state_write(int fd, const struct shell_state *shell_state);

/* Whether the line is just exit or logout, perhaps with a number. Every shell may end itself. */
bool shell_state_is_exit(const char *line);
