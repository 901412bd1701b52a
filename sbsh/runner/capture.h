/* The log's copy of a command's streams: bounded, and gathered so small writes share a record. */
#pragma once

#include <pthread.h>

#include "wire/messages.h"

/* Any thread may call these. */
struct capture {
	pthread_mutex_t lock; /* Also makes the senders on the channel take turns. */
	struct channel *supervisor;
	struct captured_stream {
		struct buf pending;
		uint64_t room;
	} streams[STREAM_COUNT];
	uint64_t limit;
	uint64_t not_captured;
	int job_output_fd;     /* wire/job_output.h, once the line has returned. */
	int error_stream;      /* The one that carries standard error, */
	uint32_t signs;        /* the signs that it has shown, */
	struct buf error_tail; /* and its last bytes, since a phrase may span several writes. */
};

void capture_init(struct capture *capture, struct channel *supervisor, uint64_t limit);

/* Returns whether the stream has room left. */
bool capture_add(struct capture *capture, int stream, const char *data, size_t len);
/* Counts bytes that went by when there was no room. */
void capture_skip(struct capture *capture, size_t len);
void capture_flush(struct capture *capture);

/* Sends a report of init's to the supervisor. */
void capture_forward(struct capture *capture, const struct message *message);
void capture_fail(struct capture *capture, const char *reason);

/* Ends a command whose container is kept: sends its output and outcome, and renews the limit. */
void capture_return(struct capture *capture, struct outcome outcome);
/* The same for a line whose jobs go on. Set job_output_fd first. */
void capture_detach(struct capture *capture, struct outcome outcome);
void capture_keep_for_job(struct capture *capture, struct bytes data);

/* Sends all that is left, and keeps the lock: the channel is the caller's from then on. */
uint64_t capture_finish(struct capture *capture);
