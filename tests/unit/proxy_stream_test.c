/* How the proxy learns of the end of a connection on loopback. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <unistd.h>

#include "base/fd.h"
#include "proxy/stream.h"
#include "proxy/tls/tls.h"
#include "unit.h"

static const struct {
	bool resets;
	unsigned writes;
} endings[] = { { false, 0 }, { false, 2 }, { true, 0 }, { true, 1 }, { true, 2 } };

static int connect_pair(int *ret_peer)
{
	struct sockaddr_in address = { .sin_family = AF_INET,
		                       .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	struct sockaddr *generic = (struct sockaddr *)&address;
	auto_close int listener = socket(AF_INET, SOCK_STREAM, 0);
	int fd = socket(AF_INET, SOCK_STREAM, 0);

	ck_assert(bind(listener, generic, sizeof(address)) == 0 && listen(listener, 1) == 0 &&
	          getsockname(listener, generic, &(socklen_t){ sizeof(address) }) == 0 &&
	          connect(fd, generic, sizeof(address)) == 0);
	*ret_peer = accept(listener, NULL, NULL);
	return fd;
}

static void hang_up(int fd, bool resets)
{
	const struct linger linger = { .l_onoff = resets };

	ck_assert(fd_write_all(fd, "part", 4) == 0 &&
	          setsockopt(fd, SOL_SOCKET, SO_LINGER, &linger, sizeof(linger)) == 0);
	close(fd);
}

static void ignore(void *owner)
{
	(void)owner;
}

START_TEST(a_reset_is_no_clean_end_whichever_call_meets_it)
{
	struct waker waker = { event_base_new(), ignore, NULL };
	struct stream stream = { 0 };
	int peer;

	stream_open(&stream, connect_pair(&peer), &waker);
	hang_up(peer, endings[_i].resets);
	ck_assert_int_eq(poll(&(struct pollfd){ stream.fd, POLLRDHUP, 0 }, 1, -1), 1);
	event_base_loop(waker.base, EVLOOP_ONCE);
	for (unsigned i = 0; i < endings[_i].writes; i++) {
		stream_write(&stream, "more", 4);
		stream_flush(&stream);
	}
	ck_assert_str_eq(stream_peek(&stream).data, "part");
	ck_assert(!stream.broken);
	stream_consume(&stream, 4);
	ck_assert(stream_peek(&stream).len == 0 && stream.ended);
	ck_assert_int_eq(stream.broken, endings[_i].resets);
	stream_close(&stream);
	event_base_free(waker.base);
}

static void shake_hands(struct stream *stream, SSL *server, int server_fd)
{
	ck_assert(fcntl(stream->fd, F_SETFL, O_NONBLOCK) == 0 &&
	          fcntl(server_fd, F_SETFL, O_NONBLOCK) == 0 && SSL_set_fd(server, server_fd));
	while (!SSL_is_init_finished(server)) {
		event_base_loop(stream->waker->base, EVLOOP_NONBLOCK);
		ck_assert_int_ge(stream_handshake(stream), 0);
		stream_flush(stream);
		SSL_do_handshake(server);
	}
}

START_TEST(under_tls_a_reset_is_a_clean_end_only_after_close_notify)
{
	const struct linger none = { .l_onoff = 1 };
	struct waker waker = { event_base_new(), ignore, NULL };
	bool notifies = _i & 1, writes = _i & 2;
	struct stream stream = { 0 };
	struct tls tls = { 0 };
	struct error err;
	int peer;

	ck_assert_int_eq(tls_init(&tls, "", &err), 0);

	SSL *server = tls_new_inward(&tls, "a.test");

	stream_open(&stream, connect_pair(&peer), &waker);
	stream_start_tls(&stream, tls_new_outward(&tls, "a.test"), true);
	SSL_set_verify(stream.tls, SSL_VERIFY_NONE, NULL);
	shake_hands(&stream, server, peer);
	ck_assert(setsockopt(peer, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int)) == 0 &&
	          setsockopt(peer, SOL_SOCKET, SO_LINGER, &none, sizeof(none)) == 0 &&
	          (!notifies || SSL_shutdown(server) == 0));
	close(peer);
	ck_assert_int_eq(poll(&(struct pollfd){ stream.fd, POLLRDHUP, 0 }, 1, -1), 1);
	event_base_loop(waker.base, EVLOOP_ONCE);
	if (writes) {
		stream_write(&stream, "more", 4);
		stream_flush(&stream);
	}
	ck_assert(stream_peek(&stream).len == 0 && stream.ended);
	ck_assert_int_eq(stream.broken, !notifies);
	stream_close(&stream);
	SSL_free(server);
	tls_free(&tls);
	event_base_free(waker.base);
}

void unit_add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, a_reset_is_no_clean_end_whichever_call_meets_it, 0,
	                    ARRAY_LEN(endings));
	tcase_add_loop_test(tests, under_tls_a_reset_is_a_clean_end_only_after_close_notify, 0, 4);
}
