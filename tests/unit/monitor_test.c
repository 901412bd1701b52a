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
	                                              .workspace = "/srv/project",
	                                              .overlay_config = { "", 0 } },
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
	ck_assert_int_eq(ask(MONITOR_OPEN_LOG, "agent"), 0);
	ck_assert_int_eq(order_for(uid), 0);
	monitor_client_seal(&link_under_test);
}

static bool has_own_note(void)
{
	auto_free char *path = xasprintf(STATE "%s", link_under_test.own.resources.id);

	return access(path, F_OK) == 0;
}

static void leave_note(void)
{
	auto_close int fd = creat(STATE OTHER_ID, 0600);

	ck_assert_int_ge(fd, 0);
}

START_TEST(the_seal_ends_all_that_names_an_account_or_a_note)
{
	int expected = _i ? -EPROTO : 0;

	ck_assert_int_eq(ask(MONITOR_OPEN_LOG, "agent"), 0);
	leave_note();
	if (_i)
		monitor_client_seal(&link_under_test);
	ck_assert_int_eq(ask(MONITOR_OPEN_LOG, "other"), expected);
	ck_assert_int_eq(access(STATE "shares/other", F_OK), _i ? -1 : 0);
	ck_assert_int_eq(order_for(1001), expected);
	ck_assert_int_eq(ask(MONITOR_ADOPT, OTHER_ID), expected);
}

START_TEST(nothing_is_planned_without_an_order_or_for_root)
{
	ck_assert_int_eq(ask(MONITOR_OPEN_LOG, "agent"), 0);
	ck_assert_int_eq(ask(MONITOR_PLAN, NULL), -EPROTO);
	ck_assert_int_eq(order_for(0), 0);
	ck_assert_int_lt(ask(MONITOR_PLAN, NULL), 0);
	ck_assert_ptr_nonnull(strstr(err.text, "never run as root"));
	ck_assert(!has_own_note());
	ck_assert_int_eq(order_for(1001), 0);
	ck_assert_int_eq(ask(MONITOR_PLAN, NULL), 0);
	ck_assert(has_own_note());
}

static const char *const bad_ids[] = {
	"", "head", "../0123456789abc", "0123456789abcde", "0123456789abcdef0", "0123456789ABCDEF",
};

START_TEST(an_id_is_no_path)
{
	ck_assert_int_eq(ask(MONITOR_OPEN_LOG, "agent"), 0);
	leave_note();
	ck_assert_int_eq(ask(MONITOR_ADOPT, bad_ids[_i]), -EPROTO);
	ck_assert_int_eq(ask(MONITOR_ADOPT, OTHER_ID), 0);
}

START_TEST(the_note_of_another_command_is_out_of_reach)
{
	order_and_seal(1001);
	leave_note();
	ck_assert_int_eq(ask(MONITOR_PLAN, OTHER_ID), 0);
	ck_assert_str_ne(link_under_test.own.resources.id, OTHER_ID);
	ck_assert_int_eq(ask(MONITOR_EMPTY, NULL), 0);
	ck_assert_int_eq(ask(MONITOR_REMOVE, NULL), 0);
	ck_assert_int_eq(ask(MONITOR_FORGET, NULL), 0);
	ck_assert_int_eq(access(STATE OTHER_ID, F_OK), 0);
}

START_TEST(a_note_goes_only_after_what_it_names)
{
	order_and_seal(1001);
	ck_assert_int_eq(ask(MONITOR_PLAN, NULL), 0);
	ck_assert_int_eq(ask(MONITOR_PLAN, NULL), -EPROTO);
	ck_assert_int_eq(ask(MONITOR_FORGET, NULL), -EPROTO);
	ck_assert_int_eq(ask(MONITOR_EMPTY, NULL), 0);
	ck_assert_int_eq(ask(MONITOR_FORGET, NULL), -EPROTO);
	ck_assert_int_eq(ask(MONITOR_PLAN, NULL), -EPROTO);
	ck_assert_int_eq(ask(MONITOR_REMOVE, NULL), 0);
	ck_assert_int_eq(ask(MONITOR_FORGET, NULL), 0);
	ck_assert(!has_own_note());
}

/* One that was parked may find its container unfit for the request, and need another. */
START_TEST(the_seal_leaves_one_more_container)
{
	ck_assert_int_eq(ask(MONITOR_OPEN_LOG, "agent"), 0);
	ck_assert_int_eq(order_for(1001), 0);
	for (int i = 0; i < 2; i++) {
		ck_assert_int_eq(ask(MONITOR_PLAN, NULL), 0);
		monitor_client_seal(&link_under_test);
		ck_assert_int_eq(ask(MONITOR_EMPTY, NULL), 0);
		ck_assert_int_eq(ask(MONITOR_REMOVE, NULL), 0);
		ck_assert_int_eq(ask(MONITOR_FORGET, NULL), 0);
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

/* All but MONITOR_BUILD, which would start a container. */
START_TEST(no_series_of_requests_undoes_the_seal)
{
	static const char *const texts[] = { NULL, "", OTHER_ID, "other", "../x" };
	size_t granted = 0;

	order_and_seal(1001);
	leave_note();
	for (int i = 0; i < 3000; i++) {
		enum monitor_message type = MONITOR_OPEN_LOG - 1 + unit_random(20);

		if (type == MONITOR_ORDER)
			order_for(1002);
		else if (type != MONITOR_BUILD)
			granted += ask(type, texts[unit_random(ARRAY_LEN(texts))]) == 0 &&
			           type == MONITOR_FORGET;
		ck_assert_uint_eq(link_under_test.own.config.account.uid, 1001);
		ck_assert_int_eq(access(STATE OTHER_ID, F_OK), 0);
	}
	ck_assert_uint_eq(granted, 1);
	ck_assert_int_eq(access(STATE "shares/other", F_OK), -1);
}

void unit_add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, enter_scratch, remove_scratch);
	tcase_add_loop_test(tests, the_seal_ends_all_that_names_an_account_or_a_note, 0, 2);
	tcase_add_test(tests, nothing_is_planned_without_an_order_or_for_root);
	tcase_add_loop_test(tests, an_id_is_no_path, 0, ARRAY_LEN(bad_ids));
	tcase_add_test(tests, the_note_of_another_command_is_out_of_reach);
	tcase_add_test(tests, a_note_goes_only_after_what_it_names);
	tcase_add_test(tests, the_seal_leaves_one_more_container);
	tcase_add_test(tests, there_is_no_proxy_unless_it_was_ordered);
	tcase_add_test(tests, an_order_comes_through_whole_or_not_at_all);
	tcase_add_test(tests, no_series_of_requests_undoes_the_seal);
}
