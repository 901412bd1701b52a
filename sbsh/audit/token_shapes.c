#include "audit/token_shapes.h"

#include <ctype.h>
#include <stdint.h>
#include <string.h>

#include "base/alloc.h"

#define HASH_BITS 13
#define RANDOM_BYTES_MIN 16
/* A value is judged by its start, or a repeated prefix would have each byte read many times. */
#define VALUE_JUDGED_BYTES 64
#define JWT_HEADER_DASHES_MAX 4
#define BLANKS_MAX 16
#define KEY_LABEL_MAX 32

struct candidate {
	const struct shape *shape;
	struct token_text *text; /* Past the shape's start. A match leaves it at the secret part. */
	bool is_cut;
};

struct shape {
	const char *start;
	bool (*matches)(const struct candidate *candidate);
	enum token_alphabet alphabet;
	uint8_t min_len;
	/* For a start that other text has too: it has to begin a word, or the rest to look random.
	 */
	bool needs_boundary;
	bool needs_random;
	bool is_name; /* In either case, and with `-`, `_` or nothing between its words. */
};

static bool looks_random(struct token_run run)
{
	return run.len >= RANDOM_BYTES_MIN &&
	       ((run.digits > 0 && run.capitals + run.small_letters > 0) ||
	        (run.capitals >= run.len / 4 && run.small_letters >= run.len / 4));
}

/* A path or a URL is never taken for a token. Nor is the name of a function. */
static bool has_value(const struct candidate *candidate, bool needs_random)
{
	struct token_text *text = candidate->text;
	size_t start = text->at;
	int first = token_text_peek(text);
	struct token_run run =
		token_text_skip_run(text, candidate->shape->alphabet, VALUE_JUDGED_BYTES);
	bool is_cut = candidate->is_cut && text->at == text->len && run.len > 0;
	bool is_path = run.slashes > 0 && strchr("/.~", first) && run.capitals < run.len / 8 + 1;
	bool is_url = run.slashes > 1 && memmem(text->data + start, text->at - start, "://", 3);
	bool is_call = needs_random && token_text_skip(text, "(");

	text->at = start;
	return !is_path && !is_url && !is_call &&
	       (is_cut ||
	        (run.len >= candidate->shape->min_len && (!needs_random || looks_random(run))));
}

static bool matches_prefix(const struct candidate *candidate)
{
	return has_value(candidate, candidate->shape->needs_random);
}

/* Other JSON in base64 has the same start, but no dot. */
static bool matches_jwt(const struct candidate *candidate)
{
	struct token_text *text = candidate->text;
	size_t start = text->at;

	/* Of ASCII, only `>`, `?` and `~` can give a `-` or an `_` in base64. */
	for (size_t dashes = 0; dashes <= JWT_HEADER_DASHES_MAX; dashes++) {
		token_text_skip_run(text, ALPHABET_ALPHANUMERIC, TOKEN_RUN_MAX);
		if (!token_text_skip_one_of(text, "-_"))
			break;
	}

	bool found = token_text_skip(text, ".") && has_value(candidate, false);

	text->at = start;
	return found;
}

/* It may be escaped, within a string of JSON or of the shell. */
static bool skip_quote(struct token_text *text)
{
	return token_text_skip(text, "\\\\\\\"") || token_text_skip(text, "\\\"") ||
	       token_text_skip_one_of(text, "\"'");
}

static bool skip_blanks(struct token_text *text)
{
	size_t count = 0;

	while (count < BLANKS_MAX && token_text_skip_one_of(text, " \t"))
		count++;
	return count > 0;
}

/* <NAME>VALUE</NAME>. Without the closing tag, it would be a redirection. */
static bool matches_element(const struct candidate *candidate)
{
	struct token_text *text = candidate->text;
	size_t start = text->at;
	struct token_run run = token_text_skip_run(text, ALPHABET_VALUE, TOKEN_RUN_MAX);
	bool found = looks_random(run) && (run.len == TOKEN_RUN_MAX || token_text_skip(text, "</"));

	text->at = start;
	return found;
}

/* Source code, as in `f(access_token=token)` and `secret = process.env.SECRET`. */
static bool is_variable(struct token_text *text, bool is_spaced)
{
	size_t start = text->at;
	int first = token_text_peek(text);
	size_t len = token_text_skip_run(text, ALPHABET_DOTTED, VALUE_JUDGED_BYTES).len;
	const char *name = text->data + start;
	bool found =
		(isalpha(first) || first == '_') && !memchr(name, '-', len) &&
		token_text_is_words(name, len) &&
		(token_text_skip_one_of(text, ",()[") || (is_spaced && memchr(name, '.', len)));

	text->at = start;
	return found;
}

/* NAME=VALUE, NAME = VALUE, NAME: VALUE and "NAME": "VALUE". In `NAME= WORD`, WORD is a command. */
static bool matches_field(const struct candidate *candidate)
{
	struct token_text *text = candidate->text;

	if (token_text_skip(text, ">"))
		return matches_element(candidate);

	bool is_quoted = skip_quote(text);
	bool is_spaced = skip_blanks(text);
	bool is_assigned = token_text_skip(text, "=");

	if (!is_assigned && !token_text_skip(text, ":"))
		return false;
	if (is_spaced || !is_assigned)
		skip_blanks(text);
	if (is_variable(text, is_spaced))
		return false;
	is_quoted = skip_quote(text) && is_quoted;
	return has_value(candidate, candidate->shape->needs_random ||
	                                    !(is_quoted || (is_assigned && !is_spaced)));
}

static bool skip_name(struct token_text *text, const char *name)
{
	size_t start = text->at;

	for (; *name; name++) {
		if (*name == '_')
			token_text_skip_one_of(text, "-_");
		else if (tolower(token_text_peek(text)) == *name)
			text->at++;
		else
			break;
	}
	if (*name)
		text->at = start;
	return !*name;
}

static bool matches_header(const struct candidate *candidate)
{
	struct token_text *text = candidate->text;

	skip_quote(text);
	if (!token_text_skip(text, ":"))
		return false;
	skip_blanks(text);
	skip_quote(text);
	return (skip_name(text, "bearer ") || skip_name(text, "basic ") ||
	        skip_name(text, "token ")) &&
	       has_value(candidate, false);
}

/* A URL's password, or a token that stands in the place of its user. */
static bool matches_login(const struct candidate *candidate)
{
	struct token_text *text = candidate->text;
	size_t start = text->at;
	struct token_run run = token_text_skip_run(text, ALPHABET_LOGIN, TOKEN_RUN_MAX);
	bool found = looks_random(run);

	if (token_text_skip(text, ":")) {
		start = text->at;
		found = token_text_skip_run(text, ALPHABET_LOGIN, TOKEN_RUN_MAX).len > 0;
	}
	found = found &&
	        (token_text_skip(text, "@") || (candidate->is_cut && text->at == text->len));
	text->at = start;
	return found;
}

/* A NUL stands between the items of a list. */
static bool skip_space(struct token_text *text)
{
	int byte = token_text_peek(text);

	text->at += byte == ' ' || byte == '\0';
	return byte == ' ' || byte == '\0';
}

/* As in BEGIN OPENSSH PRIVATE KEY. */
static bool matches_key_label(const struct candidate *candidate)
{
	struct token_text *text = candidate->text;

	for (size_t end = text->at + KEY_LABEL_MAX; text->at < end && skip_space(text);) {
		if (token_text_skip(text, "PRIVATE"))
			return skip_space(text) && token_text_skip(text, "KEY");
		token_text_skip_run(text, ALPHABET_CAPITALS, KEY_LABEL_MAX);
	}
	return false;
}

static bool matches_always(const struct candidate *candidate)
{
	(void)candidate;
	return true;
}

#define PREFIX(text, kind, len) \
	.start = (text), .matches = matches_prefix, .alphabet = ALPHABET_##kind, .min_len = (len)
#define NAME(text, function, len) \
	.start = (text), .matches = (function), .alphabet = ALPHABET_VALUE, .min_len = (len), \
	.is_name = true
#define KEY(text, function) .start = (text), .matches = (function), .alphabet = ALPHABET_BASE64

/* The first that matches counts. */
static const struct shape shapes[] = {
	{ PREFIX("ghp_", ALPHANUMERIC, 20) },
	{ PREFIX("gho_", ALPHANUMERIC, 20) },
	{ PREFIX("ghu_", ALPHANUMERIC, 20) },
	{ PREFIX("ghr_", ALPHANUMERIC, 20) },
	{ PREFIX("ghs_", DOTTED, 20) },
	{ PREFIX("github_pat_", URL_SAFE, 20) },
	{ PREFIX("glpat-", DOTTED, 20) },
	{ PREFIX("gldt-", DOTTED, 20) },
	{ PREFIX("glrt-", DOTTED, 20) },
	{ PREFIX("sk-ant-", URL_SAFE, 20) },
	{ PREFIX("sk-proj-", URL_SAFE, 20) },
	{ PREFIX("sk-", URL_SAFE, 20), .needs_boundary = true, .needs_random = true },
	{ PREFIX("sk_live_", ALPHANUMERIC, 16) },
	{ PREFIX("sk_test_", ALPHANUMERIC, 16) },
	{ PREFIX("rk_live_", ALPHANUMERIC, 16) },
	{ PREFIX("whsec_", ALPHANUMERIC, 24) },
	{ PREFIX("xoxa-", URL_SAFE, 16) },
	{ PREFIX("xoxb-", URL_SAFE, 16) },
	{ PREFIX("xoxe-", URL_SAFE, 16) },
	{ PREFIX("xoxp-", URL_SAFE, 16) },
	{ PREFIX("xoxr-", URL_SAFE, 16) },
	{ PREFIX("xoxs-", URL_SAFE, 16) },
	{ PREFIX("xapp-", URL_SAFE, 24), .needs_random = true },
	{ PREFIX("hooks.slack.com/services/", VALUE, 24) },
	{ PREFIX("npm_", ALPHANUMERIC, 30) },
	{ PREFIX("pypi-Ag", URL_SAFE, 30) },
	{ PREFIX("rubygems_", ALPHANUMERIC, 40) },
	{ PREFIX("dckr_pat_", URL_SAFE, 20) },
	{ PREFIX("hf_", ALPHANUMERIC, 30), .needs_boundary = true },
	{ PREFIX("gsk_", ALPHANUMERIC, 40) },
	{ PREFIX("xai-", ALPHANUMERIC, 40) },
	{ PREFIX("AKIA", CAPITALS, 16), .needs_boundary = true },
	{ PREFIX("ASIA", CAPITALS, 16), .needs_boundary = true },
	{ PREFIX("AIza", URL_SAFE, 30), .needs_boundary = true },
	{ PREFIX("ya29.", DOTTED, 20) },
	{ PREFIX("GOCSPX-", URL_SAFE, 20) },
	{ PREFIX("SG.", DOTTED, 60), .needs_boundary = true, .needs_random = true },
	{ PREFIX("dop_v1_", ALPHANUMERIC, 40) },
	{ PREFIX("hvs.", URL_SAFE, 24), .needs_boundary = true, .needs_random = true },
	{ PREFIX("shpat_", ALPHANUMERIC, 32) },
	{ PREFIX("tskey-", URL_SAFE, 24) },
	{ PREFIX("AGE-SECRET-KEY-", CAPITALS, 40) },
	/* A whole private key in base64, as in a kubeconfig: plain, RSA, EC and OpenSSH. */
	{ PREFIX("LS0tLS1CRUdJTiBQUklWQVRF", VALUE, 40) },
	{ PREFIX("LS0tLS1CRUdJTiBSU0EgUFJJ", VALUE, 40) },
	{ PREFIX("LS0tLS1CRUdJTiBFQyBQUklW", VALUE, 40) },
	{ PREFIX("LS0tLS1CRUdJTiBPUEVOU1NI", VALUE, 40) },
	{ "eyJ", matches_jwt, ALPHABET_DOTTED, 16, .needs_boundary = true },
	{ "://", matches_login, .alphabet = ALPHABET_LOGIN },
	{ NAME("access_token", matches_field, 6) },
	{ NAME("refresh_token", matches_field, 6) },
	{ NAME("session_token", matches_field, 6) },
	{ NAME("auth_token", matches_field, 6) },
	{ NAME("client_secret", matches_field, 6) },
	{ NAME("secret_access_key", matches_field, 6) },
	{ NAME("authorization", matches_header, 8) },
	{ NAME("bearer ", matches_prefix, 16), .needs_random = true },
	{ NAME("token", matches_field, 16), .needs_random = true },
	{ NAME("secret", matches_field, 16), .needs_random = true },
	{ NAME("secret_key", matches_field, 16), .needs_random = true },
	{ NAME("account_key", matches_field, 16), .needs_random = true },
	{ NAME("api_key", matches_field, 16), .needs_random = true },
	{ NAME("\"auth", matches_field, 16), .needs_random = true },
	{ NAME("password", matches_field, 16), .needs_random = true },
	{ KEY("BEGIN", matches_key_label) },
	{ KEY("Private-Lines:", matches_always) },
};

/* The first bytes, with letters in one case. */
static uint32_t head_of(const char *text)
{
	const unsigned char *bytes = (const unsigned char *)text;

	return (bytes[0] | (uint32_t)bytes[1] << 8 | (uint32_t)bytes[2] << 16) | 0x202020;
}

static uint32_t hash_of(uint32_t head)
{
	return head * 0x9e3779b1 >> (32 - HASH_BITS);
}

/* Each shape's number, from 1, by the hash of its head; and that of the next with the same hash. */
static uint8_t first_shape[1 << HASH_BITS];
static uint8_t next_shape[ARRAY_LEN(shapes) + 1];

static void index_shapes(void)
{
	static bool is_done;

	for (size_t number = ARRAY_LEN(shapes); !is_done && number > 0; number--) {
		uint8_t *first = &first_shape[hash_of(head_of(shapes[number - 1].start))];

		next_shape[number] = *first;
		*first = (uint8_t)number;
	}
	is_done = true;
}

size_t token_shape_next(const char *data, size_t len, size_t at)
{
	index_shapes();
	while (at + SHAPE_HEAD_BYTES <= len && !first_shape[hash_of(head_of(data + at))])
		at++;
	return at;
}

/* An escape, as in \n, %20 or a terminal's ESC [ 3 1 m, ends with a letter but is no word. */
static bool begins_word(const char *data, size_t at)
{
	if (at == 0 || !isalnum((unsigned char)data[at - 1]))
		return true;
	for (size_t back = 2; back <= at && back <= SHAPE_CONTEXT_BYTES; back++) {
		char byte = data[at - back];

		if (byte == '\033' || (byte == '\\' && back == 2) || (byte == '%' && back == 3))
			return true;
	}
	return false;
}

enum token_alphabet token_shape_match(struct token_text *text, bool is_cut)
{
	size_t start = text->at;

	if (start + SHAPE_HEAD_BYTES > text->len) {
		text->ran_out = true;
		return ALPHABET_NONE;
	}
	index_shapes();
	for (size_t number = first_shape[hash_of(head_of(text->data + start))]; number > 0;
	     number = next_shape[number]) {
		const struct shape *shape = &shapes[number - 1];

		if ((shape->is_name ? skip_name : token_text_skip)(text, shape->start) &&
		    (!shape->needs_boundary || begins_word(text->data, start)) &&
		    shape->matches(&(struct candidate){ shape, text, is_cut }))
			return shape->alphabet;
		text->at = start;
	}
	return ALPHABET_NONE;
}
