#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "daemon/admit.h"
#include "daemon/children.h"
#include "unit.h"
#include "wire/session_tag.h"

#define AGENT 1001
#define OTHER 1002

static struct rules_cache rules_cache = { .own_fd = -1 };
static struct engine the_engine = { .root_fd = -1, .rules_cache = &rules_cache };
static struct children children;
static int park_requests_fd;

/* What is parked here leaves at once, and stays in the list all the same. */
void admit_ahead(const struct engine *engine, const struct park_request *park_request,
                 struct channel *daemon)
{
	(void)engine, (void)park_request, (void)daemon;
}

static void open_park_requests(void)
{
	int fds[2];

	ck_assert_int_eq(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0, fds), 0);
	ck_assert_int_eq(setsockopt(fds[0], SOL_SOCKET, SO_PASSCRED, &(int){ 1 }, sizeof(int)), 0);
	park_requests_fd = fds[0];
	the_engine.park_request_fd = fds[1];
	children = children_new();
}

static void close_park_requests(void)
{
	children_drain(&children);
	free(children.items);
	close(park_requests_fd);
	close(the_engine.park_request_fd);
}

static bool send_park_request(int session_len)
{
	struct channel daemon = channel_of(the_engine.park_request_fd);
	auto_free char *session = xasprintf("%*s", session_len, "");
	auto_buf struct buf body = { 0 };

	pack_u32(&body, 8);
	pack_str(&body, session);
	pack_u32(&body, true);
	pack_bytes(&body, "", 0);
	return channel_send(&daemon, MESSAGE_PARK_REQUEST, &body, NULL) == 0;
}

static void child_asks(uid_t caller, int times, int session_len)
{
	pid_t pid = children_fork(&children, &the_engine, caller, -1);
	int status;

	if (pid == 0) {
		while (times > 0 && send_park_request(session_len))
			times--;
		_exit(times);
	}
	ck_assert_int_eq(waitpid(pid, &status, 0), pid);
	ck_assert_int_eq(status, 0);
}

static size_t parked_for(uid_t caller)
{
	size_t count = 0;

	children_hear(&children, &the_engine, park_requests_fd);
	for (size_t i = 0; i < children.len; i++)
		count += children.items[i].caller == caller && children.items[i].parked.fd >= 0;
	return count;
}

START_TEST(a_park_request_is_for_the_account_of_its_sender)
{
	child_asks(OTHER, 0, 0);
	child_asks(AGENT, 1, 0);
	child_asks(OTHER, 0, 0);
	ck_assert_uint_eq(parked_for(AGENT), 1);
	ck_assert_uint_eq(parked_for(OTHER), 0);
}

START_TEST(a_child_asks_to_park_once)
{
	child_asks(AGENT, 3, 0);
	ck_assert_uint_eq(parked_for(AGENT), 1);
	child_asks(AGENT, 3, 0);
	ck_assert_uint_eq(parked_for(AGENT), 2);
}

START_TEST(a_stranger_has_none)
{
	ck_assert(send_park_request(0));
	child_asks(AGENT, 1, 0);
	ck_assert_uint_eq(parked_for(AGENT), 1);
	ck_assert_uint_eq(children.len, 2);
}

START_TEST(a_session_past_the_limit_is_not_parked_for)
{
	child_asks(AGENT, 1, SESSION_BYTES_MAX + 1);
	ck_assert_uint_eq(parked_for(AGENT), 0);
	child_asks(AGENT, 1, SESSION_BYTES_MAX);
	ck_assert_uint_eq(parked_for(AGENT), 1);
}

static size_t parked_for_session(int session_len)
{
	auto_free char *session = xasprintf("%*s", session_len, "");
	size_t count = 0;

	for (size_t i = 0; i < children.len; i++)
		count += children.items[i].parked.fd >= 0 &&
		         children.items[i].session_tag == session_tag_of(session);
	return count;
}

START_TEST(only_a_session_that_has_none_parked_displaces_the_oldest)
{
	child_asks(OTHER, 1, 1);
	for (int session_len = 1; session_len <= 8; session_len++)
		child_asks(AGENT, 1, session_len);
	child_asks(AGENT, 1, 8);
	ck_assert_uint_eq(parked_for(AGENT), 8);
	ck_assert_uint_eq(parked_for_session(1), 2);
	ck_assert_uint_eq(parked_for_session(8), 1);
	child_asks(AGENT, 1, 9);
	ck_assert_uint_eq(parked_for(AGENT), 8);
	ck_assert_uint_eq(parked_for(OTHER), 1);
	ck_assert_uint_eq(parked_for_session(1), 1);
	ck_assert_uint_eq(parked_for_session(9), 1);
}

START_TEST(nothing_is_parked_in_a_rush)
{
	children.rush_size = 1;
	children.rush_until = clock_deadline(3600000);
	child_asks(AGENT, 1, 0);
	ck_assert_uint_eq(parked_for(AGENT), 1);
	child_asks(AGENT, 1, 0);
	ck_assert_uint_eq(parked_for(AGENT), 1);
	children.rush_until = 0;
	child_asks(AGENT, 1, 0);
	ck_assert_uint_eq(parked_for(AGENT), 2);
}

void unit_add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, open_park_requests, close_park_requests);
	tcase_add_test(tests, a_park_request_is_for_the_account_of_its_sender);
	tcase_add_test(tests, a_child_asks_to_park_once);
	tcase_add_test(tests, a_stranger_has_none);
	tcase_add_test(tests, a_session_past_the_limit_is_not_parked_for);
	tcase_add_test(tests, only_a_session_that_has_none_parked_displaces_the_oldest);
	tcase_add_test(tests, nothing_is_parked_in_a_rush);
}
