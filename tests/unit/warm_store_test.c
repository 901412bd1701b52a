#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fd.h"
#include "daemon/warm_store.h"
#include "unit.h"

#define AGENT 1001
#define OTHER 1002
#define KEEP_MS 1000000

static struct warm_store store;

/* A watch is quiet until it is readable, and so is an eventfd. */
static void put_cache(uid_t uid, uint64_t id, bool is_quiet)
{
	auto_buf struct buf body = { 0 };

	pack_u64(&body, id);
	pack_u64(&body, KEEP_MS);
	warm_store_put_cache(&store, uid, &(struct message){ .body = buf_bytes(&body) },
	                     (struct fd_list){ { eventfd(0, 0), eventfd(!is_quiet, 0) }, 2 });
}

static int put_view(uid_t uid, uint64_t cache_id)
{
	const struct view_tag tag = { .cache_id = cache_id };
	const struct message message = { .body = { (const char *)&tag, sizeof(tag) } };
	int fd = eventfd(0, 0);

	warm_store_put_view(&store, uid, &message, (struct fd_list){ { fd }, 1 });
	return fd;
}

static int take_view(uid_t uid)
{
	struct hide_cache cache;
	struct kept_view view;

	warm_store_lend(&store, uid, &cache, &view);
	return view.fd;
}

static bool may_make_cache(void)
{
	struct hide_cache cache;
	struct kept_view view;

	return warm_store_lend(&store, AGENT, &cache, &view);
}

static void empty_store(void)
{
	warm_store_expire(&store, NO_DEADLINE);
	warm_store_close_unwanted(&store);
	while (wait(NULL) > 0)
		continue;
}

START_TEST(a_view_is_lent_once_and_only_to_its_account)
{
	put_cache(AGENT, 1, true);
	put_cache(OTHER, 1, true);

	int fd = put_view(AGENT, 1);

	ck_assert_int_eq(take_view(OTHER), -1);
	ck_assert_int_eq(take_view(AGENT), fd);
	ck_assert_int_eq(take_view(AGENT), -1);
}

START_TEST(a_view_goes_with_its_cache)
{
	put_cache(AGENT, 1, true);

	int earlier_fd = put_view(AGENT, 1);

	put_cache(AGENT, 2, true);

	int late_fd = put_view(AGENT, 1);

	ck_assert_int_eq(take_view(AGENT), -1);
	warm_store_close_unwanted(&store);
	ck_assert_int_lt(fcntl(earlier_fd, F_GETFD), 0);
	ck_assert_int_lt(fcntl(late_fd, F_GETFD), 0);
}

START_TEST(views_and_accounts_are_bounded)
{
	for (uid_t uid = 0; uid <= WARM_ACCOUNTS_MAX; uid++)
		put_cache(uid, 1, true);
	ck_assert_uint_eq(store.len, WARM_ACCOUNTS_MAX);
	for (int i = 0; i <= WARM_VIEWS_MAX; i++)
		put_view(WARM_ACCOUNTS_MAX, 1);
	for (int i = 0; i < WARM_VIEWS_MAX; i++)
		ck_assert_int_ge(take_view(WARM_ACCOUNTS_MAX), 0);
	ck_assert_int_eq(take_view(WARM_ACCOUNTS_MAX), -1);
}

START_TEST(a_restless_host_gets_few_watches_until_one_is_used)
{
	unsigned made = 0;

	for (int command = 0; command < 160; command++)
		if (may_make_cache())
			put_cache(AGENT, ++made, false);
	ck_assert_uint_eq(made, 14);
	put_cache(AGENT, ++made, true);
	ck_assert(may_make_cache());
	put_cache(AGENT, ++made, false);
	ck_assert(may_make_cache());
}

void unit_add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, NULL, empty_store);
	tcase_add_test(tests, a_view_is_lent_once_and_only_to_its_account);
	tcase_add_test(tests, a_view_goes_with_its_cache);
	tcase_add_test(tests, views_and_accounts_are_bounded);
	tcase_add_test(tests, a_restless_host_gets_few_watches_until_one_is_used);
}
