/* The client against a mock, for replies that a real engine cannot be made to give. */
#include "container/docker/api.h"

#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/text.h"
#include "unit.h"

#define OK "HTTP/1.1 200 OK\r\n"
#define CHUNKED OK "Transfer-Encoding: chunked\r\n\r\n"

static struct sockaddr_un address = { .sun_family = AF_UNIX };

static void serve(int listener, const char *reply)
{
	char request[4096];
	int fd = accept(listener, NULL, NULL);

	if (fd < 0 || read(fd, request, sizeof(request)) <= 0)
		_exit(1);
	/* With no reply, wait for the client to give up. */
	if (!reply)
		_exit(read(fd, request, 1) != 0);
	for (size_t len; *reply; reply += len) {
		len = strnlen(reply, 1 + unit_random(7));
		if (send(fd, reply, len, MSG_NOSIGNAL) < 0)
			break;
	}
	_exit(0);
}

/* Answers one request, in small pieces. */
static void mock_start(const char *reply)
{
	char dir[] = "/tmp/docker-api-XXXXXX";
	auto_close int listener = socket(AF_UNIX, SOCK_STREAM, 0);

	ck_assert_int_ge(listener, 0);
	ck_assert_ptr_nonnull(mkdtemp(dir));
	snprintf(address.sun_path, sizeof(address.sun_path), "%s/s", dir);
	ck_assert_int_eq(bind(listener, (struct sockaddr *)&address, sizeof(address)), 0);
	ck_assert_int_eq(listen(listener, 1), 0);
	if (fork() == 0)
		serve(listener, reply);
}

static void mock_stop(void)
{
	auto_free char *dir = xstrndup(address.sun_path, strlen(address.sun_path) - strlen("/s"));

	wait(NULL);
	unlink(address.sun_path);
	rmdir(dir);
}

static const struct {
	const char *reply;
	int result;
	const char *text; /* The JSON's one string, or part of the error. */
} exchanges[] = {
	{ OK "Content-Length: 6\r\n\r\n[\"ab\"]more", 0, "ab" },
	{ OK "\r\n[\"ab\"]", 0, "ab" },
	{ CHUNKED "2\r\n[\"\r\nC\r\n0123456789\"]\r\n0\r\n\r\n", 0, "0123456789" },
	{ CHUNKED "6\r\n[\"ab\"]\r\n", -EIO, "cannot be read" },
	{ CHUNKED "z\r\n", -EIO, "cannot be read" },
	{ OK "Content-Length: 7\r\n\r\n[\"ab\"]", -EIO, "cannot be read" },
	{ OK "\r\nnot JSON", -EIO, "cannot be read" },
	{ "SSH-2.0\r\n\r\n", -EIO, "cannot be read" },
	{ "", -EIO, "restart docker" },
	{ "HTTP/1.1 404 Not Found\r\n\r\n{\"message\":\"no such\"}", -ENOENT, "says: no such" },
	{ "HTTP/1.1 409 Conflict\r\n\r\n", -EBUSY, "status 409" },
	{ "HTTP/1.1 500 Oops\r\n\r\n", -EREMOTEIO, "status 500" },
	{ NULL, -ETIMEDOUT, "does not answer" },
};

START_TEST(replies_are_read_whole_or_fail)
{
	const char *reply = exchanges[_i].reply;
	const struct docker_request request = { address.sun_path, "GET", "/x", NULL,
		                                reply ? 0 : 50 };
	json_auto_t *json = NULL;
	struct error err;

	mock_start(reply);

	int result = docker_call(&request, &json, &err);

	mock_stop();
	ck_assert_int_eq(result, exchanges[_i].result);
	if (result == 0)
		ck_assert_str_eq(json_string_value(json_array_get(json, 0)), exchanges[_i].text);
	else
		ck_assert_msg(strstr(err.text, exchanges[_i].text), "%s", err.text);
}
END_TEST

static const struct {
	const char *reply;
	bool serves;
} versions[] = {
	{ OK "Api-Version: 1.44\r\n\r\n", true },
	{ OK "API-Version: 1.100\r\n\r\n", true },
	{ OK "Api-Version: 1.43\r\n\r\n", false },
	{ OK "Api-Version: 1.5\r\n\r\n", false },
	{ OK "\r\n", false },
};

START_TEST(an_old_engine_is_refused)
{
	struct error err;

	mock_start(versions[_i].reply);

	int result = docker_ping(address.sun_path, &err);

	mock_stop();
	ck_assert_int_eq(result == 0, versions[_i].serves);
	ck_assert(result == 0 || strstr(err.text, "25 or later"));
}
END_TEST

START_TEST(names_cannot_change_a_request)
{
	static const char *const good[] = { "agent-base", "a/b_c:1.2", "host:5000/a@sha256:0f" };
	static const char *const bad[] = {
		"", "-a", "a b", "a?b", "a/../b", "a//b", "a/", "a\r\n"
	};

	for (size_t i = 0; i < ARRAY_LEN(good); i++)
		ck_assert(text_is_image_name(good[i]));
	for (size_t i = 0; i < ARRAY_LEN(bad); i++)
		ck_assert(!text_is_image_name(bad[i]));
}
END_TEST

void unit_add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, replies_are_read_whole_or_fail, 0, ARRAY_LEN(exchanges));
	tcase_add_loop_test(tests, an_old_engine_is_refused, 0, ARRAY_LEN(versions));
	tcase_add_test(tests, names_cannot_change_a_request);
}
