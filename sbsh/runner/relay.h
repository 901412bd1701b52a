/*
 * Joins the caller's streams to the container's, which never gets the caller's own descriptors:
 * relay_plan(), then relay_start() with init's ends, relay_tick() now and then, and relay_finish().
 */
#pragma once

#include <termios.h>

#include "base/error.h"
#include "runner/keyboard.h"
#include "runner/pump.h"

struct relay {
	struct fd_list caller;
	uint32_t kinds[STREAM_COUNT];
	int terminal; /* The caller's, or -1. */
	int master;   /* Of the container's terminal, or -1. */
	bool is_raw;
	bool may_be_kept; /* The container may outlive its command. */
	bool may_detach;  /* And its caller. */
	bool is_detached;
	struct capture *capture;
	struct screen screen;
	struct buf unsaid; /* Lines of sbsh's that wait for the terminal. */
	struct termios saved_modes;
	struct input_log input_log;
	struct input_pump input;
	bool has_keyboard; /* In place of input. */
	struct keyboard keyboard;
	struct output_pump outputs[STREAM_COUNT];
	int done_fd; /* Readable when an output has ended; then call relay_collect(). */
	uint64_t outputs_open;
};

/* Takes over the caller's three descriptors. */
void relay_plan(struct relay *relay, struct fd_list caller);
bool relay_has_terminal(const struct relay *relay);
/* Takes over the three outer ends. */
int relay_start(struct relay *relay, struct fd_list ends, struct capture *capture,
                struct error *err);
/* The stream under which the command's standard error is captured. */
int relay_error_stream(const struct relay *relay);
void relay_collect(struct relay *relay);
/* For a kept container: the second tells whether the output before the first has been passed on. */
void relay_mark(struct relay *relay);
bool relay_has_caught_up(const struct relay *relay);
/*
 * Writes whole lines of sbsh's to the caller's standard error, and returns false if that would mean
 * waiting. A terminal gets them at the first tick at which no full-screen program is using it.
 */
bool relay_say(struct relay *relay, const char *lines);
/* Follows the size of the caller's window, and captures the input that has been read. */
void relay_tick(struct relay *relay);
/*
 * Gives the terminal and unread input back; call it before capture_finish(). Fails if output was
 * lost, as on a full disk.
 */
int relay_finish(struct relay *relay, struct error *err);
/* In its place where jobs go on: also lets go of the caller's streams. */
int relay_detach(struct relay *relay, struct error *err);
