#include "audit/token_text.h"

#include <ctype.h>
#include <string.h>

#define WORD_BYTES_MAX 15
/*
 * A break is a capital within a word, a number, a plus, or a consonant past a few in a row. Names
 * have few, and of random runs of 20 bytes about one in 2,500 has as few.
 */
#define BYTES_PER_BREAK 5
#define CONSONANTS_MAX 2
#define SHORT_NAME_BYTES 11 /* As in .npmrc, these may have any number. */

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

/* As in file, README, MainWindow or ed25519. */
static bool is_word(const char *data, size_t len, size_t *breaks)
{
	size_t numbers = 0;
	size_t since_capital = 0;
	size_t consonants = 0;
	bool has_small = false;
	bool has_capital_pair = false;

	for (size_t i = 0; i < len; i++) {
		unsigned char byte = (unsigned char)data[i];
		unsigned char last = i > 0 ? (unsigned char)data[i - 1] : 0;

		numbers += isdigit(byte) && !isdigit(last);
		has_small |= islower(byte) != 0;
		has_capital_pair |= isupper(byte) && isupper(last);
		if (isupper(byte) && last && !isupper(last)) {
			++*breaks;
			consonants = 0;
		}
		consonants = isalpha(byte) && !strchr("aeiouy", tolower(byte)) ? consonants + 1 : 0;
		*breaks += consonants > CONSONANTS_MAX;
		since_capital = isupper(byte) && islower(last) ? 1 : since_capital + 1;
		if (since_capital > WORD_BYTES_MAX)
			return false;
	}
	*breaks += numbers;
	return numbers <= 1 && !(has_small && has_capital_pair);
}

bool token_text_is_words(const char *data, size_t len)
{
	size_t breaks = 0;

	for (size_t start = 0, end = 0; start < len; start = ++end) {
		while (end < len && isalnum((unsigned char)data[end]))
			end++;
		if (!is_word(data + start, end - start, &breaks))
			return false;
		breaks += end < len && data[end] == '+';
	}
	return len > 0 && (len <= SHORT_NAME_BYTES || breaks <= 1 + len / BYTES_PER_BREAK);
}
