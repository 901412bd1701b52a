/* Cutting a script into commands, and the shell state's encoding. */
#include <string.h>

#include "base/contract.h"
#include "prompt/splitter.h"
#include "unit.h"
#include "wire/shell_state.h"

static const char *const commands[] = {
	"ls",
	"echo 'a\n\nb' # (",
	"echo a \\\nb",
	"ls |\n\n# comment\nwc",
	"if true\nthen echo `a\nb`\nfi",
	"cat <<A <<-'B'; ls\n)\nA\n\t\"\n\tB",
	"x=$(cat <<A\n)\nA\n)",
	"f()\n{\n:\n}",
	"case x in\nx) ;;\nesac &",
	"  a=(1\n2)",
};

static void take_all(struct splitter *splitter, unsigned flags, struct buf *out)
{
	for (struct piece piece; splitter_next(splitter, flags, &piece); free(piece.text))
		buf_printf(out, "%u%s[%s]", piece.line, piece.is_last ? " last" : "", piece.text);
}

static void expect_pieces(const char *text, size_t len, const char *expected)
{
	struct splitter splitter = { 0 };
	auto_buf struct buf found = { 0 };

	splitter_add(&splitter, text, len);
	take_all(&splitter, SPLIT_AT_END, &found);
	ck_assert_str_eq(buf_str(&found), expected);
	splitter_free(&splitter);
}

#define EXPECT(text, expected) expect_pieces(text, sizeof(text) - 1, expected)

START_TEST(the_end_of_the_input)
{
	EXPECT("", "");
	EXPECT("\n # only this", "");
	EXPECT("a\nb", "1[a]2[b]");
	EXPECT("a\0b\n", "1[ab]");
	EXPECT("a\ncat <<A\nb\n", "1[a]2 last[cat <<A\nb\n]");
	EXPECT("a \\", "1 last[a \\]");
	EXPECT("a\n)\nb\n", "1[a]2[)]3[b]");
}
END_TEST

START_TEST(however_the_text_arrives)
{
	struct splitter splitter = { 0 };
	auto_buf struct buf script = { 0 };
	auto_buf struct buf expected = { 0 };
	auto_buf struct buf found = { 0 };
	unsigned line = 1;

	for (int i = 0; i < 2000; i++) {
		const char *command = commands[unit_random(ARRAY_LEN(commands))];
		size_t from = script.len;

		buf_printf(&expected, "%u[%s]", line, command);
		buf_printf(&script, "%s\n%s", command, unit_random(4) ? "" : "\n\t# '\n");
		for (; from < script.len; from++)
			line += script.data[from] == '\n';
	}
	for (size_t at = 0, len; at < script.len; at += len) {
		len = strnlen(script.data + at, 1 + unit_random(1U << unit_random(9)));
		splitter_add(&splitter, script.data + at, len);
		take_all(&splitter, 0, &found);
	}
	ck_assert_str_eq(buf_str(&found), buf_str(&expected));
	ck_assert(!splitter_is_within(&splitter));
	splitter_free(&splitter);
}
END_TEST

START_TEST(a_command_without_end_is_given_up)
{
	struct splitter splitter = { 0 };
	struct piece piece;

	splitter_add(&splitter, "{\n", 2);
	while (splitter.text.len <= LINE_BYTES_MAX)
		splitter_add(&splitter, ":\n", 2);
	ck_assert(splitter_next(&splitter, 0, &piece));
	ck_assert_uint_gt(strlen(piece.text), LINE_BYTES_MAX);
	free(piece.text);
	splitter_free(&splitter);
}
END_TEST

START_TEST(a_damaged_carry_changes_nothing)
{
	auto_shell_state struct shell_state shell_state = shell_state_new(true);
	auto_buf struct buf packed = { 0 };

	shell_state.state.directory = "/usr";
	shell_state.typed = (struct bytes){ "a\0b", 3 };
	shell_state_pack(&shell_state, &packed);
	shell_state = shell_state_new(false);
	for (size_t len = 0; len < packed.len; len++)
		ck_assert(!shell_state_unpack((struct bytes){ packed.data, len }, &shell_state));
	ck_assert_str_eq(shell_state.state.directory, "");
	ck_assert(shell_state_unpack(buf_bytes(&packed), &shell_state));
	ck_assert_str_eq(shell_state.state.directory, "/usr");
	ck_assert_mem_eq(shell_state.typed.data, "a\0b", 3);
}
END_TEST

START_TEST(only_a_bare_exit_skips_the_line_check)
{
	static const char *const others[] = { "exit1", "exit; rm x", "exit $(rm x)", "exit\nrm",
		                              "exit >file" };

	ck_assert(shell_state_is_exit("exit") && shell_state_is_exit(" exit 3 ") &&
	          shell_state_is_exit("logout"));
	for (size_t i = 0; i < ARRAY_LEN(others); i++)
		ck_assert_msg(!shell_state_is_exit(others[i]), "%s", others[i]);
}
END_TEST

void unit_add_tests(TCase *tests)
{
	tcase_add_test(tests, the_end_of_the_input);
	tcase_add_test(tests, however_the_text_arrives);
	tcase_add_test(tests, a_command_without_end_is_given_up);
	tcase_add_test(tests, a_damaged_carry_changes_nothing);
	tcase_add_test(tests, only_a_bare_exit_skips_the_line_check);
}
