/*
 * What the prompt and sbsh-editor say to each other, strictly by turns:
 *
 *     prompt                          editor
 *        |<---------- READY ------------|   once, when it is confined
 *        |----------- REMEMBER -------->|   between lines, and without an answer
 *        |----------- READ ------------>|
 *        |<---------- WANT_KEYS --------|   answered by KEYS, RESIZE or STOP
 *        |<---------- COMPLETE ---------|   answered by INSERT or REDRAW
 *        |<---------- LINE, or END -----|
 *
 * Each body is one pack_bytes(). The editor draws on the terminal, but cannot read it.
 */
#pragma once

#include "wire/channel.h"

/* Descriptors 0 and 1 are the terminal. */
#define EDITOR_CHANNEL_FD 3
/* Stands on either side of a part of the prompt that takes no room. */
#define PROMPT_MARK '\1'

enum editor_message {
	EDITOR_READY = 200,
	EDITOR_REMEMBER, /* A command, for the history. */
	EDITOR_READ,     /* The prompt, of one line. */
	EDITOR_WANT_KEYS,
	EDITOR_KEYS,   /* Only the last may be a control key, so none is left over after a line. */
	EDITOR_RESIZE, /* With the keys that came before. */
	EDITOR_STOP,
	EDITOR_COMPLETE, /* The line up to the cursor. */
	EDITOR_INSERT,   /* Text, or none to ring the bell. */
	EDITOR_REDRAW,
	EDITOR_LINE,
	EDITOR_END,
};

int editor_message_send(struct channel *channel, enum editor_message type, const char *data,
                        size_t len);
/* Waits for a message. Returns its type or a negative errno; the body borrows from the channel. */
int editor_message_wait(struct channel *channel, uint64_t deadline, struct bytes *ret_body);
