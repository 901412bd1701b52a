/* How the proxy learns of the end of a connection on loopback. */
#include <arpa/inet.h>
#include <poll.h>
#include <unistd.h>

#include "base/fd.h"
#include "proxy/stream.h"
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

void unit_add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, a_reset_is_no_clean_end_whichever_call_meets_it, 0,
	                    ARRAY_LEN(endings));
}
