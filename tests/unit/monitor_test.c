/* The monitor's table, driven as a supervisor would drive it. No container is ever made. */
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/text.h"
#include "monitor/monitor.h"
#include "unit.h"
#include "wire/runner.h"

#define STATE ".audit.log.state/"
#define OTHER_ID "fedcba9876543210"
#define AGENT 1001
#define NO_FD (-1)

static char scratch[] = "/tmp/sbsh-monitor-XXXXXX";
static const struct monitor_host host = { .log_path = "audit.log" };
static struct monitor monitor;
static struct error err;

static void enter_scratch(void)
{
	ck_assert_ptr_nonnull(mkdtemp(scratch));
	ck_assert_int_eq(chdir(scratch), 0);
	monitor_init(&monitor, &host);
}

static int remove_entry(const char *path, const struct stat *st, int type, struct FTW *walk)
{
	(void)st, (void)type, (void)walk;
	return remove(path);
}

static void remove_scratch(void)
{
	ck_assert_int_eq(nftw(scratch, remove_entry, 8, FTW_DEPTH | FTW_PHYS), 0);
}

/* It takes over fd. */
static int ask(uint32_t type, const void *body, size_t len, int fd)
{
	auto_fd_list struct fd_list fds = { { fd }, fd >= 0 };
	auto_reply struct reply reply = { 0 };

	return monitor_handle(&monitor, &(struct message){ type, { body, len }, fds.len }, &fds,
	                      &reply, &err);
}

static int ask_plain(uint32_t type)
{
	return ask(type, "", 0, NO_FD);
}

static int memfd_with(int seals)
{
	int fd = memfd_create("config", MFD_ALLOW_SEALING);

	ck_assert_int_eq(fcntl(fd, F_ADD_SEALS, seals), 0);
	return fd;
}

/* The host has no cgroups, so a start fails at this limit, once the cleanup list is written. */
static struct monitor_config config_for(uid_t uid)
{
	return (struct monitor_config){ .user = "agent", .uid = uid, .limits.pids = { 10, true } };
}

static int configure(uid_t uid)
{
	const struct monitor_config config = config_for(uid);

	return ask(MONITOR_CONFIG, &config, sizeof(config), memfd_with(CONFIG_SEALS));
}

static int start(bool parks)
{
	auto_buf struct buf body = { 0 };

	pack_u32(&body, parks);
	pack_str(&body, OTHER_ID);
	pack_str(&body, "../" OTHER_ID);
	return ask(MONITOR_START, body.data, body.len, NO_FD);
}

static bool has_list(const char *id)
{
	auto_free char *path = xasprintf(STATE "%s", id);

	return access(path, F_OK) == 0;
}

static void leave_other_list(void)
{
	ck_assert_int_eq(dir_create(AT_FDCWD, STATE, 0700), 0);
	ck_assert_int_eq(file_create(AT_FDCWD, STATE OTHER_ID, 0600, ""), 0);
}

START_TEST(nothing_comes_before_the_config)
{
	ck_assert_int_eq(start(false), -EPROTO);
	for (uint32_t type = MONITOR_CONFIG + 1; type <= MONITOR_FAILED; type++)
		ck_assert_int_eq(ask_plain(type), -EPROTO);
	ck_assert_int_eq(configure(AGENT), 0);
}

START_TEST(there_is_no_second_config)
{
	ck_assert_int_eq(configure(AGENT), 0);
	ck_assert_int_eq(configure(AGENT + 1), -EPROTO);
	ck_assert_uint_eq(monitor.account.uid, AGENT);
}

START_TEST(a_config_comes_through_whole_or_not_at_all)
{
	struct {
		struct monitor_config config;
		gid_t groups[2];
	} sent = { config_for(AGENT), { 77, 78 } };

	for (size_t len = 0; len < sizeof(sent.config); len++)
		ck_assert_int_eq(ask(MONITOR_CONFIG, &sent, len, NO_FD), -EPROTO);
	ck_assert_int_eq(ask(MONITOR_CONFIG, &sent, sizeof(sent), NO_FD), 0);
	ck_assert_str_eq(monitor.log.user, "agent");
	ck_assert_uint_eq(monitor.account.group_count, 2);
	ck_assert_uint_eq(monitor.account.groups[1], 78);
}

START_TEST(a_config_has_whole_strings_and_a_known_backend)
{
	struct monitor_config config = config_for(AGENT);

	if (_i == 0)
		memset(config.user, 'x', sizeof(config.user));
	else if (_i == 1)
		memset(config.workspace, 'x', sizeof(config.workspace));
	else
		config.backend = BACKEND_COUNT;
	ck_assert_int_eq(ask(MONITOR_CONFIG, &config, sizeof(config), NO_FD), -EPROTO);
}

/* A supervisor keeps its own descriptor of the file. */
START_TEST(the_runners_config_must_be_past_changing)
{
	const struct monitor_config config = config_for(AGENT);
	int fd = _i ? memfd_with(CONFIG_SEALS & ~F_SEAL_WRITE) : creat("config", 0600);

	ck_assert_int_eq(ask(MONITOR_CONFIG, &config, sizeof(config), fd), -EPROTO);
}

START_TEST(the_rules_must_be_past_changing)
{
	const struct monitor_config config = config_for(AGENT);
	const struct message request = { MONITOR_CONFIG,
		                         { (const char *)&config, sizeof(config) },
		                         2 };
	auto_fd_list struct fd_list fds = { { memfd_with(CONFIG_SEALS),
		                              memfd_with(_i ? CONFIG_SEALS
		                                            : CONFIG_SEALS & ~F_SEAL_WRITE) },
		                            2 };
	auto_reply struct reply reply = { 0 };

	ck_assert_int_eq(monitor_handle(&monitor, &request, &fds, &reply, &err), _i ? 0 : -EPROTO);
}

START_TEST(nothing_starts_after_a_refusal)
{
	const struct monitor_config config = config_for(AGENT);

	ck_assert_int_eq(ask(MONITOR_CONFIG, &config, sizeof(config), NO_FD), 0);
	ck_assert_int_eq(start(false), -EPROTO);
}

START_TEST(nothing_starts_for_root)
{
	ck_assert_int_eq(configure(0), 0);
	ck_assert_int_lt(start(false), 0);
	ck_assert_ptr_nonnull(strstr(err.text, "never run as root"));
	ck_assert(!has_list(monitor.log.id));
}

START_TEST(there_is_no_proxy_without_a_network)
{
	ck_assert_int_eq(configure(AGENT), 0);
	ck_assert_int_eq(ask_plain(MONITOR_START_PROXY), -EPROTO);
}

START_TEST(a_removal_reaches_only_the_monitors_own_list)
{
	auto_free char *id = xstrdup(monitor.log.id);

	leave_other_list();
	ck_assert_int_eq(configure(AGENT), 0);
	ck_assert_int_eq(start(false), -EINVAL);
	ck_assert(has_list(id));
	ck_assert_int_eq(ask(MONITOR_REMOVE, OTHER_ID, sizeof(OTHER_ID), NO_FD), 0);
	ck_assert(!has_list(id) && has_list(OTHER_ID));
	ck_assert_str_ne(monitor.log.id, id);
}

START_TEST(only_a_parked_container_leaves_one_more)
{
	bool parks = _i;

	ck_assert_int_eq(configure(AGENT), 0);
	for (int i = 0; i < 1 + parks; i++) {
		ck_assert_int_eq(start(parks), -EINVAL);
		ck_assert_int_eq(start(parks), -EPROTO);
		ck_assert_int_eq(ask_plain(MONITOR_REMOVE), 0);
	}
	ck_assert_int_eq(start(parks), -EPROTO);
}

/* All but MONITOR_CONNECT_LOG, which would start a logger. */
START_TEST(no_series_of_requests_undoes_the_seal)
{
	size_t removals = 0;

	leave_other_list();
	ck_assert_int_eq(configure(AGENT), 0);
	for (int i = 0; i < 3000; i++) {
		uint32_t type = MONITOR_CONFIG - 1 + (uint32_t)unit_random(12);
		uint32_t number = (uint32_t)unit_random(5);

		if (type == MONITOR_CONFIG)
			configure(AGENT + 1);
		else if (type == MONITOR_START)
			start(true);
		else if (type != MONITOR_CONNECT_LOG)
			removals += ask(type, &number, unit_random(5), NO_FD) == 0 &&
			            type == MONITOR_REMOVE;
		ck_assert_uint_eq(monitor.account.uid, AGENT);
		ck_assert(has_list(OTHER_ID));
	}
	ck_assert_uint_eq(removals, 2);
}

void unit_add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, enter_scratch, remove_scratch);
	tcase_add_test(tests, nothing_comes_before_the_config);
	tcase_add_test(tests, there_is_no_second_config);
	tcase_add_test(tests, a_config_comes_through_whole_or_not_at_all);
	tcase_add_loop_test(tests, a_config_has_whole_strings_and_a_known_backend, 0, 3);
	tcase_add_loop_test(tests, the_runners_config_must_be_past_changing, 0, 2);
	tcase_add_loop_test(tests, the_rules_must_be_past_changing, 0, 2);
	tcase_add_test(tests, nothing_starts_after_a_refusal);
	tcase_add_test(tests, nothing_starts_for_root);
	tcase_add_test(tests, there_is_no_proxy_without_a_network);
	tcase_add_test(tests, a_removal_reaches_only_the_monitors_own_list);
	tcase_add_loop_test(tests, only_a_parked_container_leaves_one_more, 0, 2);
	tcase_add_test(tests, no_series_of_requests_undoes_the_seal);
}
