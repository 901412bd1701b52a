/* The whole proxy on loopback, with the limits that a script cannot wait for made small. */
#include <arpa/inet.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/text.h"
#include "proxy/proxy.h"
#include "unit.h"

#define SHORT_MS 100
#define RESPONSE "HTTP/1.1 200 OK\r\nContent-Length: 2\r\nConnection: close\r\n\r\nok"

/*
 * Without a container, the proxy's port cannot also be the service's. So the service stands as
 * the further proxy, and the approved host is an address that nothing but the proxy listens on.
 */
#define REQUEST "POST / HTTP/1.1\r\nHost: 127.0.0.2\r\nContent-Length: 4\r\n\r\nbody"

struct rig {
	struct channel proxy;
	pid_t pid;
	struct sockaddr_in inside;
	int service;
};

static int listen_at(const char *host, struct sockaddr_in *address)
{
	int fd = socket(AF_INET, SOCK_STREAM, 0);

	*address =
		(struct sockaddr_in){ .sin_family = AF_INET, .sin_addr.s_addr = inet_addr(host) };
	ck_assert(fd >= 0 && bind(fd, (struct sockaddr *)address, sizeof(*address)) == 0 &&
	          listen(fd, 8) == 0 &&
	          getsockname(fd, (struct sockaddr *)address, &(socklen_t){ sizeof(*address) }) ==
	                  0);
	return fd;
}

static _Noreturn void be_proxy(int channel_fd, int proxy_fd)
{
	struct proxy proxy;
	struct error err;

	_exit(fd_close_others((const int[]){ channel_fd, proxy_fd }, 2) < 0 ||
	      proxy_init(&proxy, channel_fd, proxy_fd, &err) < 0 || proxy_run(&proxy, &err) < 0);
}

static void send_setup(struct rig *rig, struct proxy_limits limits, uint16_t service_port)
{
	auto_free char *rule = xasprintf("127.0.0.2:%u", ntohs(rig->inside.sin_port));
	auto_free char *upstream = xasprintf("127.0.0.1:%u", service_port);
	auto_net_rules struct net_rules rules = { 0 };
	auto_buf struct buf setup = { 0 };
	struct error err;

	ck_assert_int_eq(net_rules_add(&rules, RULE_ALLOW, rule, &err), 0);
	proxy_settings_pack(&(struct proxy_settings){ limits, upstream, "", "" }, &setup);
	net_rules_pack(&rules, &setup);
	pack_u32(&setup, 0);
	ck_assert_int_eq(channel_send(&rig->proxy, NETWORK_SETUP, &setup, NULL), 0);
}

static struct rig rig_start(struct proxy_limits limits)
{
	auto_channel struct channel inner = channel_of(-1), proxy_socket = channel_of(-1);
	auto_channel struct channel container = channel_of(-1);
	struct sockaddr_in service;
	struct message roots;
	struct rig rig = { .service = listen_at("127.0.0.1", &service) };
	auto_fd_list struct fd_list sockets = { { listen_at("127.0.0.2", &rig.inside) }, 1 };

	ck_assert(channel_pair(&rig.proxy, &inner) == 0 &&
	          channel_pair(&container, &proxy_socket) == 0);
	rig.pid = fork();
	if (rig.pid == 0)
		be_proxy(inner.fd, proxy_socket.fd);
	send_setup(&rig, limits, ntohs(service.sin_port));
	ck_assert_int_eq(channel_wait(&container, NO_DEADLINE, &roots), 0);
	ck_assert_int_eq(channel_send(&container, NETWORK_SOCKETS, NULL, &sockets), 0);
	return rig;
}

static void rig_stop(struct rig *rig)
{
	int status = -1;

	shutdown(rig->proxy.fd, SHUT_WR);
	ck_assert_int_eq(waitpid(rig->pid, &status, 0), rig->pid);
	ck_assert_int_eq(status, 0);
	channel_close(&rig->proxy);
	close(rig->service);
}

static int send_text(const struct rig *rig, const char *text)
{
	int fd = socket(AF_INET, SOCK_STREAM, 0);

	ck_assert(fd >= 0 &&
	          connect(fd, (const struct sockaddr *)&rig->inside, sizeof(rig->inside)) == 0 &&
	          fd_write_all(fd, text, strlen(text)) == 0);
	return fd;
}

/* Takes over fd. */
static void expect_answer(int fd, const char *start)
{
	auto_buf struct buf answer = { 0 };

	ck_assert_int_eq(fd_read_all(fd, 4096, &answer), 0);
	ck_assert_msg(*start ? text_after(buf_str(&answer), start) != NULL : answer.len == 0, "%s",
	              buf_str(&answer));
	close(fd);
}

static struct http_report next_report(struct rig *rig)
{
	struct message message = { 0 };
	struct http_report report = { .stage.under_way = true };

	while (report.stage.under_way) {
		ck_assert_int_eq(channel_wait(&rig->proxy, NO_DEADLINE, &message), 0);
		ck_assert(message.type != NETWORK_HTTP || http_report_unpack(&message, &report));
	}
	return report;
}

static struct http_report exchange(struct rig *rig, const char *response, const char *start)
{
	int client = send_text(rig, REQUEST);
	auto_close int server = accept(rig->service, NULL, NULL);

	ck_assert_int_eq(fd_write_all(server, response, strlen(response)), 0);
	expect_answer(client, start);
	return next_report(rig);
}

START_TEST(an_idle_connection_is_closed_and_half_a_head_gets_408)
{
	struct proxy_limits limits = proxy_limits_for(100);

	limits.request_ms = SHORT_MS;

	struct rig rig = rig_start(limits);

	expect_answer(send_text(&rig, ""), "");
	expect_answer(send_text(&rig, "GET / HTTP/1.1\r\nHo"), "HTTP/1.1 408 ");
	ck_assert_uint_eq(next_report(&rig).status, 408);
	rig_stop(&rig);
}

START_TEST(a_silent_service_gets_504)
{
	struct proxy_limits limits = proxy_limits_for(100);

	limits.silence_ms = SHORT_MS;

	struct rig rig = rig_start(limits);

	ck_assert_uint_eq(exchange(&rig, "", "HTTP/1.1 504 ").status, 504);
	rig_stop(&rig);
}

static const char *const bad_responses[] = {
	"SSH-2.0-x\r\n",
	"HTTP/1.1 200 OK\r\nContent-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n",
	"HTTP/1.1 200 OK\r\nTransfer-Encoding: gzip\r\n\r\n",
	"HTTP/1.1 101 Switching\r\nConnection: upgrade\r\nUpgrade: h2c\r\n\r\n",
};

START_TEST(an_unusable_response_gets_502)
{
	struct rig rig = rig_start(proxy_limits_for(100));

	ck_assert_uint_eq(exchange(&rig, bad_responses[_i], "HTTP/1.1 502 ").status, 502);
	rig_stop(&rig);
}

START_TEST(a_websocket_that_is_reset_is_recorded_so)
{
	static const char upgrade[] =
		"HTTP/1.1 101 Switching\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\r\n";
	const struct linger linger = { .l_onoff = _i };
	struct rig rig = rig_start(proxy_limits_for(100));
	auto_close int client =
		send_text(&rig, "GET / HTTP/1.1\r\nHost: 127.0.0.2\r\n"
	                        "Connection: upgrade\r\nUpgrade: websocket\r\n\r\n");
	int server = accept(rig.service, NULL, NULL);
	char head[4096];

	ck_assert(read(server, head, sizeof(head)) > 0 &&
	          fd_write_all(server, upgrade, strlen(upgrade)) == 0 &&
	          read(client, head, sizeof(head)) > 0 &&
	          setsockopt(server, SOL_SOCKET, SO_LINGER, &linger, sizeof(linger)) == 0);
	close(server);
	ck_assert_str_eq(next_report(&rig).reason, _i ? "the connection was reset" : "");
	rig_stop(&rig);
}

START_TEST(past_its_share_a_command_loses_bodies_and_then_the_network)
{
	struct proxy_limits limits = proxy_limits_for(100);

	limits.log_bodies = strlen("bodyokbo");
	limits.log_heads = 1000;

	struct rig rig = rig_start(limits);

	ck_assert_str_eq(exchange(&rig, RESPONSE, "HTTP/1.1 200 ").request_body.data, "body");
	ck_assert_str_eq(exchange(&rig, RESPONSE, "HTTP/1.1 200 ").request_body.data, "bo");

	struct http_report third = exchange(&rig, RESPONSE, "HTTP/1.1 200 ");

	ck_assert(third.request_body.len == 0 && third.request_size == 4);
	expect_answer(send_text(&rig, REQUEST), "HTTP/1.1 503 ");
	ck_assert(!next_report(&rig).allowed);
	rig_stop(&rig);
}

void unit_add_tests(TCase *tests)
{
	tcase_add_test(tests, an_idle_connection_is_closed_and_half_a_head_gets_408);
	tcase_add_test(tests, a_silent_service_gets_504);
	tcase_add_loop_test(tests, an_unusable_response_gets_502, 0, ARRAY_LEN(bad_responses));
	tcase_add_loop_test(tests, a_websocket_that_is_reset_is_recorded_so, 0, 2);
	tcase_add_test(tests, past_its_share_a_command_loses_bodies_and_then_the_network);
}
