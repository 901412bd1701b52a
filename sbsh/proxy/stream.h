/*
 * A TCP connection, plain or under TLS, that never blocks. Its owner is woken when the socket has
 * news, and must then read until stream_peek() gives nothing or it has no room for more.
 * A zeroed struct stream is closed.
 *
 * It drives OpenSSL itself, without libevent's bufferevents, in order to read only while the other
 * side has room, send many TLS records in one system call, and wipe its own buffers.
 */
#pragma once

#include <event2/event.h>
#include <openssl/ssl.h>

#include "base/pack.h"

struct waker {
	struct event_base *base;
	void (*wake)(void *owner);
	void *owner;
};

struct stream {
	struct event *event; /* NULL while the stream is closed. */
	const struct waker *waker;
	int fd;
	SSL *tls;
	struct buf in;
	struct buf out;
	size_t in_done;
	size_t out_done;
	uint64_t changes; /* Grows whenever bytes move or a flag below is set. */
	uint64_t sent;
	uint64_t checked_at; /* What sent was when stream_check_room() last asked. */
	bool readable;
	bool writable;
	bool ended;       /* Nothing more will come. */
	bool broken;      /* The stream ended with an error. */
	bool unconfirmed; /* The stream ended without TLS's close_notify. */
	bool unwritable;  /* What is written now is dropped. */
	bool finishing;
	/* The kernel reports a reset once. If send() was told, recv() sees a plain end. */
	bool send_failed;
};

/* Takes over fd. The waker must outlast the stream. */
void stream_open(struct stream *stream, int fd, const struct waker *waker);
void stream_close(struct stream *stream);
/* Closes the stream so that the peer sees an error and not EOF. */
void stream_reset(struct stream *stream);

/* The first byte, left unread; -1 if there is none yet. */
int stream_first_byte(struct stream *stream);
/* Takes over session. A roomy stream spends memory to save system calls. */
void stream_start_tls(struct stream *stream, SSL *session, bool roomy);
/* 1 when it is done, 0 while it waits, -1 if it failed. */
int stream_handshake(struct stream *stream);

/* Bytes that have come and are not yet consumed; valid until the next call. */
struct bytes stream_peek(struct stream *stream);
/* The same, but it reads on while there are fewer than len, which is small. */
struct bytes stream_peek_least(struct stream *stream, size_t len);
void stream_consume(struct stream *stream, size_t len);

/* Queues bytes. The caller bounds the queue, by stream_queued(). */
void stream_write(struct stream *stream, const void *data, size_t len);
size_t stream_queued(const struct stream *stream);
/* Tells the peer, after what is queued, that nothing more will come. */
void stream_finish(struct stream *stream);
/* The same without TLS's close_notify. */
void stream_finish_unconfirmed(struct stream *stream);
void stream_flush(struct stream *stream);
/* Clears writable while the socket is nearly full, so that bytes wait in no buffer of ours. */
void stream_check_room(struct stream *stream);
/* Gives back the memory of empty buffers. */
void stream_trim(struct stream *stream);
