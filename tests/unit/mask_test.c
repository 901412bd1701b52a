#include <regex.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/secret/locked.h"
#include "base/secret/mask.h"
#include "base/text.h"
#include "supervisor/placeholder.h"
#include "unit.h"

#define VALUE "s3/cr+t\"value?>"
#define SHOWN "placeholder0123"

static const struct {
	const char *text;
	const char *gone;
} spellings[] = {
	{ "<" VALUE ">", "cr+t" },
	{ "czMvY3IrdCJ2YWx1ZT8+", "Y3IrdCJ2" },
	{ "YXMzL2NyK3QidmFsdWU/Pg==", "K3QidmFs" },
	{ "YWJzMy9jcit0InZhbHVlPz4=", "cit0InZh" },
	{ "czMvY3IrdCJ2YWx1ZT8-", "Y3IrdCJ2" },
	{ "s3%2Fcr%2Bt%22value%3F%3E", "value" },
	{ "s3/cr+t\\\"value?>", "value" },
	{ "s3\\/cr+t\\\"value?>", "value" },
};

START_TEST(each_spelling_is_masked_and_keeps_its_length)
{
	auto_free char *text = xstrdup(spellings[_i].text);
	struct mask mask = { 0 };

	ck_assert_int_eq(mask_add(&mask, VALUE, SHOWN), 0);
	ck_assert_ptr_nonnull(strstr(text, spellings[_i].gone));
	mask_apply(&mask, text, strlen(text));
	ck_assert_ptr_null(strstr(text, spellings[_i].gone));
	ck_assert_uint_eq(strlen(text), strlen(spellings[_i].text));
	mask_free(&mask);
}

START_TEST(only_a_possible_start_waits)
{
	struct mask_stream stream = { 0 };
	struct mask mask = { 0 };

	ck_assert_int_eq(mask_add(&mask, VALUE, SHOWN), 0);
	ck_assert_uint_eq(mask_stream_feed(&stream, &mask, "data: s3\n\n", 10, false).len, 10);
	ck_assert_uint_eq(mask_stream_feed(&stream, &mask, "a s3/", 5, false).len, 2);
	ck_assert_mem_eq(mask_stream_feed(&stream, &mask, "!", 1, false).data, "s3/!", 4);
	mask_stream_free(&stream);
	mask_free(&mask);
}

static const struct {
	const char *value;
	const char *text;
	size_t given;
} guesses[] = {
	{ "secret-01234567", "a sec", 2 },
	{ "secret-01234567", "a sex", 2 },
	{ "secret-01234567", "{\"a\":1}", 7 },
	{ VALUE, "a\nb s3/", 2 },
	{ VALUE, "a\nb s4/", 2 },
	{ VALUE, "data: s3\n\n", 10 },
	{ "secret-01234567", "a c2VjcmV0\r\n", 2 },
	{ "secret-01234567", "a c2VjcmV1\r\n", 2 },
	{ "secret-01234567", "a c2VjcmV0\n\n", 12 },
	{ "secret-01234567", "Connected\n", 10 },
};

START_TEST(a_discreet_mask_treats_right_and_wrong_starts_alike)
{
	const char *text = guesses[_i].text;
	struct mask mask = { .discreet = true };
	struct mask_stream stream = { 0 };

	ck_assert_int_eq(mask_add(&mask, guesses[_i].value, SHOWN), 0);
	ck_assert_uint_eq(mask_stream_feed(&stream, &mask, text, strlen(text), false).len,
	                  guesses[_i].given);
	mask_stream_free(&stream);
	mask_free(&mask);
}

static void feed_in_pieces(const struct mask *mask, const struct buf *text, struct buf *out)
{
	struct mask_stream stream = { 0 };

	for (size_t at = 0, len; at < text->len; at += len) {
		len = 1 + unit_random((uint32_t)(text->len - at < 9 ? text->len - at : 9));

		struct bytes shown = mask_stream_feed(&stream, mask, text->data + at, len,
		                                      at + len == text->len);

		buf_add(out, shown.data, shown.len);
		if (unit_random(4) == 0)
			mask_stream_trim(&stream);
	}
	mask_stream_free(&stream);
}

/* The secrets overlap themselves and each other. */
START_TEST(pieces_come_out_as_the_whole_would)
{
	static const char *const parts[] = { "abababab", "abababab-c", "ab", "a", "b", "-c", " " };
	struct mask mask = { .discreet = _i };

	ck_assert_int_eq(mask_add(&mask, parts[1], "XXXXXXXXXX"), 0);
	ck_assert_int_eq(mask_add(&mask, parts[0], "XXXXXXXX"), 0);
	for (unsigned round = 0; round < 3000; round++) {
		auto_buf struct buf text = { 0 };
		auto_buf struct buf out = { 0 };

		for (uint32_t left = 1 + unit_random(12); left > 0; left--)
			buf_add_str(&text, parts[unit_random(ARRAY_LEN(parts))]);
		feed_in_pieces(&mask, &text, &out);
		mask_apply(&mask, text.data, text.len);
		ck_assert_str_eq(out.data, text.data);
		ck_assert_ptr_null(strstr(out.data, parts[0]));
	}
	mask_free(&mask);
}

static const char *const wraps[] = { "\n",     "\r\n", "\r\r\n", "\\n",     "\\r\\n", "\\\\n",
	                             "\n    ", "\\\n", "%0D%0A", "\\u000a", "&#13;\n" };

/* Adds the bytes in base64, in lines of that width. Where the digits went is stored in places. */
static void add_wrapped(const struct buf *bytes, size_t width, const char *wrap, struct buf *out,
                        size_t *places)
{
	static const char digits[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

	for (size_t i = 0; i * 6 < bytes->len * 8; i++) {
		const unsigned char *at = (const unsigned char *)bytes->data + i * 6 / 8;

		if (i > 0 && i % width == 0)
			buf_add_str(out, wrap);
		places[i] = out->len;
		buf_add_char(out, digits[(at[0] << 8 | at[1]) >> (10 - i * 6 % 8) & 63]);
	}
}

/* A discreet stream may let the first few digits pass, where they look like a word. */
START_TEST(base64_is_masked_however_it_is_wrapped_and_cut)
{
	for (unsigned round = 0; round < 600; round++) {
		struct mask mask = { .discreet = _i };
		auto_buf struct buf bytes = { 0 };
		auto_buf struct buf text = { 0 };
		auto_buf struct buf out = { 0 };
		char value[109] = "";
		char blank[109] = "";
		size_t places[256] = { 0 };
		size_t before = unit_random(60);

		for (size_t i = 0; i < 108; i++) {
			value[i] = (char)('a' + unit_random(26));
			blank[i] = '\1';
		}
		ck_assert_int_eq(mask_add(&mask, value, blank), 0);
		buf_printf(&bytes, "%*s%s..", (int)before, "", value);
		add_wrapped(&bytes, 1 + unit_random(80), wraps[round % ARRAY_LEN(wraps)], &text,
		            places);
		feed_in_pieces(&mask, &text, &out);
		mask_apply(&mask, text.data, text.len);
		ck_assert_uint_eq(out.len, text.len);
		for (size_t i = (before * 8 + 5) / 6; i < (before + 108) * 8 / 6; i++) {
			ck_assert_int_eq(text.data[places[i]], "AQEB"[i % 4]);
			if (!mask.discreet || i >= before * 8 / 6 + 12)
				ck_assert_int_eq(out.data[places[i]], "AQEB"[i % 4]);
		}
		mask_free(&mask);
	}
}

static const struct {
	const char *value;
	const char *shape;
} shapes[] = {
	{ "sk-ant-api03-Ab1Ab1Ab1Ab1_Ab1Ab1Ab1", "^sk-ant-api03-[A-Za-z0-9]{12}_[A-Za-z0-9]{9}$" },
	{ "ghp_Ab1Ab1Ab1Ab1Ab1", "^ghp_[A-Za-z0-9]{15}$" },
	{ "AKIAXYZ1XYZ1XYZ1XYZ1", "^AKIA[A-Z0-9]{16}$" },
	{ "acme_Ab1Ab1Ab1Ab1Ab1Ab1Ab1Ab1", "^acme_[A-Za-z0-9]{24}$" },
	{ "0123abcd-0123-4567-89ab-0123456789ab", "^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$" },
	{ "p@ss w0rd!\"$", "^[A-Za-z0-9]{12}$" },
	{ "--------", "^[0-9]{8}$" },
};

START_TEST(a_placeholder_has_the_shape_of_its_value)
{
	auto_free char *shown = placeholder_for(shapes[_i].value);
	auto_free char *again = placeholder_for(shapes[_i].value);
	regex_t shape;

	ck_assert_int_eq(regcomp(&shape, shapes[_i].shape, REG_EXTENDED), 0);
	ck_assert_msg(regexec(&shape, shown, 0, NULL, 0) == 0, "%s", shown);
	ck_assert_str_ne(shown, shapes[_i].value);
	ck_assert_str_ne(shown, again);
	regfree(&shape);
}

START_TEST(a_passphrase_keeps_none_of_its_words)
{
	auto_free char *shown = placeholder_for("horse-battery-staple-correct-and-then-some");

	ck_assert_ptr_null(strstr(shown, "horse"));
}

/* One letter in three is one that a wrap can hold. */
static void add_random_letters(struct buf *out, size_t count)
{
	while (count-- > 0)
		buf_add_char(out, (char)(unit_random(3) ? 'A' + (int)unit_random(26)
		                                        : "013adnrtux"[unit_random(10)]));
}

/* Letters among bytes that sampling can pass over. */
static void add_random_text(struct buf *out)
{
	for (unsigned words = unit_random(12); words > 0; words--) {
		add_random_letters(out, unit_random(50));
		buf_add_char(out, ",\"\x01\xff a"[unit_random(6)]);
	}
}

/* Otherwise whoever chooses the text and times the search could read the secret piece by piece. */
START_TEST(sampling_is_the_same_for_all_secrets_of_one_length_and_kind)
{
	struct sampling first = { 0 }, second = { 0 };

	sampling_add(&first, "sk-0123456789abcdefgh", 21);
	sampling_add(&second, "ZYXWVUTSRQ_PONMLKJIHG", 21);
	ck_assert_mem_eq(&first, &second, sizeof(first));
}

START_TEST(sampling_passes_over_no_secret)
{
	static const char *const more[] = { " ",       "\t",     "\\t",        "\\u000A",
		                            "\\u000d", "%0D%0a", "&#13;&#10;", "&#Xd;&#xA;" };
	auto_buf struct buf value = { 0 };
	struct mask mask = { 0 };

	add_random_letters(&value, 16 + 9 * (size_t)_i);
	for (size_t at = 0; _i % 2 && at < value.len; at += 5)
		value.data[at] = _i % 4 == 1 ? '\xe9' : ',';

	auto_free char *shown = memset(xstrdup(value.data), '*', value.len);

	ck_assert_int_eq(mask_add(&mask, value.data, shown), 0);

	struct mask unsampled = mask;

	unsampled.sampling.shortest = 0;
	for (unsigned round = 0; round < 300; round++) {
		auto_buf struct buf text = { 0 }, pieces = { 0 };
		unsigned odds = 1 + unit_random(40);

		add_random_text(&text);
		for (size_t i = 0; i < value.len; i++) {
			buf_add_char(&text, value.data[i]);
			if (unit_random(odds) == 0)
				buf_add_str(&text, round % 2 ? wraps[unit_random(ARRAY_LEN(wraps))]
				                             : more[unit_random(ARRAY_LEN(more))]);
		}
		add_random_text(&text);

		auto_free char *expected = xstrdup(text.data);

		mask_apply(&unsampled, expected, text.len);
		feed_in_pieces(&mask, &text, &pieces);
		mask_apply(&mask, text.data, text.len);
		ck_assert_str_eq(text.data, expected);
		ck_assert_str_eq(pieces.data, expected);
	}
	mask_free(&mask);
}

START_TEST(a_child_finds_locked_memory_empty)
{
	char *secret = locked_copy(VALUE, strlen(VALUE));
	int status = -1;

	ck_assert_str_eq(secret, VALUE);

	pid_t child = fork();

	if (child == 0)
		_exit(secret[0]);
	ck_assert_int_eq(waitpid(child, &status, 0), child);
	ck_assert_int_eq(status, 0);
	locked_free(secret);
}

void unit_add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, each_spelling_is_masked_and_keeps_its_length, 0,
	                    ARRAY_LEN(spellings));
	tcase_add_test(tests, only_a_possible_start_waits);
	tcase_add_loop_test(tests, a_discreet_mask_treats_right_and_wrong_starts_alike, 0,
	                    ARRAY_LEN(guesses));
	tcase_add_loop_test(tests, pieces_come_out_as_the_whole_would, 0, 2);
	tcase_add_loop_test(tests, a_placeholder_has_the_shape_of_its_value, 0, ARRAY_LEN(shapes));
	tcase_add_loop_test(tests, base64_is_masked_however_it_is_wrapped_and_cut, 0, 2);
	tcase_add_test(tests, a_passphrase_keeps_none_of_its_words);
	tcase_add_test(tests, sampling_is_the_same_for_all_secrets_of_one_length_and_kind);
	tcase_add_loop_test(tests, sampling_passes_over_no_secret, 0, 8);
	tcase_add_test(tests, a_child_finds_locked_memory_empty);
}
