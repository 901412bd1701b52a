/* Taking the model's command out of what Claude Code gives its shell prefix. */
#include "base/alloc.h"
#include "base/text.h"
#include "prompt/wrapper.h"
#include "unit.h"

#define HEAD "source /h/.claude/shell-snapshots/s.sh || true && { 'eval' 'x'; } && eval "
#define TAIL " && pwd -P >| /tmp/claude-1a2b-cwd"

START_TEST(no_command_reaches_outside_its_quotes)
{
	static const char *const parts[] = {
		"'",  "\"", "\\",           " ",         "\n",
		"$x", "a",  " < /dev/null", " && eval ", " && pwd -P >| /etc/claude-x-cwd"
	};

	for (int round = 0; round < 2000; round++) {
		auto_buf struct buf command = { 0 };
		auto_buf struct buf text = { 0 };
		auto_wrapper struct wrapper wrapper = { 0 };
		struct error err;

		buf_add_str(&text, HEAD "'");
		for (uint32_t left = unit_random(8); left > 0; left--) {
			const char *part = parts[unit_random(ARRAY_LEN(parts))];

			buf_add_str(&command, part);
			buf_add_str(&text, streq(part, "'") ? "'\"'\"'" : part);
		}
		buf_add_str(&text, round % 2 ? "' < /dev/null" TAIL : "'" TAIL);
		ck_assert_int_eq(wrapper_parse(buf_str(&text), &wrapper, &err), 0);
		ck_assert_str_eq(wrapper.command, buf_str(&command));
		ck_assert_str_eq(wrapper.cwd_file, "/tmp/claude-1a2b-cwd");
		ck_assert_int_eq(wrapper.reads_nothing, round % 2);
	}
}
END_TEST

START_TEST(other_forms_are_refused)
{
	static const char *const texts[] = {
		HEAD "'ls'",
		HEAD "'ls" TAIL,
		HEAD "\"$x\"" TAIL,
		HEAD "'ls' 'more'" TAIL,
		HEAD "'ls'" TAIL "; more",
		HEAD "'ls' && pwd -P >| /home/me/.profile",
		HEAD "'ls' && pwd -P >| claude-1-cwd",
		HEAD "$'ls && eval 'ls'" TAIL,
		"ls" TAIL,
	};

	for (size_t i = 0; i < ARRAY_LEN(texts); i++) {
		auto_wrapper struct wrapper wrapper = { 0 };
		struct error err;

		ck_assert_msg(wrapper_parse(texts[i], &wrapper, &err) < 0, "%s", texts[i]);
	}
}
END_TEST

START_TEST(a_hook_is_taken_whole)
{
	auto_wrapper struct wrapper wrapper = { 0 };
	struct error err;

	ck_assert_int_eq(wrapper_parse("cd x && eval 'lint'", &wrapper, &err), 0);
	ck_assert_str_eq(wrapper.command, "cd x && eval 'lint'");
	ck_assert_ptr_null(wrapper.cwd_file);
}
END_TEST

void unit_add_tests(TCase *tests)
{
	tcase_add_test(tests, no_command_reaches_outside_its_quotes);
	tcase_add_test(tests, other_forms_are_refused);
	tcase_add_test(tests, a_hook_is_taken_whole);
}
