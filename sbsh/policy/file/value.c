#include "policy/file/value.h"

#include <ctype.h>

#include "base/text.h"

#define HOW_TO_SAY "put a space on each side to start a comment, or quotes around it to keep it"

static bool is_one_of(char byte, const char *set)
{
	return byte && strchr(set, byte);
}

static bool is_marker(char byte)
{
	return byte == '#' || byte == ';';
}

static bool is_quote(char byte)
{
	return byte == '"' || byte == '\'';
}

static const char *skip_blanks(const char *text)
{
	return text + strspn(text, BLANKS);
}

static struct bytes trimmed(const char *start, const char *end)
{
	while (end > start && is_one_of(end[-1], BLANKS))
		end--;
	return (struct bytes){ start, (size_t)(end - start) };
}

/* The quote that closes the one at open, as bash would find it, or NULL. */
static const char *closing_quote(const char *open)
{
	for (const char *at = open + 1; *at; at++) {
		if (*at == *open)
			return at;
		if (*at == '\\' && *open == '"' && at[1])
			at++;
	}
	return NULL;
}

bool value_is_quoted(struct bytes text)
{
	return text.len >= 2 && is_quote(*text.data) &&
	       closing_quote(text.data) == text.data + text.len - 1;
}

char *value_copy(struct arena *arena, struct bytes text)
{
	char *copy = arena_alloc(arena, text.len + 1);
	size_t edge = value_is_quoted(text);
	bool has_escapes = edge && *text.data == '"';

	for (size_t from = edge, to = 0; from < text.len - edge; from++) {
		if (has_escapes && text.data[from] == '\\' &&
		    is_one_of(text.data[from + 1], "\"\\"))
			from++;
		if (text.data[from] != JOINT)
			copy[to++] = text.data[from];
	}
	return copy;
}

size_t value_call_name(const char *text)
{
	size_t len = 0;

	while (isalnum((unsigned char)text[len]) || is_one_of(text[len], "_-"))
		len++;
	return text[len] == '(' ? len : 0;
}

/*
 * Quotes mean nothing here: the apostrophes of "Bash(echo don't), Bash(echo won't)" must not make
 * one rule of two.
 */
static int find_call_end(const struct value *value, const char *start, const char **ret_end,
                         struct error *err)
{
	long depth = 0;

	for (const char *at = start; *at; at++) {
		if (*at == '\\' && at[1])
			at++;
		else if (*at == '(')
			depth++;
		else if (*at == ')' && --depth <= 0) {
			const char *after = skip_blanks(at + 1);

			if (value_call_name(skip_blanks(after + (*after == ';'))))
				return error_msg(err, "put a comma after '%.*s'",
				                 (int)(at + 1 - start), start);
			if (!*after || *after == ',' ||
			    (value->has_comments && is_marker(*after))) {
				*ret_end = after;
				return 0;
			}
		}
	}
	return error_msg(err,
	                 "'%.80s' does not end with its closing parenthesis; add it, or a comma",
	                 start);
}

/* Whether what follows a blank and a marker could as well be more of the rule or the list. */
static bool is_doubtful_comment(const char *marker)
{
	const char *rest = skip_blanks(marker + 1);

	if (*rest == ',' || (*marker == ';' && !*rest))
		return true;
	if (rest > marker + 1 || is_marker(*rest))
		return false;
	return isdigit((unsigned char)*rest) || strpbrk(rest, ",*");
}

/* Judges an unquoted # or ; within an item. Returns 1 if it starts a comment. */
static int judge_marker(const struct value *value, const char *start, const char *at,
                        struct error *err)
{
	bool after_blank = is_one_of(at[-1], BLANKS);
	bool ends_word = is_one_of(at[1], BLANKS) || (*at == ';' && (!at[1] || at[1] == ','));

	if (value->has_comments && after_blank && !is_doubtful_comment(at))
		return 1;
	if (value->has_comments && (after_blank || ends_word))
		return error_msg(err,
		                 "the %c in '%.80s' is ambiguous; " HOW_TO_SAY
		                 " (items are separated by commas)",
		                 *at, start);
	return 0;
}

static int skip_quoted(const char *start, const char **at, struct error *err)
{
	const char *open = *at;
	const char *close = closing_quote(open);

	if (!close)
		return error_msg(err,
		                 "the quote in '%.80s' is not closed on its line; close it, or "
		                 "write \\%c",
		                 start, *open);
	/* Two apostrophes would otherwise swallow the items between them. */
	if (open > start && isalpha((unsigned char)open[-1]) && isalpha((unsigned char)close[1]) &&
	    memchr(open, ',', (size_t)(close - open)))
		return error_msg(err,
		                 "the quotes in '%.80s' enclose a comma; write \\%c for an "
		                 "apostrophe, or quote the whole word",
		                 start, *open);
	*at = close;
	return 0;
}

static int find_item_end(struct value *value, const char *start, const char **ret_end,
                         struct error *err)
{
	const char *at = start;

	for (; *at && *at != ','; at++) {
		if (*at == '\\' && at[1]) {
			at++;
		} else if (is_quote(*at)) {
			TRY(skip_quoted(start, &at, err));
		} else if (is_marker(*at) && at > start) {
			int comment = judge_marker(value, start, at, err);

			TRY(comment);
			if (comment)
				break;
		}
	}
	*ret_end = at;
	return 0;
}

int value_next_item(struct value *value, struct bytes *ret_item, struct error *err)
{
	const char *start = value->next + strspn(value->next, BLANKS ",");
	const char *end = start;

	value->next = start;
	if (value->has_comments && is_marker(*start))
		value->comment = start;
	if (!*start || value->comment)
		return 0;
	TRY(value_call_name(start) ? find_call_end(value, start, &end, err)
	                           : find_item_end(value, start, &end, err));
	value->next = end;
	*ret_item = trimmed(start, end);
	return 1;
}

int value_whole(struct value *value, struct bytes *ret_text, struct error *err)
{
	const char *start = skip_blanks(value->next);
	const char *end = start;

	if (is_quote(*start)) {
		TRY(skip_quoted(start, &end, err));
		end = skip_blanks(end + 1);
		if (*end && !is_marker(*end))
			return error_msg(err,
			                 "text follows the closing quote in %.80s; quote all of "
			                 "the value",
			                 start);
	} else {
		while (*end && !(is_marker(*end) && (end == start || is_one_of(end[-1], BLANKS))))
			end++;
		if (*start == '/' && *end && isdigit((unsigned char)end[1]))
			return error_msg(err, "the %c in '%.80s' is ambiguous; " HOW_TO_SAY, *end,
			                 start);
	}
	value->next = end;
	value->comment = *end ? end : NULL;
	*ret_text = trimmed(start, end);
	return 0;
}

/* Tests the item with a comma after it, since a final backslash would escape that comma. */
static bool reads_as_item(const char *item)
{
	auto_free char *list = xasprintf("%s,", item);
	struct value value = { .next = list, .has_comments = true };
	struct bytes read;
	struct error ignored;

	return value_next_item(&value, &read, &ignored) == 1 && read.len == strlen(item) &&
	       read.data == list && !value_is_quoted(read);
}

static bool reads_as_whole(const char *item)
{
	struct bytes read;
	struct error ignored;

	return value_whole(&(struct value){ .next = item }, &read, &ignored) == 0 &&
	       read.len == strlen(item);
}

void value_add_item(struct buf *out, const char *item, bool in_list)
{
	if (reads_as_item(item) && (in_list || reads_as_whole(item))) {
		buf_add_str(out, item);
		return;
	}
	buf_add_char(out, '"');
	for (; *item; item++)
		buf_printf(out, "%s%c", is_one_of(*item, "\"\\") ? "\\" : "", *item);
	buf_add_char(out, '"');
}
