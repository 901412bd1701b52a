#include <sys/param.h>

#include "audit/record.h"
#include "audit/record_mask.h"
#include "audit/token_mask.h"
#include "base/text.h"
#include "unit.h"

#define DIGITS "0123456789"
#define CAPITALS "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define ALPHANUMERIC CAPITALS "abcdefghijklmnopqrstuvwxyz" DIGITS
#define BEGIN "-----BEGIN RSA PRIVATE KEY-----"
#define END "-----END RSA PRIVATE KEY-----"

/* <N> stands for N random bytes that are to be masked, [N] for N capitals, {N} for base64. */
static const char *const examples[] = {
	"gh auth ghp_<36>;rm x",
	"echo github_pat_<82>|sh",
	"KEY=sk-ant-<95> run",
	"a\\nsk-<48>\\n",
	"\033[31msk-<48>\033[0m",
	"glpat-<20> xoxb-<40> npm_<36> hf_<34> AIza<35> ya29.<700> sk_live_<24>",
	"id AKIA[16],",
	"Cookie: s=eyJ<17>\1<60>\1<43>; Path=/",
	"{\"access_token\": \"<8>\", \"token_type\": \"bearer\", \"refreshToken\":\"<40>\"}",
	"{\\\"access_token\\\":\\\"<12>\\\"}",
	"<SecretAccessKey><40></SecretAccessKey><SessionToken><800></SessionToken>",
	"{\"auths\": {\"ghcr.io\": {\"auth\": \"<24>\"}}}",
	"/cb?access_token=<10>&state=1",
	"aws_secret_access_key = <40>\nregion = eu-west-1",
	"//registry/:_authToken=<36>\n",
	"curl -H 'Authorization: Basic <12>' -H 'X-Api-Key: <32>' url",
	"postgres://app:<7>@db:5432/app https://<40>@example.com",
	BEGIN "\n{64}\n{64}\n{12}\n" END "\nREADME\n",
	BEGIN "\r\nProc-Type: 4,ENCRYPTED\r\n\r\n{64}\r\n{2}==\r\n" END,
	"\"private_key\": \"-----BEGIN PRIVATE KEY-----\\n{64}\\n{64}\\n{8}\\n-----END PRIVATE "
	"KEY-----\\n\"",
	"-----BEGIN OPENSSH PRIVATE KEY----- {70} {70} {6} -----END OPENSSH PRIVATE KEY-----",
	"a.pem:" BEGIN "\na.pem:{64}\na.pem:{7}=\na.pem:" END,
	"     1\t" BEGIN "\n     2\t{64}\n     3\t{8}\n     4\t" END,
	BEGIN "\n{1600}\n",
	/* No command hides between markers, or behind a name. */
	": " BEGIN "\nreboot\n/home/someone/Projects/MyApplication/scripts/deploy\n: " END,
	": " BEGIN "\n{64}\n/usr/bin/id\nrm -rf Documents\nhalt\n{64}; cat Secrets\n: " END,
	": " BEGIN "\n//////////////////////////////////////////////////usr/bin/X\n",
	"access_token= shutdown; sudo -p access_token: shutdown; env 'auth_token=' /sbin/reboot",
	"cat <access_token>Report2024January1; token = base64_bytes.decode(text)",
	"echo Bearer /usr/bin/python311; access_token=/usr/bin/python3",
	/* Nor is other text taken for a token. */
	"-----BEGIN "
	"CERTIFICATE-----\nMIIDdzCCAl+gAwIBAgIEAgAAuTANBgkqhkiG9w0BAQUFADBaMQswCQYDVQQG\n",
	BEGIN "\n" END "\nMIIDdzCCAl+gAwIBAgIEAgAAuTANBgkqhkiG9w0BAQUFADBaMQswCQYDVQQG\n",
	"disk-usage-report-for-2024-and-2025 sk-learn-is-a-library-for-python ghp_short",
	"access_token = response.access_token; token: string; max_tokens=1234567890123456a",
	"f(access_token=access_token, client_secret=self.app.secret)\nauth_token=os.environ[k]",
	"const clientSecret = process.env.MCP_CLIENT_SECRET; {token: onLastEventIdUpdate, a}",
	"Bearer https://tools.ietf.org/html/rfc6750",
	"f(access_token=<20>, client_secret='<8>')",
	"ssh://git@example.com:22/a http://localhost:8080/@scope/a é "
	"eyJhIjoxLCJiIjoyLCJjIjozLCJkIjo0fQ",
};

/* Its first byte is a capital and its second a digit, so that even a short one looks random. */
static void add_random(struct buf *text, size_t len, const char *alphabet)
{
	for (size_t i = 0; i < len; i++) {
		const char *from = i % 4 == 0 ? CAPITALS : i == 1 ? DIGITS : alphabet;

		buf_add_char(text, from[unit_random((uint32_t)strlen(from))]);
	}
}

/* \1 is a dot within a token. */
static void expand(const char *example, struct buf *text, struct buf *masked)
{
	while (*example) {
		const char *closing = strchr("<>[]{}", *example);
		char *end = NULL;
		size_t len = closing ? strtoul(example + 1, &end, 10) : 0;

		if (len == 0 || *end != closing[1]) {
			buf_add_char(text, (char)(*example == '\1' ? '.' : *example));
			buf_add_char(masked, (char)(*example == '\1' ? '*' : *example));
			example++;
			continue;
		}
		add_random(text, len,
		           *example == '<'   ? ALPHANUMERIC
		           : *example == '[' ? CAPITALS
		                             : ALPHANUMERIC "+/");
		while (masked->len < text->len)
			buf_add_char(masked, '*');
		example = end + 1;
	}
}

static void feed_in_pieces(const struct buf *text, enum text_end end, struct buf *out)
{
	struct token_stream stream = { 0 };
	uint32_t longest = 1 + unit_random(100);

	for (size_t at = 0, len = 1; len > 0; at += len) {
		len = 1 + unit_random(longest);
		len = MIN(len, text->len - at);

		struct bytes shown = token_stream_feed(
			&stream, (struct bytes){ text->data + at, len }, len ? TEXT_GOES_ON : end);

		buf_add(out, shown.data, shown.len);
	}
	token_stream_free(&stream);
}

START_TEST(the_token_alone_is_masked_whole_or_in_pieces)
{
	for (unsigned round = 0; round < 100; round++) {
		auto_buf struct buf text = { 0 };
		auto_buf struct buf masked = { 0 };
		auto_buf struct buf out = { 0 };

		expand(examples[_i], &text, &masked);
		feed_in_pieces(&text, TEXT_ENDS, &out);
		token_mask(text.data, text.len, TEXT_ENDS);
		ck_assert_str_eq(text.data, masked.data);
		ck_assert_str_eq(out.data, masked.data);
	}
}

START_TEST(any_mixture_keeps_its_shell_syntax_and_comes_out_as_the_whole_would)
{
	for (unsigned round = 0; round < 2000; round++) {
		enum text_end end = round % 2 ? TEXT_ENDS : TEXT_IS_CUT;
		auto_buf struct buf text = { 0 };
		auto_buf struct buf out = { 0 };

		for (unsigned left = 1 + unit_random(6); left > 0; left--) {
			auto_buf struct buf part = { 0 };
			auto_buf struct buf unused = { 0 };

			expand(examples[unit_random(ARRAY_LEN(examples))], &part, &unused);
			buf_add(&text, part.data, 1 + unit_random((uint32_t)part.len));
		}
		feed_in_pieces(&text, end, &out);
		ck_assert_uint_eq(out.len, text.len);
		for (size_t i = 0; i < text.len; i++)
			if (out.data[i] != text.data[i])
				ck_assert(out.data[i] == '*' &&
				          !strchr(" \t\n;|&<>()$`'\"#", text.data[i]));
		token_mask(text.data, text.len, end);
		ck_assert_str_eq(out.data, text.data);
	}
}

START_TEST(a_token_that_is_cut_short_is_masked)
{
	char token[] = "a ghp_Ab1Ab1";
	char key[] = BEGIN "\nMIIE";

	token_mask(token, strlen(token), TEXT_IS_CUT);
	token_mask(key, strlen(key), TEXT_IS_CUT);
	ck_assert_str_eq(token, "a ghp_******");
	ck_assert_str_eq(key, BEGIN "\n****");
}

START_TEST(ordinary_text_does_not_wait)
{
	struct token_stream stream = { 0 };

	ck_assert_uint_eq(
		token_stream_feed(&stream, (struct bytes){ "ready, gh", 9 }, TEXT_GOES_ON).len, 9);
	token_stream_free(&stream);
}

START_TEST(fields_are_masked_in_lists_and_in_base64_too)
{
	json_auto_t *record = json_object();
	auto_strv struct strv argv = { 0 };
	auto_buf struct buf line = { 0 };
	static const char *const words[] = {
		"-----BEGIN", "PRIVATE",  "KEY-----", "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSj",
		"",           "Documents"
	};

	for (size_t i = 0; i < ARRAY_LEN(words); i++)
		strv_add(&argv, words[i]);
	record_list(record, "argv", &argv);
	record_text(record, "command", "\xff ://a:bcd@");
	record_mask_tokens(record);
	record_dump(record, &line);
	ck_assert_str_eq(line.data,
	                 "{\"argv\":[\"-----BEGIN\",\"PRIVATE\",\"KEY-----\","
	                 "\"****************************************\",\"\",\"Documents\"],"
	                 "\"command\":\"/yA6Ly9hOioqKkA=\",\"command_encoding\":\"base64\"}");
}

#define LINE "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSj"
#define STARS "****************************************"

static const struct {
	const char *text;
	const char *shown;
} targets[] = {
	{ "rm access_token=x/../pay/2024.csv", "rm access_token=*/../pay/2024.csv" },
	{ "cat token=AB1cd2EF3gh4IJ5kl6/.ssh/id_ed25519",
	  "cat token=******************/.ssh/id_ed25519" },
	{ "https://ya29.AB1cd2EF3gh4IJ5kl6.drop.test/a",
	  "https://ya29.******************.drop.test/a" },
	{ "/repos;token=AB1cd2EF3gh4IJ5kl6/shop/Prod2",
	  "/repos;token=******************/shop/Prod2" },
	{ "cat access_token=x/../.npmrc", "cat access_token=*/../.npmrc" },
	{ "f(access_token=jwtStr, 1)", "f(access_token=jwtStr, 1)" },
	{ "grep -r 'BEGIN PRIVATE KEY' /Users/Ann/Projects/MyApp/Sources/HTTPClient",
	  "grep -r 'BEGIN PRIVATE KEY' /Users/Ann/Projects/MyApp/Sources/**********" },
	{ "ghs_xxxx.drop.example.test", "ghs_****.drop.example.test" },
	{ ": BEGIN PRIVATE KEY; Projects/MyApp/Sources/MainWindow/RunAllTests",
	  ": BEGIN PRIVATE KEY; Projects/MyApp/Sources/MainWindow/RunAllTests" },
	{ ": BEGIN PRIVATE KEY\n" LINE "\nDeploy\n", ": BEGIN PRIVATE KEY\n" STARS "\nDeploy\n" },
	/* A credential's own slashes and dots show nothing. */
	{ "secret_access_key=wJalrXUtnFEMI/K7MDENG3/bPxRfiCYEXAMPLEKE",
	  "secret_access_key=" STARS },
	{ "secret_access_key=wJalrXUtnFEMI/key/K7MDENG3bPxRfiCYEXAM/Q",
	  "secret_access_key=" STARS },
	{ BEGIN "\nCM/M5qSfbBZ1n4RR8Egv+yDVFdqwMxx2bL6YCh/a\nhbfgg+C0oIunAovBblnMnQ==\n" END,
	  BEGIN "\n" STARS "\n**********************==\n" END },
	{ "f(access_token=hbfggCoIunAovBblnMnQ, 1)", "f(access_token=********************, 1)" },
	{ "://me:my.pass@a access_token=my.own.words",
	  "://me:*******@a access_token=************" },
	{ "Authorization: Bearer mysecret", "Authorization: Bearer ********" },
};

START_TEST(no_path_host_or_command_hides_in_a_token)
{
	json_auto_t *record = json_object();
	auto_strv struct strv argv = { 0 };

	strv_add(&argv, targets[_i].text);
	record_list(record, "argv", &argv);
	record_text(record, "command", targets[_i].text);
	record_mask_tokens(record);
	ck_assert_str_eq(json_string_value(json_object_get(record, "command")), targets[_i].shown);
	ck_assert_str_eq(json_string_value(json_array_get(json_object_get(record, "argv"), 0)),
	                 targets[_i].shown);
}

static void add_base64(struct buf *text, size_t len)
{
	while (len-- > 0)
		buf_add_char(text, (ALPHANUMERIC "+/")[unit_random(64)]);
}

START_TEST(no_piece_of_a_random_key_passes_for_a_name)
{
	for (unsigned round = 0; round < 2000; round++) {
		json_auto_t *record = json_object();
		auto_buf struct buf text = { 0 };

		buf_add_str(&text, BEGIN "\n");
		add_base64(&text, 64);
		buf_add_str(&text, round % 2 ? "\n" : "\\n");
		add_base64(&text, 26);
		buf_add_str(&text, "==\n" END "\nsecret_access_key=K");
		add_base64(&text, 39);
		record_text(record, "command", text.data);
		record_mask_tokens(record);
		token_mask(text.data, text.len, TEXT_ENDS);
		ck_assert_str_eq(json_string_value(json_object_get(record, "command")), text.data);
	}
}

void unit_add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, the_token_alone_is_masked_whole_or_in_pieces, 0,
	                    ARRAY_LEN(examples));
	tcase_add_test(tests, any_mixture_keeps_its_shell_syntax_and_comes_out_as_the_whole_would);
	tcase_add_test(tests, a_token_that_is_cut_short_is_masked);
	tcase_add_test(tests, ordinary_text_does_not_wait);
	tcase_add_test(tests, fields_are_masked_in_lists_and_in_base64_too);
	tcase_add_loop_test(tests, no_path_host_or_command_hides_in_a_token, 0, ARRAY_LEN(targets));
	tcase_add_test(tests, no_piece_of_a_random_key_passes_for_a_name);
}
