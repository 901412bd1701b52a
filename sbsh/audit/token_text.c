#include "audit/token_text.h"

#include <string.h>

/* What each has besides letters and digits. */
static const char *const punctuation[] = {
	[ALPHABET_ALPHANUMERIC] = "",   [ALPHABET_CAPITALS] = "", [ALPHABET_URL_SAFE] = "-_",
	[ALPHABET_DOTTED] = "-_.",      [ALPHABET_BASE64] = "+/", [ALPHABET_VALUE] = "-_.~+/=%!:",
	[ALPHABET_LOGIN] = "-_.~+=%!,",
};

int token_text_peek(struct token_text *text)
{
	if (text->at < text->len)
		return (unsigned char)text->data[text->at];
	text->ran_out = true;
	return -1;
}

bool token_text_skip_one_of(struct token_text *text, const char *bytes)
{
	int byte = token_text_peek(text);
	bool found = byte > 0 && strchr(bytes, byte);

	text->at += found;
	return found;
}

bool token_text_skip(struct token_text *text, const char *literal)
{
	size_t start = text->at;

	for (; *literal && token_text_peek(text) == *literal; literal++)
		text->at++;
	if (*literal)
		text->at = start;
	return !*literal;
}

struct token_run token_text_skip_run(struct token_text *text, enum token_alphabet alphabet,
                                     size_t max)
{
	const char *others = punctuation[alphabet];
	bool has_slash = strchr(others, '/');
	struct token_run run = { 0 };

	for (; run.len < max; run.len++, text->at++) {
		int byte = token_text_peek(text);

		if (byte >= 'A' && byte <= 'Z') {
			run.capitals++;
		} else if (byte >= 'a' && byte <= 'z' && alphabet != ALPHABET_CAPITALS) {
			run.small_letters++;
		} else if (byte >= '0' && byte <= '9') {
			run.digits++;
		} else if (has_slash &&
		           (token_text_skip(text, "/") || token_text_skip(text, "\\/"))) {
			text->at--;
			run.slashes++;
		} else if (byte <= 0 || !strchr(others, byte)) {
			break;
		}
	}
	return run;
}
