/* Any bytes as the Docker Engine's reply, and as the chunked body of a good one. */
#include <pthread.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/fd.h"
#include "container/docker/api.h"
#include "fuzz.h"

static struct sockaddr_un address = { .sun_family = AF_UNIX };
static int listener = -1;

static void listen_once(void)
{
	if (listener >= 0)
		return;
	snprintf(address.sun_path, sizeof(address.sun_path), "%s/socket", fuzz_dir());
	listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	require(listener >= 0);
	require(bind(listener, (struct sockaddr *)&address, sizeof(address)) == 0);
	require(listen(listener, 1) == 0);
}

static void *answer(void *reply)
{
	auto_close int fd = TEMP_FAILURE_RETRY(accept(listener, NULL, NULL));
	const struct bytes *bytes = reply;
	char request[1024];

	require(TEMP_FAILURE_RETRY(read(fd, request, sizeof(request))) > 0);
	send(fd, bytes->data, bytes->len, MSG_NOSIGNAL);
	return NULL;
}

static void exchange(struct bytes reply, void (*call)(struct bytes input), struct bytes input)
{
	pthread_t engine;

	require(pthread_create(&engine, NULL, answer, &reply) == 0);
	call(input);
	pthread_join(engine, NULL);
}

static void call_for_json(struct bytes input)
{
	const struct docker_request request = { address.sun_path, "GET", "/x", NULL, 0 };
	json_auto_t *json = NULL;
	struct error err = { "" };
	int result = input.len % 4 ? docker_call(&request, &json, &err)
	                           : docker_ping(address.sun_path, &err);

	require(result < 0 ? err.text[0] && !json : json || input.len % 4 == 0);
}

static void call_for_body(struct bytes input)
{
	const struct docker_request request = { address.sun_path, "GET", "/x", NULL, 0 };
	auto_docker_reply struct docker_reply reply;
	auto_buf struct buf body = { 0 };
	struct error err;
	char data[7];
	ssize_t got;

	require(docker_open(&request, &reply, &err) == 0);
	while ((got = docker_read(&reply, data, sizeof(data), &err)) > 0)
		buf_add(&body, data, (size_t)got);
	require(got == 0 && bytes_equal(input, buf_bytes(&body)));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct bytes input = { (const char *)data, size };
	auto_buf struct buf chunked = { 0 };

	listen_once();
	exchange(input, call_for_json, input);
	buf_add_str(&chunked, "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n");
	for (struct bytes rest = input, piece = { "", 1 }; piece.len > 0;) {
		piece = fuzz_take_piece(&rest);
		buf_printf(&chunked, "%zx\r\n", piece.len);
		buf_add(&chunked, piece.data, piece.len);
		buf_add_str(&chunked, "\r\n");
	}
	exchange(buf_bytes(&chunked), call_for_body, input);
	return 0;
}
