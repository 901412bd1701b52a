#include "policy/file/fault.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>
#include <sys/param.h>

#define GUESS_BYTES_MAX 32

void password_hide(struct buf *out, const char *url, size_t len)
{
	const char *end = url + len;
	const char *scheme = memmem(url, len, "://", 3);
	const char *user = scheme ? scheme + 3 : url;
	const char *colon = memchr(user, ':', (size_t)(end - user));
	const char *host = colon ? memrchr(colon, '@', (size_t)(end - colon)) : NULL;

	/* A message quotes only the start of a long line. */
	if (!host && scheme && colon && *user != '[' && !isdigit((unsigned char)colon[1]) &&
	    !memchr(user, '/', (size_t)(colon - user)))
		host = end;
	if (host)
		buf_printf(out, "%.*s:***%.*s", (int)(colon - url), url, (int)(end - host), host);
	else
		buf_add(out, url, len);
}

char *position_printf(struct position position, const char *format, ...)
{
	struct buf out = { 0 };
	va_list args;

	buf_add_str(&out, position.file);
	if (position.line)
		buf_printf(&out, ":%u", position.line);
	buf_add_str(&out, ": ");
	va_start(args, format);
	buf_vprintf(&out, format, args);
	va_end(args);
	return buf_take(&out);
}

void fault_locate(struct error *err, struct position position)
{
	auto_buf struct buf shown = { 0 };

	for (const char *word = err->text; *word;) {
		size_t len = strcspn(word, " ") ?: 1;

		password_hide(&shown, word, len);
		word += len;
	}

	auto_free char *text = position_printf(position, "%s", buf_str(&shown));

	error_format(err, 0, "%s", text);
}

static bool same_letter(char a, char b)
{
	return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* How many letters must be added, dropped, changed or swapped with a neighbour. */
static size_t distance(const char *a, size_t a_len, const char *b, size_t b_len)
{
	size_t cost[GUESS_BYTES_MAX + 1][GUESS_BYTES_MAX + 1];

	for (size_t i = 0; i <= GUESS_BYTES_MAX; i++)
		cost[i][0] = cost[0][i] = i;
	for (size_t i = 1; i <= a_len; i++) {
		for (size_t j = 1; j <= b_len; j++) {
			size_t change = cost[i - 1][j - 1] + !same_letter(a[i - 1], b[j - 1]);

			cost[i][j] = MIN(change, MIN(cost[i - 1][j], cost[i][j - 1]) + 1);
			if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) &&
			    same_letter(a[i - 2], b[j - 1]))
				cost[i][j] = MIN(cost[i][j], cost[i - 2][j - 2] + 1);
		}
	}
	return cost[a_len][b_len];
}

void guess_offer(struct guess *guess, const char *name)
{
	size_t word_len = strlen(guess->word);
	size_t name_len = strlen(name);
	size_t shorter = MIN(word_len, name_len);

	if (MAX(word_len, name_len) > GUESS_BYTES_MAX)
		return;

	size_t found = distance(guess->word, word_len, name, name_len);
	bool close = found <= (MAX(word_len, name_len) > 4 ? 2 : 1) ||
	             (shorter >= 3 && strncasecmp(guess->word, name, found > 3 ? shorter : 3) == 0);

	if (close && (!guess->best || found < guess->distance)) {
		guess->best = name;
		guess->distance = found;
	}
}

int guess_advise(const struct guess *guess, const char *fallback, struct error *err)
{
	if (guess->best)
		error_advise(err, "did you mean '%s'?", guess->best);
	else
		error_advise(err, "%s", fallback);
	return -EINVAL;
}
