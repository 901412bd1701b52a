/*
 * What `sbsh diff`, `sync`, `reset`, `jobs` and `kill` in a container ask of their session. A
 * connection carries one request, whose body is its flags or a job's number. Any number of OUTPUT
 * and then one END answer it.
 */
#pragma once

#include "base/contract.h"
#include "wire/channel.h"

#define CHANGES_SOCKET "socket"

enum inside_message {
	INSIDE_REQUEST_DIFF = 300,
	INSIDE_REQUEST_SYNC,
	INSIDE_REQUEST_RESET,
	INSIDE_OUTPUT,       /* Bytes for standard output. */
	INSIDE_END,          /* The exit status, and text for standard error. */
	INSIDE_REQUEST_JOBS, /* For the number 0, the list. */
	INSIDE_REQUEST_KILL,
};

enum inside_flags {
	INSIDE_SUMMARY = 1,
	INSIDE_TERMINAL = 2,
};

/* Sends the whole answer. out and notes may be NULL. The caller keeps fd. */
int inside_answer(int fd, int status, const struct buf *out, const struct buf *notes);
