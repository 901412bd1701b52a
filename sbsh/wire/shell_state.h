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

enum carry_flag {
	CARRY_ERREXIT = 1 << 0,
	CARRY_EXTGLOB = 1 << 1,
	CARRY_EXIT_TRAP = 1 << 2,
	CARRY_OWN_PATH = 1 << 3,
	CARRY_OWN_EXPANSION = 1 << 4, /* HOME or nullglob has been set. */
	CARRY_HAD_JOB = 1 << 5,       /* $! is set. */
	CARRY_OPEN_FILES = 1 << 6,    /* There are descriptors that only this container can have. */
	CARRY_DEBUG_TRAP = 1 << 7,
	CARRY_PIPEFAIL = 1 << 8,
};

struct shell_state {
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

struct carry {
	bool interactive;
	bool is_script;      /* So the container may be kept for the next command. */
	bool is_last;        /* Nothing may follow the line, as within a here-document. */
	bool wait_follows;   /* What has been read of the later commands has the word `wait`. */
	uint32_t first_line; /* Its number in the script. */
	uint32_t status;     /* $? */
	uint32_t fate;
	struct shell_state state;
	struct bytes typed; /* Keys that no command has read yet. */
	struct buf storage; /* What the strings point into. */
};

#define DEFAULT_PS1 "sbsh$ "
#define DEFAULT_PS2 "> "

/* That of a shell that has run nothing yet. */
struct carry carry_new(bool interactive);
void carry_free(struct carry *carry);

#define auto_carry __attribute__((cleanup(carry_free)))

void carry_pack(const struct carry *carry, struct buf *out);
/* These two replace *carry if they succeed, and leave it alone if not. */
bool carry_unpack(struct bytes packed, struct carry *carry);
bool carry_read(int fd, struct carry *carry);
int carry_write(int fd, const struct carry *carry);

/* Whether the line is just exit or logout, perhaps with a number. Every shell may end itself. */
bool carry_is_exit(const char *line);
