/* Lines to statements: which line is a section, a key, a comment, or more of the last value. */
#include <ctype.h>

#include "base/text.h"
#include "policy/file/encoding.h"
#include "policy/file/ini.h"
#include "policy/file/value.h"
#include "verdict/deny.h"

#define KEY_BYTES_MAX 64
#define TAB_COLUMNS 8

struct scanner {
	struct ini *ini;
	struct error *err;
	char *rest;               /* The lines not yet taken. */
	unsigned taken;           /* How many were. */
	struct position position; /* Of the text being read. */

	/* The key whose value may go on. */
	const char *key;
	enum ini_shape shape;
	size_t key_indent;
	size_t items;
	bool open; /* A comma, a backslash or a bare = promises more. */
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

static int add(struct scanner *s, enum ini_kind kind, const char *copy)
{
	struct ini *ini = s->ini;

	if (ini->len == ini->capacity) {
		ini->capacity = ini->capacity * 2 + 64;
		ini->statements =
			xreallocarray(ini->statements, ini->capacity, sizeof(*ini->statements));
	}
	ini->statements[ini->len++] = (struct ini_statement){ kind, s->position.line, copy };
	s->items += kind == INI_ITEM;
	return 0;
}

static int add_checked(struct scanner *s, enum ini_kind kind, struct bytes text)
{
	const char *copy = value_copy(s->ini->arena, text);

	TRY_AT(s->err, s->position, encoding_check(copy, s->err));
	return *copy || kind == INI_SECTION ? add(s, kind, copy) : 0;
}

/* In a deny, what follows a ; may be more rules, and is then taken for them. */
static void scan_deny_comment(struct scanner *s, const char *comment)
{
	const char *words = comment + 1 + strspn(comment + 1, BLANKS);
	auto_strv struct strv rules = { 0 };
	const char *reading = "a comment, and denies nothing";

	if (*comment == ';' && !deny_is_prose(words))
		deny_split(words, strcspn(words, "#"), &rules);
	for (size_t i = 0; i < rules.len; i++) {
		add(s, INI_ITEM, arena_strdup(s->ini->arena, rules.items[i]));
		reading = "more rules; start a comment with #";
	}
	if (rules.len > 0 || strpbrk(words, ",*") || (*comment == ';' && !strchr(words, ' ')))
		strv_push(s->ini->notes,
		          position_printf(s->position, "'%.80s' is read as %s", comment, reading));
}

/* The item stays whole here. rules_add() denies its parts too. */
static void note_semicolon(struct scanner *s, struct bytes item)
{
	auto_strv struct strv rules = { 0 };

	if (!streq(s->key, "deny") || !memchr(item.data, ';', item.len))
		return;
	deny_split(item.data, item.len, &rules);
	if (rules.len > 1)
		strv_push(s->ini->notes,
		          position_printf(s->position,
		                          "the ; is read as part of a rule, and also as its "
		                          "end; commas separate rules"));
}

/* As in "ps -o pid,comm". A deny holds with the comma as a part of its argument too. */
static void note_tight_comma(struct scanner *s, struct bytes item)
{
	const char *end = item.data + item.len;
	bool denies = streq(s->key, "deny");

	if (!(denies || streq(s->key, "allow")) || *end != ',' ||
	    !isalnum((unsigned char)end[-1]) || !isalnum((unsigned char)end[1]) ||
	    !memmem(item.data, item.len, " -", 2))
		return;

	size_t more = strcspn(end, BLANKS);
	auto_free char *whole = xstrndup(item.data, item.len + more - (end[more - 1] == ','));

	denies = denies && deny_is_plain_rule(whole);
	if (denies)
		add(s, INI_ITEM, arena_strdup(s->ini->arena, whole));
	strv_push(s->ini->notes,
	          position_printf(s->position,
	                          "the comma after '%.*s' ends the rule%s; "
	                          "quote an argument that has one",
	                          (int)item.len, item.data,
	                          denies ? ", and is also read as a part of it" : ""));
}

static int scan_items(struct scanner *s, struct value *value)
{
	const char *counted = value->next;

	for (;;) {
		struct bytes item;
		int found = value_next_item(value, &item, s->err);

		TRY_AT(s->err, s->position, found);
		if (!found)
			break;
		for (; counted < item.data; counted++)
			s->position.line += s->position.line && *counted == JOINT;
		if (item.len == 1 && *item.data == '\\') /* Before a comment. */
			continue;
		TRY(add_checked(s, INI_ITEM, item));
		note_tight_comma(s, item);
		note_semicolon(s, item);
	}
	if (value->comment && streq(s->key, "deny"))
		scan_deny_comment(s, value->comment);
	return 0;
}

/* INI files put quotes around a whole list: a first item that is quoted and alone is one. */
static bool is_quoted_list(const struct scanner *s, struct value *value, struct bytes *ret_list)
{
	struct value ahead = *value;
	struct error ignored;

	if (s->items > 0 || value_next_item(&ahead, ret_list, &ignored) != 1 ||
	    *ahead.next == ',' || !value_is_quoted(*ret_list))
		return false;
	*value = ahead;
	return true;
}

static int scan_list(struct scanner *s, struct value *value)
{
	struct bytes inside;

	if (is_quoted_list(s, value, &inside)) {
		const char *list = value_copy(s->ini->arena, inside);

		TRY(scan_items(s, &(struct value){ .next = list }));
	}
	return scan_items(s, value);
}

static int scan_single(struct scanner *s, struct value *value)
{
	struct bytes text;

	TRY_AT(s->err, s->position, value_whole(value, &text, s->err));
	if (text.len == 0)
		return 0;
	if (s->items > 0)
		return fault_at(s->err, s->position,
		                "'%s' takes one value, and '%.80s' is a second; "
		                "start a new key with KEY =",
		                s->key, text.data);
	return add_checked(s, INI_ITEM, text);
}

static int scan_value(struct scanner *s, const char *text)
{
	struct value value = { .next = text, .has_comments = true };

	if (s->shape == SHAPE_UNKNOWN) /* The reader of the statements will refuse the key. */
		return 0;
	TRY(s->shape == SHAPE_SINGLE ? scan_single(s, &value) : scan_list(s, &value));

	const char *end = value.next;
	/* What appending to a file without a final newline leaves, in a value or in its comment. */
	const char *glued = strcasestr(text, "deny = ");

	if (glued && (glued < end || isalnum((unsigned char)glued[-1])))
		return fault_at(s->err, s->position,
		                "'%.80s' is in the middle of a line; give it a "
		                "line of its own",
		                glued);
	while (end > text && strchr(BLANKS, end[-1]))
		end--;
	s->open = s->items == 0 || (end > text && strchr(",\\", end[-1]));
	return 0;
}

static int scan_section(struct scanner *s, const char *text)
{
	const char *close = strchr(text, ']');

	if (!close)
		return fault_at(s->err, s->position, "'%.80s' lacks its closing ]; add it", text);

	const char *after = close + 1 + strspn(close + 1, BLANKS);

	if (!is_empty(after))
		return fault_at(s->err, s->position,
		                "'%.80s' follows the section's name; give it a "
		                "line of its own",
		                after);
	s->key = NULL;
	return add_checked(s, INI_SECTION, (struct bytes){ text + 1, (size_t)(close - text - 1) });
}

static int scan_key(struct scanner *s, const struct head *head, size_t indent)
{
	TRY(add(s, INI_KEY, arena_strdup(s->ini->arena, head->word)));
	s->key = s->ini->statements[s->ini->len - 1].text;
	s->shape = s->ini->shape_of(s->key);
	s->key_indent = indent;
	s->items = 0;
	return scan_value(s, head->after + 1);
}

/* These keys must never pass for an item of the list above them. */
static bool is_vital(const char *word)
{
	return streq(word, "deny") || streq(word, "hide") || streq(word, "allow");
}

/* Under env, an indented NAME=value is an item, unless it is spelled just like a key. */
static bool is_assignment(const struct scanner *s, const char *line, const struct head *head)
{
	const char *text = line + strspn(line, BLANKS);

	if (!s->key || s->shape != SHAPE_ASSIGNMENTS || head->spaced || is_vital(head->word))
		return false;
	if (s->ini->shape_of(head->word) == SHAPE_UNKNOWN)
		return indent_of(line) > s->key_indent ||
		       (s->open && isupper((unsigned char)*text));
	return indent_of(line) > s->key_indent && !text_after(text, head->word);
}

static bool is_key(const struct scanner *s, const char *line, const struct head *head)
{
	return head->word[0] && *head->after == '=' && !is_assignment(s, line, head);
}

static bool is_botched_key(const struct scanner *s, const struct head *head)
{
	bool other_sign = *head->after == ':' || text_after(head->after, "+=");

	if (other_sign)
		return s->ini->shape_of(head->word) != SHAPE_UNKNOWN;
	return is_vital(head->word) && head->spaced;
}

/* "timeout 5" after a stray comma is more likely a key without its sign than a rule. */
static bool continues_value(const struct scanner *s, const char *line, const struct head *head)
{
	bool like_key = head->spaced && s->ini->shape_of(head->word) != SHAPE_UNKNOWN;

	return s->key && (indent_of(line) > s->key_indent || (s->open && !like_key));
}

static int scan_line(struct scanner *s, const char *line)
{
	const char *text = line + strspn(line, BLANKS);

	if (is_empty(text))
		return 0;
	if (is_section(text))
		return scan_section(s, text);

	struct head head = head_of(text);

	if (is_key(s, line, &head))
		return scan_key(s, &head, indent_of(line));
	if (is_botched_key(s, &head))
		return fault_at(s->err, s->position, "cannot read '%.80s'; write %s = ...", text,
		                head.word);
	if (continues_value(s, line, &head))
		return scan_value(s, text);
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

static bool starts_afresh(const struct scanner *s, const char *line)
{
	const char *text = line + strspn(line, BLANKS);
	struct head head = head_of(text);

	if (is_empty(text) || is_section(text) || is_botched_key(s, &head))
		return true;
	return *head.after == '=' && (head.spaced || s->ini->shape_of(head.word) != SHAPE_UNKNOWN);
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
		if (starts_afresh(s, s->rest))
			return;
		buf_add_char(line, JOINT);
		if (kept > 0 && strchr(BLANKS, start[kept - 1]))
			s->rest += strspn(s->rest, BLANKS);
	}
}

int ini_scan(struct ini *ini, const char *bytes, size_t len, struct error *err)
{
	auto_buf struct buf text = { 0 };
	auto_buf struct buf line = { 0 };

	TRY(encoding_normalise(ini->file, bytes, len, &text, err));
	buf_add_char(&text, '\n');
	buf_add_char(&line, '\n');

	struct scanner s = {
		.ini = ini, .err = err, .rest = text.data, .position.file = ini->file
	};

	while (*s.rest) {
		take_line(&s, &line);
		TRY(scan_line(&s, buf_str(&line)));
	}
	return 0;
}

int ini_scan_flag(struct ini *ini, const char *key, const char *value, struct error *err)
{
	struct scanner s = { .ini = ini, .err = err, .position.file = ini->file, .key = key };
	auto_free char *lines = xstrdup(value);

	if (ini->shape_of(key) == SHAPE_SINGLE)
		return add(&s, INI_ITEM, arena_strdup(ini->arena, value));
	for (char *rest = lines; rest;)
		TRY(scan_list(&s, &(struct value){ .next = strsep(&rest, "\n") }));
	return 0;
}

bool ini_continues_list(enum ini_shape (*shape_of)(const char *key), const char *key,
                        const char *item)
{
	struct ini ini = { .shape_of = shape_of };
	struct scanner s = { .ini = &ini, .key = key, .shape = shape_of(key) };
	auto_free char *line = xasprintf(" %s", item);
	struct head head = head_of(item);

	return !is_section(item) && !is_key(&s, line, &head) && !is_botched_key(&s, &head);
}

void ini_free(struct ini *ini)
{
	free(ini->statements);
	ini->statements = NULL;
	ini->len = ini->capacity = 0;
}
