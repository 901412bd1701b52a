/* The logger's own code in a child, with sockets of the test's in place of syslog. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "audit/files.h"
#include "audit/logger_client.h"
#include "audit/read/verify.h"
#include "base/clock.h"
#include "base/dir.h"
#include "base/fd.h"
#include "base/text.h"
#include "logger/logger.h"
#include "unit.h"

#define LOG "audit.log"
#define ID "0123456789abcdef"
#define OTHER_ID "fedcba9876543210"

static char scratch[] = "/tmp/sbsh-logger-XXXXXX";
static struct error err;
static int listen_fd;
static pid_t logger_pid;

static int bind_socket(const char *path, int type)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	int fd = socket(AF_UNIX, type | SOCK_NONBLOCK, 0);

	snprintf(address.sun_path, sizeof(address.sun_path), "%s", path);
	ck_assert_int_eq(bind(fd, (const struct sockaddr *)&address, sizeof(address)), 0);
	return fd;
}

static _Noreturn void be_logger(void)
{
	static struct logger logger;

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (fd_close_others(&listen_fd, 1) < 0)
		_exit(1);

	int state_fd = audit_open_state(LOG, &err);

	if (log_file_init(&logger.log, LOG, audit_open_file(LOG, &err),
	                  audit_open_beside(LOG, state_fd, AUDIT_HEAD_FILE, &err)) < 0 ||
	    log_file_lock(&logger.log) < 0 ||
	    clients_load(&logger.clients, audit_open_beside(LOG, state_fd, "clients", &err),
	                 logger.log.head.seq) < 0)
		_exit(1);
	log_file_unlock(&logger.log);
	logger.syslog = syslog_sink_of(0);
	logger.syslog.sockets[SYSLOG_WHOLE].path = "whole";
	logger.syslog.sockets[SYSLOG_SUMMARIES].path = "summaries";
	for (;;) {
		logger_serve(&logger, listen_fd);
		poll(&(struct pollfd){ listen_fd, POLLIN, 0 }, 1, -1);
	}
}

static void kill_logger(void)
{
	ck_assert_int_eq(kill(logger_pid, SIGKILL), 0);
	ck_assert_int_eq(waitpid(logger_pid, NULL, 0), logger_pid);
}

static void start_logger(void)
{
	logger_pid = fork();
	ck_assert_int_ge(logger_pid, 0);
	if (logger_pid == 0)
		be_logger();
}

static void set_up(void)
{
	ck_assert_ptr_nonnull(mkdtemp(scratch));
	ck_assert_int_eq(chdir(scratch), 0);
	close(audit_open_state(LOG, &err));
	listen_fd = bind_socket(".audit.log.state/socket", SOCK_STREAM);
	ck_assert_int_eq(listen(listen_fd, SOMAXCONN), 0);
	start_logger();
}

static void tear_down(void)
{
	kill_logger();
	ck_assert_int_eq(dir_remove(AT_FDCWD, scratch), 0);
}

static int connect_bound(void *binding, struct error *ret_err)
{
	return logger_connect(LOG, binding, ret_err);
}

static struct logger_client client_for(struct logger_binding *binding)
{
	struct logger_client client = logger_client_of(-1);

	client.connect = connect_bound;
	client.context = binding;
	return client;
}

/* The binding lasts as long as the test. */
static struct logger_client command_of(const char *user, const char *id)
{
	static struct logger_binding bindings[4];
	static size_t count;
	struct logger_binding *binding = &bindings[count++ % ARRAY_LEN(bindings)];

	*binding = (struct logger_binding){ .role = LOGGER_COMMAND, .user = user };
	snprintf(binding->id, sizeof(binding->id), "%s", id);
	return client_for(binding);
}

static int append(struct logger_client *client, const char *event)
{
	json_auto_t *record = record_fields(event);

	return logger_append(client, record, &err);
}

/* The log's records, whose chain must be whole. */
static json_t *read_log(void)
{
	auto_buf struct buf text = { 0 };
	struct verifier verifier = { 0 };
	json_t *records = json_array();

	ck_assert_int_eq(file_read(AT_FDCWD, LOG, SIZE_MAX, &text), 0);
	for (char *rest = text.data, *line; (line = strsep(&rest, "\n")) && rest;) {
		ck_assert_msg(verify_line(&verifier, line, strlen(line), &err) == 0, "%s",
		              err.text);
		json_array_append_new(records, record_parse(line, strlen(line)));
	}
	return records;
}

static const char *text_of(const json_t *record, const char *key)
{
	const char *text = json_string_value(json_object_get(record, key));

	return text ? text : "-";
}

/* Two requests of another connection, by which time the logger has seen any close before them. */
static void settle(void)
{
	for (int i = 0; i < 2; i++)
		ck_assert_int_eq(logger_abandon(LOG, "", -1, &err), 0);
}

static void expect(const char *key, const char *values)
{
	settle();

	json_auto_t *records = read_log();
	auto_buf struct buf found = { 0 };

	for (size_t i = 0; i < json_array_size(records); i++)
		buf_printf(&found, "%s%s", i ? " " : "", text_of(json_array_get(records, i), key));
	ck_assert_str_eq(buf_str(&found), values);
}

START_TEST(a_record_cannot_name_another_account_or_command)
{
	auto_logger_client struct logger_client client = command_of("ann", ID);
	json_auto_t *record = record_new("start", "bob", OTHER_ID);

	record_text(record, "host", "elsewhere");
	record_text(record, "user_encoding", "base64");
	record_text(record, "prev", "0");
	record_text(record, "command", "ls");
	ck_assert_int_eq(logger_append(&client, record, &err), 0);
	expect("user", "ann");
	expect("id", ID);
	expect("user_encoding", "-");
	expect("prev", CHAIN_FIRST_PREV);
	expect("command", "ls");

	json_auto_t *records = read_log();

	ck_assert_str_ne(text_of(json_array_get(records, 0), "host"), "elsewhere");
}

static const struct {
	enum logger_role role;
	const char *accepted;
} roles[] = {
	{ LOGGER_COMMAND, "start exec http end" },
	{ LOGGER_SESSION, "drop apply" },
	{ LOGGER_LOGIN, "login logout" },
	{ LOGGER_DAEMON, "reload" },
	{ LOGGER_OWNER, "doctor" },
};

START_TEST(a_connection_writes_only_its_own_events_in_their_order)
{
	char events[] = "end exec start start login logout reload doctor drop apply nonsense exec "
			"http end exec end start refuse";
	auto_logger_client struct logger_client client = client_for(
		&(struct logger_binding){ .role = roles[_i].role, .user = "ann", .id = ID });

	for (char *rest = events, *event; (event = strsep(&rest, " "));) {
		int result = append(&client, event);

		ck_assert(result == 0 || result == -EPERM);
	}
	expect("event", roles[_i].accepted);
}

static const enum logger_message owners_requests[] = { LOGGER_BIND, LOGGER_LIST, LOGGER_STOP,
	                                               LOGGER_ABANDON };

START_TEST(a_command_cannot_bind_again_or_reach_another)
{
	auto_logger_client struct logger_client other = command_of("bob", OTHER_ID);
	auto_logger_client struct logger_client client = command_of("ann", ID);
	auto_buf struct buf body = { 0 };
	struct reader answer;

	ck_assert_int_eq(logger_admit(&other, 1, "ls", &err), 0);
	ck_assert_int_eq(append(&client, "start"), 0);
	client.connect = NULL;
	if (owners_requests[_i] == LOGGER_BIND) {
		pack_u32(&body, LOGGER_COMMAND);
		pack_str(&body, "bob");
	}
	pack_str(&body, OTHER_ID);
	if (owners_requests[_i] == LOGGER_BIND) {
		pack_u32(&body, false);
		pack_u64(&body, 0);
	}
	ck_assert_int_eq(logger_ask(&client, owners_requests[_i], &body, &answer, &err), -EPIPE);
	expect("why", "- lost");
	ck_assert_int_eq(append(&other, "start"), 0);
	ck_assert(!other.was_told_to_stop);
	expect("user", "ann ann bob");
}

/* The supervisor dies after nothing, `start`, or `start` and `end`; and the logger perhaps before.
 */
START_TEST(an_end_is_written_only_where_one_is_owed)
{
	static const char *const events[] = { "start", "end" };
	static const char *const logged[] = { "", "start end", "start end" };
	struct logger_client client = command_of("ann", ID);

	ck_assert_int_eq(logger_admit(&client, 1, "ls", &err), 0);
	for (int i = 0; i < _i % 3; i++)
		ck_assert_int_eq(append(&client, events[i]), 0);
	if (_i >= 3)
		kill_logger();
	logger_client_close(&client);
	if (_i >= 3) {
		start_logger();
		ck_assert_int_eq(logger_abandon(LOG, ID, -1, &err), 0);
	}
	expect("event", logged[_i % 3]);
	kill_logger();
	start_logger();
	expect("event", logged[_i % 3]);
}

START_TEST(a_slot_is_held_across_loggers_until_the_end)
{
	auto_logger_client struct logger_client first = command_of("ann", ID);
	auto_logger_client struct logger_client second = command_of("ann", OTHER_ID);
	auto_logger_client struct logger_client other = command_of("bob", "1111111111111111");

	ck_assert_int_eq(logger_admit(&first, 1, "ls", &err), 0);
	ck_assert_int_eq(append(&first, "start"), 0);
	kill_logger();
	start_logger();
	ck_assert_int_eq(logger_admit(&second, 1, "ls", &err), -EBUSY);
	ck_assert_int_eq(logger_admit(&other, 1, "ls", &err), 0);
	ck_assert_int_eq(append(&first, "end"), 0);
	ck_assert_int_eq(logger_admit(&second, 1, "ls", &err), 0);
}

/* The client does not learn that its record was taken, and sends it again on a new connection. */
START_TEST(a_start_that_is_repeated_after_its_lost_end_is_refused)
{
	auto_logger_client struct logger_client client = command_of("ann", ID);

	ck_assert_int_eq(append(&client, "start"), 0);
	logger_client_close(&client);
	expect("why", "- lost");
	if (_i == 1) {
		kill_logger();
		start_logger();
	}
	client.serial--;
	ck_assert_int_eq(append(&client, "start"), -EPERM);
	ck_assert_int_eq(append(&client, "refuse"), -EPERM);
	expect("event", "start end");
}

#define WRITERS 3
#define NUMBERS 1500

static _Noreturn void write_numbers(int writer)
{
	struct logger_binding binding = { .role = LOGGER_COMMAND, .user = "ann" };
	struct logger_client client = client_for(&binding);

	snprintf(binding.id, sizeof(binding.id), "%016x", writer);
	for (int i = 0; i < NUMBERS; i++) {
		json_auto_t *record = record_fields(i == 0            ? "start"
		                                    : i < NUMBERS - 1 ? "exec"
		                                                      : "end");

		record_number(record, "pid", (uint64_t)i);
		if (logger_append(&client, record, &err) < 0)
			_exit(1);
	}
	_exit(0);
}

/* Each logger is killed soon after its first record, so that the writers get on however slow. */
START_TEST(no_record_is_lost_or_doubled_when_loggers_are_killed)
{
	json_int_t next[WRITERS] = { 0 };
	auto_close int log_fd = audit_open_file(LOG, &err);
	int kills = 0;

	for (int i = 0; i < WRITERS; i++)
		if (fork() == 0)
			write_numbers(i);
	for (int left = WRITERS, status; left > 0; kills++) {
		off_t size = lseek(log_fd, 0, SEEK_END);

		for (int i = 0; i < 1000 && lseek(log_fd, 0, SEEK_END) == size; i++)
			usleep(100);
		usleep((useconds_t)unit_random(2000));
		kill_logger();
		for (; left > 0 && waitpid(-1, &status, WNOHANG) > 0; left--)
			ck_assert_int_eq(status, 0);
		start_logger();
	}
	ck_assert_int_gt(kills, 1);
	settle();

	json_auto_t *records = read_log();

	ck_assert_uint_eq(json_array_size(records), (size_t)WRITERS * NUMBERS);
	for (size_t i = 0; i < json_array_size(records); i++) {
		const json_t *record = json_array_get(records, i);
		json_int_t *due = &next[strtoul(text_of(record, "id"), NULL, 16) % WRITERS];

		ck_assert_int_eq(json_integer_value(json_object_get(record, "pid")), (*due)++);
	}
}

/* Nobody reads the socket, which fills with the parts of one record. */
START_TEST(a_full_syslog_holds_up_only_the_record_that_waits_for_it)
{
	auto_close int syslog_fd = bind_socket("whole", SOCK_DGRAM);
	auto_logger_client struct logger_client flood = command_of("ann", ID);
	auto_logger_client struct logger_client other = command_of("bob", OTHER_ID);
	auto_free char *data = xasprintf("%8000000s", "");
	json_auto_t *record = record_fields("output");
	auto_buf struct buf body = { 0 };

	ck_assert_int_eq(append(&flood, "start"), 0);
	record_text(record, "data", data);
	pack_u64(&body, 1);
	pack_u32(&body, 0);
	record_pack(record, &body);
	ck_assert_int_eq(channel_send(&flood.channel, LOGGER_RECORD, &body, NULL), 0);
	for (auto_close int fd = open(LOG, O_RDONLY); lseek(fd, 0, SEEK_END) < (off_t)strlen(data);)
		usleep(1000);
	ck_assert_int_eq(logger_admit(&other, 1, "ls", &err), 0);
	ck_assert_int_eq(poll(&(struct pollfd){ flood.channel.fd, POLLIN, 0 }, 1, 0), 0);
	/* Once syslog counts as stalled, no one waits, and what it lacks is counted. */
	ck_assert_int_eq(poll(&(struct pollfd){ flood.channel.fd, POLLIN, 0 }, 1, -1), 1);
	ck_assert_int_eq(append(&other, "start"), 0);
	ck_assert_int_eq(append(&other, "end"), 0);

	json_auto_t *records = read_log();

	ck_assert_int_eq(
		json_integer_value(json_object_get(json_array_get(records, 3), "not_in_syslog")),
		2);
}

START_TEST(a_client_that_stops_in_mid_message_holds_nobody_up)
{
	auto_logger_client struct logger_client stuck = command_of("ann", ID);
	auto_logger_client struct logger_client other = command_of("bob", OTHER_ID);

	ck_assert_int_eq(logger_reconnect(&stuck, &err), 0);
	ck_assert_int_eq(write(stuck.channel.fd, (uint32_t[]){ LOGGER_RECORD, 1000, 0 }, 12), 12);
	ck_assert_int_eq(append(&other, "refuse"), 0);
	expect("user", "bob");
}

START_TEST(a_second_notifier_for_one_queue_is_sent_away)
{
	struct logger_binding binding = { .role = LOGGER_NOTIFIER, .user = "ann" };
	auto_channel struct channel first = channel_of(connect_bound(&binding, &err));
	auto_channel struct channel second = channel_of(connect_bound(&binding, &err));
	auto_logger_client struct logger_client command = command_of("ann", ID);
	auto_buf struct buf next = { 0 };
	struct message message;

	pack_str(&next, "/bin/true");
	pack_u32(&next, false);
	ck_assert_int_eq(channel_send(&first, LOGGER_NEXT_RECORD, &next, NULL), 0);
	ck_assert_int_eq(append(&command, "refuse"),
	                 0); /* By now the logger has heard the first. */
	ck_assert_int_eq(channel_send(&second, LOGGER_NEXT_RECORD, &next, NULL), 0);
	ck_assert_int_eq(channel_wait(&second, clock_deadline(3000), &message), -EPIPE);
	ck_assert_int_eq(poll(&(struct pollfd){ first.fd, POLLIN, 0 }, 1, 0), 0);
}

void unit_add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, set_up, tear_down);
	tcase_add_test(tests, a_record_cannot_name_another_account_or_command);
	tcase_add_loop_test(tests, a_connection_writes_only_its_own_events_in_their_order, 0,
	                    ARRAY_LEN(roles));
	tcase_add_loop_test(tests, a_command_cannot_bind_again_or_reach_another, 0,
	                    ARRAY_LEN(owners_requests));
	tcase_add_loop_test(tests, an_end_is_written_only_where_one_is_owed, 0, 6);
	tcase_add_loop_test(tests, a_start_that_is_repeated_after_its_lost_end_is_refused, 0, 2);
	tcase_add_test(tests, a_slot_is_held_across_loggers_until_the_end);
	tcase_add_test(tests, no_record_is_lost_or_doubled_when_loggers_are_killed);
	tcase_add_test(tests, a_full_syslog_holds_up_only_the_record_that_waits_for_it);
	tcase_add_test(tests, a_client_that_stops_in_mid_message_holds_nobody_up);
	tcase_add_test(tests, a_second_notifier_for_one_queue_is_sent_away);
}
