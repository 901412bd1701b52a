#include "syntax/pattern.h"

#include "syntax/parser.h"

static void mark(struct pattern *pattern, const char *kind, size_t offset)
{
	if (pattern->kind && pattern->starts_at <= offset)
		return;
	pattern->kind = kind;
	pattern->starts_at = offset;
}

void pattern_mark_glob(struct pattern *pattern, size_t offset)
{
	mark(pattern, "a glob", offset);
}

/* These two return what follows their match, and NULL for no match or for NULL. */
static const char *after_number(const char *text)
{
	if (!text)
		return NULL;
	text += *text == '-' || *text == '+';
	if (!is_digit(*text))
		return NULL;
	while (is_digit(*text))
		text++;
	return text;
}

static const char *after_dots(const char *text)
{
	return text && text[0] == '.' && text[1] == '.' ? text + 2 : NULL;
}

/* Whether text, which holds a closing brace, goes on as in {1..9}, {a..z} or {1..9..2}. */
static bool is_sequence(const char *text)
{
	const char *rest;

	if (is_letter(*text)) {
		rest = after_dots(text + 1);
		rest = rest && is_letter(*rest) ? rest + 1 : NULL;
	} else {
		rest = after_number(after_dots(after_number(text)));
	}
	if (after_dots(rest))
		rest = after_number(after_dots(rest));
	return rest && *rest == '}';
}

static void close_brace(struct pattern *pattern, const char *text)
{
	if (pattern->brace_level == 0)
		return;
	if (pattern->comma_level == pattern->brace_level ||
	    (pattern->last_brace && is_sequence(text + pattern->last_brace)))
		mark(pattern, "a brace expansion", pattern->first_brace - 1);
	/* The outermost brace waits for a comma: bash expands {a}b,c} to a}b and c. */
	if (pattern->brace_level > 1)
		pattern->brace_level--;
	pattern->last_brace = 0;
}

void pattern_add(struct pattern *pattern, const char *text, size_t len)
{
	switch (text[len - 1]) {
	case '*':
	case '?':
		pattern_mark_glob(pattern, len - 1);
		break;
	case '[':
		if (!pattern->bracket)
			pattern->bracket = len;
		break;
	case ']':
		if (pattern->bracket)
			pattern_mark_glob(pattern, pattern->bracket - 1);
		break;
	case '{':
		if (pattern->brace_level++ == 0)
			pattern->first_brace = len;
		pattern->last_brace = len;
		break;
	case ',':
		pattern->comma_level = pattern->brace_level;
		break;
	case '}':
		close_brace(pattern, text);
		break;
	}
}

void pattern_interrupt(struct pattern *pattern, bool may_close)
{
	pattern->last_brace = 0;
	if (may_close && pattern->bracket)
		pattern_mark_glob(pattern, pattern->bracket - 1);
}
