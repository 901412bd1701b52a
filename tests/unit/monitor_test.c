#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/text.h"
#include "supervisor/monitor_client.h"
#include "unit.h"
#include "wire/runner.h"

#define STATE ".audit.log.state/"
#define OTHER_ID "fedcba9876543210"

static char scratch[] = "/tmp/sbsh-monitor-XXXXXX";
static const struct engine engine = { .log_path = "audit.log", .root_fd = -1 };
static struct monitor_client link_under_test;
static struct error err;

static void enter_scratch(void)
{
	ck_assert_ptr_nonnull(mkdtemp(scratch));
	ck_assert_int_eq(chdir(scratch), 0);
	ck_assert_int_eq(dir_create(AT_FDCWD, STATE, 0700), 0);
	monitor_client_open(&link_under_test, &engine);
}

static int remove_entry(const char *path, const struct stat *st, int type, struct FTW *walk)
{
	(void)st, (void)type, (void)walk;
	return remove(path);
}

static void remove_scratch(void)
{
	monitor_client_close(&link_under_test);
	ck_assert_int_eq(nftw(scratch, remove_entry, 8, FTW_DEPTH | FTW_PHYS), 0);
}

static int ask(enum monitor_message type, const char *text)
{
	auto_buf struct buf body = { 0 };

	if (text)
		pack_str(&body, text);
	return monitor_client_ask(&link_under_test, type, &body, NULL, &err);
}

static void pack_order_for(uid_t uid, struct buf *out)
{
	auto_strv struct strv groups = { 0 };

	strv_add(&groups, "sbsh");
	monitor_config_pack(&(struct monitor_config){ .account = { .name = "agent",
	                                                           .home = "/home/agent",
	                                                           .uid = uid,
	                                                           .groups = groups,
	                                                           .gids = (gid_t[]){ 77 } },
	                                              .workspace = "/srv/project" },
	                    out);
}

static int order_for(uid_t uid)
{
	auto_buf struct buf body = { 0 };

	pack_order_for(uid, &body);
	auto_fd_list struct fd_list fds = { { memfd_create("config", MFD_ALLOW_SEALING) }, 1 };

	ck_assert_int_eq(fcntl(fds.fds[0], F_ADD_SEALS, CONFIG_SEALS), 0);
	return monitor_client_ask_with(&link_under_test, MONITOR_ORDER, &body, &fds, NULL, &err);
}

static void order_and_seal(uid_t uid)
{
	monitor_client_bind_log(&link_under_test, "agent", NULL);
	ck_assert_int_eq(order_for(uid), 0);
	monitor_client_seal(&link_under_test);
}

static bool has_own_list(void)
{
	auto_free char *path = xasprintf(STATE "%s", link_under_test.own.resources.id);

	return access(path, F_OK) == 0;
}

static void leave_list(void)
{
	auto_close int fd = creat(STATE OTHER_ID, 0600);

	ck_assert_int_ge(fd, 0);
}

START_TEST(the_seal_ends_all_that_names_an_account)
{
	int expected = _i ? -EPROTO : 0;

	monitor_client_bind_log(&link_under_test, "agent", NULL);
	leave_list();
	if (_i)
		monitor_client_seal(&link_under_test);
	monitor_client_bind_log(&link_under_test, "other", NULL);
	ck_assert_str_eq(link_under_test.own.log_binding.user, _i ? "agent" : "other");
	ck_assert_int_eq(order_for(1001), expected);
}

START_TEST(nothing_is_planned_without_an_order_or_for_root)
{
	monitor_client_bind_log(&link_under_test, "agent", NULL);
	ck_assert_int_eq(ask(MONITOR_PLAN, NULL), -EPROTO);
	ck_assert_int_eq(order_for(0), 0);
	ck_assert_int_lt(ask(MONITOR_PLAN, NULL), 0);
	ck_assert_ptr_nonnull(strstr(err.text, "never run as root"));
	ck_assert(!has_own_list());
	ck_assert_int_eq(order_for(1001), 0);
	ck_assert_int_eq(ask(MONITOR_PLAN, NULL), 0);
	ck_assert(has_own_list());
}

START_TEST(the_list_of_another_command_is_out_of_reach)
{
	order_and_seal(1001);
	leave_list();
	ck_assert_int_eq(ask(MONITOR_PLAN, OTHER_ID), 0);
	ck_assert_str_ne(link_under_test.own.resources.id, OTHER_ID);
	ck_assert_int_eq(ask(MONITOR_EMPTY, NULL), 0);
	ck_assert_int_eq(ask(MONITOR_REMOVE, NULL), 0);
	ck_assert_int_eq(access(STATE OTHER_ID, F_OK), 0);
}

START_TEST(a_list_goes_only_after_what_it_names)
{
	order_and_seal(1001);
	ck_assert_int_eq(ask(MONITOR_PLAN, NULL), 0);
	ck_assert_int_eq(ask(MONITOR_PLAN, NULL), -EPROTO);
	ck_assert_int_eq(ask(MONITOR_REMOVE, NULL), -EPROTO);
	ck_assert_int_eq(ask(MONITOR_EMPTY, NULL), 0);
	ck_assert_int_eq(ask(MONITOR_PLAN, NULL), -EPROTO);
	ck_assert_int_eq(ask(MONITOR_REMOVE, NULL), 0);
	ck_assert(!has_own_list());
}

/* One that was parked may find its container unfit for the request, and need another. */
START_TEST(the_seal_leaves_one_more_container)
{
	monitor_client_bind_log(&link_under_test, "agent", NULL);
	ck_assert_int_eq(order_for(1001), 0);
	for (int i = 0; i < 2; i++) {
		ck_assert_int_eq(ask(MONITOR_PLAN, NULL), 0);
		monitor_client_seal(&link_under_test);
		ck_assert_int_eq(ask(MONITOR_EMPTY, NULL), 0);
		ck_assert_int_eq(ask(MONITOR_REMOVE, NULL), 0);
	}
	ck_assert_int_eq(ask(MONITOR_PLAN, NULL), -EPROTO);
}

START_TEST(there_is_no_proxy_unless_it_was_ordered)
{
	order_and_seal(1001);
	ck_assert_int_eq(ask(MONITOR_PLAN, NULL), 0);
	ck_assert_int_eq(ask(MONITOR_START_PROXY, NULL), -EPROTO);
}

START_TEST(an_order_comes_through_whole_or_not_at_all)
{
	auto_buf struct buf packed = { 0 };
	struct monitor_config config;

	pack_order_for(1001, &packed);
	for (size_t len = 0; len < packed.len; len++) {
		ck_assert(!monitor_config_unpack((struct bytes){ packed.data, len }, &config));
		monitor_config_free(&config);
	}
	ck_assert(monitor_config_unpack((struct bytes){ packed.data, packed.len }, &config));
	ck_assert_uint_eq(config.account.uid, 1001);
	ck_assert_uint_eq(config.account.gids[0], 77);
	ck_assert_str_eq(config.workspace, "/srv/project");
	monitor_config_free(&config);
}

/* All but those that would start a container or a logger. */
START_TEST(no_series_of_requests_undoes_the_seal)
{
	static const char *const texts[] = { NULL, "", OTHER_ID, "other", "../x" };
	size_t granted = 0;

	order_and_seal(1001);
	leave_list();
	for (int i = 0; i < 3000; i++) {
		enum monitor_message type = MONITOR_BIND_LOG - 1 + unit_random(20);

		if (type == MONITOR_ORDER)
			order_for(1002);
		else if (type == MONITOR_BIND_LOG)
			monitor_client_bind_log(&link_under_test, "other", NULL);
		else if (type != MONITOR_BUILD && type != MONITOR_CONNECT_LOG)
			granted += ask(type, texts[unit_random(ARRAY_LEN(texts))]) == 0 &&
			           type == MONITOR_REMOVE;
		ck_assert_uint_eq(link_under_test.own.config.account.uid, 1001);
		ck_assert_int_eq(access(STATE OTHER_ID, F_OK), 0);
	}
	ck_assert_uint_eq(granted, 1);
	ck_assert_str_eq(link_under_test.own.log_binding.user, "agent");
}

void unit_add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, enter_scratch, remove_scratch);
	tcase_add_loop_test(tests, the_seal_ends_all_that_names_an_account, 0, 2);
	tcase_add_test(tests, nothing_is_planned_without_an_order_or_for_root);
	tcase_add_test(tests, the_list_of_another_command_is_out_of_reach);
	tcase_add_test(tests, a_list_goes_only_after_what_it_names);
	tcase_add_test(tests, the_seal_leaves_one_more_container);
	tcase_add_test(tests, there_is_no_proxy_unless_it_was_ordered);
	tcase_add_test(tests, an_order_comes_through_whole_or_not_at_all);
	tcase_add_test(tests, no_series_of_requests_undoes_the_seal);
}
