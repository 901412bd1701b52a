#include "proxy/stream.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/secret/locked.h"

#define READ_BYTES SSL3_RT_MAX_PLAIN_LENGTH
/* OpenSSL 3.0 moves all that it has read ahead for each record, so more would cost more. */
#define READ_AHEAD_BYTES (52UL * 1024)
/* Only TLS itself, answering a peer that never reads, could queue this much. */
#define QUEUED_MAX (2UL * 1024 * 1024)

static void on_news(evutil_socket_t fd, short what, void *pointer)
{
	struct stream *stream = pointer;

	(void)fd;
	stream->readable |= (what & EV_READ) != 0;
	stream->writable |= (what & EV_WRITE) != 0;
	stream->waker->wake(stream->waker->owner);
}

void stream_open(struct stream *stream, int fd, const struct waker *waker)
{
	const int on = 1;

	*stream = (struct stream){ .fd = fd, .waker = waker, .changes = stream->changes + 1 };
	(void)setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
	stream->event = event_new(waker->base, fd, EV_READ | EV_WRITE | EV_ET | EV_PERSIST, on_news,
	                          stream);
	if (!stream->event || event_add(stream->event, NULL) < 0)
		out_of_memory();
}

void stream_close(struct stream *stream)
{
	if (!stream->event)
		return;
	event_free(stream->event);
	if (stream->tls)
		SSL_set_options(stream->tls, SSL_OP_CLEANSE_PLAINTEXT);
	SSL_free(stream->tls);
	close(stream->fd);
	buf_wipe(&stream->in);
	buf_wipe(&stream->out);
	*stream = (struct stream){ .changes = stream->changes + 1 };
}

void stream_reset(struct stream *stream)
{
	const struct linger none = { .l_onoff = 1 };

	if (stream->event)
		(void)setsockopt(stream->fd, SOL_SOCKET, SO_LINGER, &none, sizeof(none));
	stream_close(stream);
}

static void note_end(struct stream *stream, bool broken)
{
	stream->ended = true;
	stream->broken = broken;
	stream->changes++;
}

static size_t read_plain(struct stream *stream, void *room, size_t len, int flags)
{
	ssize_t got = recv(stream->fd, room, len, flags);

	if (got < 0 && errno == EAGAIN)
		stream->readable = false;
	else if (got <= 0)
		note_end(stream, got < 0 || stream->send_failed);
	return got > 0 ? (size_t)got : 0;
}

static size_t read_tls(struct stream *stream, void *room, size_t len)
{
	size_t got;

	ERR_clear_error(); /* SSL_get_error() would blame this stream for another's. */
	if (SSL_read_ex(stream->tls, room, len, &got))
		return got;

	int fault = SSL_get_error(stream->tls, 0);

	stream->unconfirmed = BIO_eof(SSL_get_rbio(stream->tls));
	ERR_clear_error();
	if (fault == SSL_ERROR_WANT_READ)
		stream->readable = false;
	else
		note_end(stream, fault != SSL_ERROR_ZERO_RETURN ||
		                         (stream->send_failed && stream->unconfirmed));
	return 0;
}

int stream_first_byte(struct stream *stream)
{
	unsigned char byte;

	return stream->readable && read_plain(stream, &byte, 1, MSG_PEEK) ? byte : -1;
}

static int queue_records(BIO *bio, const char *data, size_t len, size_t *ret_done)
{
	struct stream *stream = BIO_get_data(bio);

	if (stream->out.len > QUEUED_MAX)
		return 0;
	buf_add(&stream->out, data, len);
	*ret_done = len;
	return 1;
}

static long control_queue(BIO *bio, int command, long number, void *pointer)
{
	(void)bio, (void)number, (void)pointer;
	return command == BIO_CTRL_FLUSH;
}

/* With records going to our queue, a TLS write never waits and many share one system call. */
static BIO *queue_bio_new(struct stream *stream)
{
	static BIO_METHOD *method;

	if (!method) {
		method = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "queue");
		if (!method || !BIO_meth_set_write_ex(method, queue_records) ||
		    !BIO_meth_set_ctrl(method, control_queue))
			out_of_memory();
	}

	BIO *bio = BIO_new(method);

	if (!bio)
		out_of_memory();
	BIO_set_data(bio, stream);
	return bio;
}

void stream_start_tls(struct stream *stream, SSL *session, bool roomy)
{
	if (!SSL_set_rfd(session, stream->fd))
		out_of_memory();
	SSL_set0_wbio(session, queue_bio_new(stream));
	if (roomy) {
		SSL_set_read_ahead(session, 1);
		SSL_set_default_read_buffer_len(session, READ_AHEAD_BYTES);
		SSL_clear_mode(session, SSL_MODE_RELEASE_BUFFERS);
		/* OpenSSL's buffer is wiped on close, so it need not be after each record. */
		SSL_clear_options(session, SSL_OP_CLEANSE_PLAINTEXT);
	}
	stream->tls = session;
	stream->changes++;
}

int stream_handshake(struct stream *stream)
{
	ERR_clear_error();

	int result = SSL_do_handshake(stream->tls);

	if (result == 1) {
		/* Data may have been read ahead with the handshake's last message. */
		stream->readable = true;
		return 1;
	}
	if (SSL_get_error(stream->tls, result) == SSL_ERROR_WANT_READ)
		return 0;
	stream_flush(stream); /* The alert. */
	return -1;
}

struct bytes stream_peek_least(struct stream *stream, size_t len)
{
	struct buf *in = &stream->in;

	while (in->len - stream->in_done < len && stream->readable && !stream->ended) {
		buf_drop_front(in, stream->in_done);
		stream->in_done = 0;

		char *room = buf_reserve_wiping(in, READ_BYTES);

		buf_resize(in, in->len + (stream->tls ? read_tls(stream, room, READ_BYTES)
		                                      : read_plain(stream, room, READ_BYTES, 0)));
	}
	return (struct bytes){ buf_str(in) + stream->in_done, in->len - stream->in_done };
}

struct bytes stream_peek(struct stream *stream)
{
	return stream_peek_least(stream, 1);
}

void stream_consume(struct stream *stream, size_t len)
{
	stream->in_done += len;
	stream->changes += len;
}

static void give_up_writing(struct stream *stream)
{
	stream->unwritable = true;
	stream->out_done = 0;
	buf_resize(&stream->out, 0);
	stream->changes++;
}

void stream_write(struct stream *stream, const void *data, size_t len)
{
	size_t done;

	if (len == 0 || stream->unwritable || stream->finishing)
		return;
	if (!stream->tls) {
		buf_add_wiping(&stream->out, data, len);
	} else if (!SSL_write_ex(stream->tls, data, len, &done)) {
		ERR_clear_error();
		give_up_writing(stream);
	}
}

size_t stream_queued(const struct stream *stream)
{
	/* Bytes already sent count until the rest has gone, so the buffer never has to shift. */
	return stream->out.len;
}

void stream_finish(struct stream *stream)
{
	if (stream->finishing)
		return;
	if (stream->tls && !stream->broken && SSL_shutdown(stream->tls) < 0)
		ERR_clear_error();
	stream_finish_unconfirmed(stream);
}

void stream_finish_unconfirmed(struct stream *stream)
{
	stream->finishing = true;
	stream->changes++;
}

void stream_flush(struct stream *stream)
{
	while (stream->writable && stream->out_done < stream->out.len) {
		ssize_t done = send(stream->fd, stream->out.data + stream->out_done,
		                    stream->out.len - stream->out_done, MSG_NOSIGNAL);

		if (done >= 0) {
			stream->out_done += (size_t)done;
			stream->changes += (size_t)done;
			stream->sent += (size_t)done;
		} else if (errno == EAGAIN) {
			stream->writable = false;
		} else {
			stream->send_failed |= errno != EPIPE;
			give_up_writing(stream);
		}
	}
	if (stream->out_done < stream->out.len)
		return;
	stream->out_done = 0;
	buf_resize(&stream->out, 0);
	if (stream->finishing && !stream->unwritable) {
		(void)shutdown(stream->fd, SHUT_WR);
		give_up_writing(stream);
	}
}

void stream_check_room(struct stream *stream)
{
	if (stream->sent - stream->checked_at < READ_BYTES / 2 || !stream->writable ||
	    stream->unwritable)
		return;
	stream->checked_at = stream->sent;
	if (poll(&(struct pollfd){ stream->fd, POLLOUT, 0 }, 1, 0) == 0)
		stream->writable = false;
}

void stream_trim(struct stream *stream)
{
	if (stream->in_done == stream->in.len) {
		buf_wipe(&stream->in);
		stream->in_done = 0;
	}
	if (stream->out.len == 0)
		buf_wipe(&stream->out);
}
