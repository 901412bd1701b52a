/* sbshd's cache of compiled rules: who may fill it, and when its content is used. */
#include "supervisor/rules_cache.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/fd.h"
#include "policy.h"
#include "verdict/table.h"

#define ANN 1000
#define NOW 1000000

static const char text[] = "[default]\nallow = ls, ./run\nnetwork = api.test\n"
			   "deny = rm, DELETE api.test, idle.test\nask = cat, POST api.test\n"
			   "[group staff]\ndeny = ls\n";
static struct rules_cache cache = { .own_fd = -1 };

/* As a supervisor that sbshd has just forked. group may be NULL. */
static struct profile *supervise(const char *policy_text, const char *name, const char *group)
{
	auto_policy struct policy *policy = parsed(policy_text);
	auto_account struct account account;
	struct profile *profile = NULL;
	auto_close int fd = -1;
	struct error err;

	account_stand_in(name, &account);
	if (group)
		strv_add(&account.groups, group);
	cache.own_fd = rules_cache_choose(&cache, ANN, NOW);
	ck_assert_int_eq(rules_cache_resolve(&cache, policy, &account, &profile, &fd, &err), 0);
	ck_assert_int_lt(write(fd, "x", 1), 0);

	struct ruleset *for_init = ruleset_map(profile->options, fd, NULL);
	auto_buf struct buf description = { 0 };

	ruleset_describe(for_init, &description);
	ck_assert_str_eq(description.data, profile->rules_description.data);
	ruleset_free(for_init);
	return profile;
}

static char *summary_of(const struct profile *profile)
{
	auto_free char *help = profile_help(profile, "ann");
	auto_free char *denial = network_host_denial(&profile->network, "idle.test", 443);
	struct buf out = { 0 };

	buf_printf(&out, "%s%s %zu\n", help, denial, profile->network.idle_asks.count);
	FOR_EACH(rule, profile->network.rules.items, profile->network.rules.len)
		buf_printf(&out, "%d %s\n", rule->effect, rule->text);
	return buf_take(&out);
}

START_TEST(the_second_supervisor_loads_what_the_first_has_compiled)
{
	auto_profile struct profile *first = supervise(text, "ann", NULL);
	auto_profile struct profile *second = supervise(text, "ann", NULL);
	auto_free char *expected = summary_of(first);
	auto_free char *got = summary_of(second);

	ck_assert(!first->rules->is_loaded && second->rules->is_loaded);
	ck_assert_str_eq(got, expected);
	assert_has(got, "DELETE api.test");
	assert_has(got, "idle.test 1\n");
}

START_TEST(rules_for_other_layers_another_workspace_or_policy_are_not_used)
{
	auto_free char *longer = xasprintf("%s\n", text);
	auto_profile struct profile *first = supervise(text, "ann", NULL);
	auto_profile struct profile *other = supervise(
		_i == 0 ? longer : text, _i == 1 ? "bob" : "ann", _i == 2 ? "staff" : NULL);
	auto_profile struct profile *again = supervise(text, "ann", NULL);

	ck_assert(!first->rules->is_loaded && !other->rules->is_loaded && again->rules->is_loaded);
}

static ino_t inode_of(int fd)
{
	struct stat st;

	ck_assert_int_eq(fstat(fd, &st), 0);
	return st.st_ino;
}

START_TEST(no_two_supervisors_get_a_file_that_can_be_written)
{
	auto_close int first = dup(rules_cache_choose(&cache, ANN, NOW));

	ck_assert_int_eq(write(first, "x", 1), 1);
	ck_assert_int_eq(rules_cache_choose(&cache, ANN, NOW + 1), -1);
	ck_assert_uint_ne(inode_of(rules_cache_choose(&cache, ANN, NOW + 5000)), inode_of(first));
}

START_TEST(a_supervisor_that_has_sealed_cannot_fill_its_file)
{
	auto_close int first = dup(cache.own_fd = rules_cache_choose(&cache, ANN, NOW));

	rules_cache_seal(&cache);
	ck_assert_int_lt(write(first, "x", 1), 0);
	ck_assert_uint_ne(inode_of(rules_cache_choose(&cache, ANN, NOW)), inode_of(first));
}

START_TEST(a_file_serves_one_account_for_a_while)
{
	profile_free(supervise(text, "ann", NULL));

	auto_close int filled = dup(cache.own_fd);

	for (uid_t uid = ANN + 1; uid < ANN + (_i ? 100 : 10); uid++)
		ck_assert_uint_ne(inode_of(rules_cache_choose(&cache, uid, NOW + 1)),
		                  inode_of(filled));
	/* So many others have taken its place. */
	ck_assert(_i != (inode_of(rules_cache_choose(&cache, ANN, NOW + 2)) == inode_of(filled)));
	ck_assert_uint_ne(inode_of(rules_cache_choose(&cache, ANN, NOW + 60000)), inode_of(filled));
}

void unit_add_tests(TCase *tests)
{
	tcase_add_test(tests, the_second_supervisor_loads_what_the_first_has_compiled);
	tcase_add_loop_test(tests, rules_for_other_layers_another_workspace_or_policy_are_not_used,
	                    0, 3);
	tcase_add_test(tests, no_two_supervisors_get_a_file_that_can_be_written);
	tcase_add_test(tests, a_supervisor_that_has_sealed_cannot_fill_its_file);
	tcase_add_loop_test(tests, a_file_serves_one_account_for_a_while, 0, 2);
}
