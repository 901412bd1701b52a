#include "policy/file/prepare.h"

#include <ctype.h>
#include <sys/param.h>

#include "base/text.h"
#include "policy/file/encoding.h"
#include "policy/file/value.h"
#include "policy/keys.h"

#define KEY_BYTES_MAX 64
#define TAB_COLUMNS 8
#define LINE_BYTES_MAX 1000
#define MISREAD_IN_VALUE "%#;\"'\\\r\n"
#define MISREAD_IN_SECTION "%:ABCDEFGHIJKLMNOPQRSTUVWXYZ"

struct scanner {
	const char *rest;         /* The lines not yet taken. */
	unsigned taken;           /* How many were. */
	struct position position; /* Of the line being read. */
	struct strv *lines;
	struct buf line; /* The next for lines. */
	struct error *err;

	/* The key whose value may go on. */
	bool has_key;
	enum key_shape shape;
	size_t key_indent;
	unsigned value_end; /* The number of the value's last line so far. */
	bool open;          /* A comma, a backslash or a bare = promises more. */
};

/* The first word of a line, as a key would be spelled, and what comes after it. */
struct head {
	char word[KEY_BYTES_MAX + 1];
	const char *after;
	bool spaced;
};

static struct head head_of(const char *line)
{
	struct head head = { 0 };
	size_t len = 0;

	for (; len < KEY_BYTES_MAX; len++) {
		unsigned char byte = (unsigned char)line[len];

		if (!isalnum(byte) && byte != '_' && (byte != '-' || len == 0))
			break;
		head.word[len] = (char)tolower(byte);
	}
	head.after = line + len + strspn(line + len, BLANKS);
	head.spaced = head.after > line + len;
	return head;
}

static size_t indent_of(const char *line)
{
	size_t columns = 0;

	for (; *line == ' ' || *line == '\t'; line++)
		columns += *line == ' ' ? 1 : TAB_COLUMNS - columns % TAB_COLUMNS;
	return columns;
}

static bool is_empty(const char *text)
{
	return !*text || strchr("\n#;", *text);
}

/* The program [ may open a line of a list. */
static bool is_section(const char *text)
{
	return *text == '[' && !strchr(",\n", text[1 + strspn(text + 1, BLANKS)]);
}

static void end_line(struct scanner *s)
{
	if (s->line.len > 0 && *s->line.data == '[')
		buf_add_char(&s->line, ']');
	if (s->line.len > 0)
		strv_push(s->lines, buf_take(&s->line));
}

/* The bytes on both sides of a cut are escaped too, since iniparser would trim blanks there. */
static void add_escaped(struct scanner *s, const char *text, size_t len, const char *misread)
{
	for (const char *end = text + len; text < end;) {
		if (s->line.len > LINE_BYTES_MAX) {
			end_line(s);
			buf_printf(&s->line, "+%zu = %%%02x", s->lines->len,
			           (unsigned char)*text++);
			misread = MISREAD_IN_VALUE;
		}

		size_t room = MIN(LINE_BYTES_MAX - s->line.len, (size_t)(end - text));
		size_t plain = strcspn(text, misread);

		plain = MIN(plain, room);
		buf_add(&s->line, text, plain);
		text += plain;
		if (text < end)
			buf_printf(&s->line, "%%%02x", (unsigned char)*text++);
	}
}

/* Finds where the comment of a value's line starts, or else the line's end. */
static int find_value_end(struct scanner *s, const char *text, const char **ret_end)
{
	struct value value = { .next = text, .has_comments = true };
	struct bytes item;
	int found = strpbrk(text, "#;") && s->shape != SHAPE_UNKNOWN;

	while (found) {
		found = s->shape == SHAPE_SINGLE ? value_whole(&value, &item, s->err)
		                                 : value_next_item(&value, &item, s->err);
		TRY_AT(s->err, s->position, found);
	}
	*ret_end = value.comment ?: strchr(text, '\0');
	return 0;
}

static int add_value(struct scanner *s, const char *text)
{
	/* What appending to a file without a final newline leaves, in a value or in its comment. */
	const char *glued = strchr(text, '=') ? strcasestr(text, "deny = ") : NULL;
	const char *end;

	TRY(find_value_end(s, text, &end));
	if (glued && (glued < end || isalnum((unsigned char)glued[-1])))
		return fault_at(s->err, s->position,
		                "'%.80s' is in the middle of a line; give it a line of its own",
		                glued);
	while (end > text && strchr(BLANKS, end[-1]))
		end--;
	s->open = end == text || strchr(",\\", end[-1]);
	for (; s->value_end < s->position.line; s->value_end++)
		add_escaped(s, "\n", 1, MISREAD_IN_VALUE);
	add_escaped(s, text, strlen(text), MISREAD_IN_VALUE);
	s->value_end = s->taken;
	return 0;
}

static int add_section(struct scanner *s, const char *text)
{
	const char *close = strchr(text, ']');

	if (!close)
		return fault_at(s->err, s->position, "'%.80s' lacks its closing ]; add it", text);

	const char *after = close + 1 + strspn(close + 1, BLANKS);

	if (!is_empty(after))
		return fault_at(s->err, s->position,
		                "'%.80s' follows the section's name; give it a line of its own",
		                after);
	s->has_key = false;
	end_line(s);
	buf_printf(&s->line, "[%u ", s->position.line);
	add_escaped(s, text + 1, (size_t)(close - text - 1), MISREAD_IN_SECTION);
	return 0;
}

static int add_key(struct scanner *s, const char *text, const struct head *head, size_t indent)
{
	s->has_key = true;
	s->shape = key_shape(head->word);
	s->key_indent = indent;
	s->value_end = s->position.line;
	end_line(s);
	buf_printf(&s->line, "%u %.*s =", s->position.line, (int)strlen(head->word), text);
	return add_value(s, head->after + 1);
}

/* These keys must never pass for an item of the list above them. */
static bool is_rule_key(const char *word)
{
	return text_lists("allow ask deny hide", word);
}

/* Under env, an indented NAME=value is an item, unless it is spelled just like a key. */
static bool is_assignment(const struct scanner *s, const char *line, const struct head *head)
{
	const char *text = line + strspn(line, BLANKS);

	if (!s->has_key || s->shape != SHAPE_ASSIGNMENTS || head->spaced || is_rule_key(head->word))
		return false;
	if (key_shape(head->word) == SHAPE_UNKNOWN)
		return indent_of(line) > s->key_indent ||
		       (s->open && isupper((unsigned char)*text));
	return indent_of(line) > s->key_indent && !text_after(text, head->word);
}

static bool is_key(const struct scanner *s, const char *line, const struct head *head)
{
	return head->word[0] && *head->after == '=' && !is_assignment(s, line, head);
}

static bool is_malformed_key(const struct head *head)
{
	bool other_sign = *head->after == ':' || text_after(head->after, "+=");

	if (other_sign)
		return key_shape(head->word) != SHAPE_UNKNOWN;
	return is_rule_key(head->word) && head->spaced;
}

/* "timeout 5" after a stray comma is more likely a key without its sign than a rule. */
static bool continues_value(const struct scanner *s, const char *line, const struct head *head)
{
	bool like_key = head->spaced && key_shape(head->word) != SHAPE_UNKNOWN;

	return s->has_key && (indent_of(line) > s->key_indent || (s->open && !like_key));
}

static int scan_line(struct scanner *s, const char *line)
{
	const char *text = line + strspn(line, BLANKS);

	if (is_empty(text))
		return 0;
	if (is_section(text))
		return add_section(s, text);

	struct head head = head_of(text);

	if (is_key(s, line, &head))
		return add_key(s, text, &head, indent_of(line));
	if (is_malformed_key(&head))
		return fault_at(s->err, s->position, "cannot read '%.80s'; write %s = ...", text,
		                head.word);
	if (continues_value(s, line, &head))
		return add_value(s, text);
	TRY_AT(s->err, s->position, encoding_check(text, s->err));
	return fault_at(s->err, s->position,
	                "'%.80s' is neither a [section] nor KEY = VALUE; indent "
	                "it if it continues a list, or start a comment with #",
	                text);
}

/* The length of a line without its continuing backslash, or of all of it if it has none. */
static size_t before_backslash(const char *line, size_t len)
{
	size_t end = len;
	size_t count = 0;

	while (end > 0 && strchr(BLANKS, line[end - 1]))
		end--;
	while (count < end && line[end - 1 - count] == '\\')
		count++;
	return count % 2 ? end - 1 : len;
}

/* Whether a line may end in a comment, whose backslash must not swallow the next line. */
static bool may_have_comment(const char *line, size_t len)
{
	for (size_t i = 0; i < len; i++)
		if (strchr("#;", line[i]) && (i == 0 || strchr(BLANKS ",=)]\"'", line[i - 1])))
			return true;
	return false;
}

static bool cannot_be_joined(const char *line)
{
	const char *text = line + strspn(line, BLANKS);
	struct head head = head_of(text);

	if (is_empty(text) || is_section(text) || is_malformed_key(&head))
		return true;
	return *head.after == '=' && (head.spaced || key_shape(head.word) != SHAPE_UNKNOWN);
}

/* Takes a line, and those that backslashes join to it. */
static void take_line(struct scanner *s, struct buf *line)
{
	buf_resize(line, 0);
	s->position.line = s->taken + 1;
	for (;;) {
		const char *start = s->rest;
		size_t len = strcspn(start, "\n");
		size_t kept = before_backslash(start, len);

		s->rest += len + (start[len] == '\n');
		s->taken++;
		if (kept == len || may_have_comment(start, len)) {
			buf_add(line, start, len);
			return;
		}
		buf_add(line, start, kept);
		if (cannot_be_joined(s->rest))
			return;
		buf_add_char(line, JOINT);
		if (kept > 0 && strchr(BLANKS, start[kept - 1]))
			s->rest += strspn(s->rest, BLANKS);
	}
}

int prepare_lines(const char *file, const char *text, struct strv *lines, struct error *err)
{
	struct scanner s = { .rest = text, .position.file = file, .lines = lines, .err = err };
	auto_buf struct buf line = { 0 };
	int result = 0;

	while (*s.rest && result == 0) {
		take_line(&s, &line);
		result = scan_line(&s, buf_str(&line));
	}
	end_line(&s);
	return result;
}

bool prepare_continues_list(const char *key, const char *item)
{
	struct scanner s = { .has_key = true, .shape = key_shape(key) };
	auto_free char *line = xasprintf(" %s", item);
	struct head head = head_of(item);

	return !is_section(item) && !is_key(&s, line, &head) && !is_malformed_key(&head);
}
