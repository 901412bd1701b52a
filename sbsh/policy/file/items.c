#include "policy/file/items.h"

#include <ctype.h>

#include "base/text.h"
#include "policy/file/encoding.h"
#include "policy/file/value.h"
#include "verdict/deny.h"

struct splitter {
	struct policy *policy;
	struct section *section;
	struct setting setting; /* Has the key, and the position of the text being read. */
	bool is_deny;
	int count;
	struct error *err;
};

#define NOTE(s, ...) \
	strv_push(&(s)->policy->notes, position_printf((s)->setting.position, __VA_ARGS__))

/* The text must live as long as the policy. */
static int add(struct splitter *s, const char *text)
{
	s->setting.text = text;
	s->count++;
	return section_add(s->policy, s->section, s->setting, s->err);
}

static int add_unquoted(struct splitter *s, struct bytes item)
{
	const char *text = value_copy(&s->policy->arena, item);

	TRY_AT(s->err, s->setting.position, encoding_check(text, s->err));
	return *text ? add(s, text) : 0;
}

/* In a deny, what follows a ; may be more rules, and is then taken for them. */
static int read_deny_comment(struct splitter *s, const char *comment)
{
	const char *words = comment + 1 + strspn(comment + 1, BLANKS);
	auto_strv struct strv rules = { 0 };

	if (*comment == ';' && !deny_is_prose(words))
		deny_split(words, strcspn(words, "#"), &rules);
	if (rules.len > 0)
		NOTE(s, "'%.80s' is read as more rules; start a comment with #", comment);
	else if (strpbrk(words, ",*") || (*comment == ';' && !strchr(words, ' ')))
		NOTE(s, "'%.80s' is read as a comment, and denies nothing", comment);
	for (size_t i = 0; i < rules.len; i++)
		TRY(add(s, arena_strdup(&s->policy->arena, rules.items[i])));
	return 0;
}

/* The item stays whole here. rules_add() denies its parts too. */
static void note_semicolon(struct splitter *s, struct bytes item)
{
	auto_strv struct strv rules = { 0 };

	if (s->is_deny && memchr(item.data, ';', item.len))
		deny_split(item.data, item.len, &rules);
	if (rules.len > 1)
		NOTE(s, "the ; is read as part of a rule, and also as its end; "
		        "commas separate rules");
}

/* As in "ps -o pid,comm". A deny holds with the comma as a part of its argument too. */
static int read_tight_comma(struct splitter *s, struct bytes item)
{
	const char *end = item.data + item.len;

	if (*end != ',' || !isalnum((unsigned char)end[-1]) || !isalnum((unsigned char)end[1]) ||
	    s->setting.key->type != KEY_RULES || !memmem(item.data, item.len, " -", 2))
		return 0;

	size_t more = strcspn(end, BLANKS);
	auto_free char *whole = xstrndup(item.data, item.len + more - (end[more - 1] == ','));
	bool denies = s->is_deny && deny_is_plain_rule(whole);

	NOTE(s, "the comma after '%.*s' ends the rule%s; quote an argument that has one",
	     (int)item.len, item.data, denies ? ", and is also read as a part of it" : "");
	return denies ? add(s, arena_strdup(&s->policy->arena, whole)) : 0;
}

static int read_items(struct splitter *s, struct value *value)
{
	struct position *position = &s->setting.position;
	const char *counted = value->next;

	for (;;) {
		struct bytes item;
		int found = value_next_item(value, &item, s->err);

		TRY_AT(s->err, *position, found);
		if (!found)
			break;
		for (; counted < item.data; counted++)
			position->line += *counted == JOINT && position->line;
		if (item.len == 1 && *item.data == '\\') /* Before a comment. */
			continue;
		TRY(add_unquoted(s, item));
		TRY(read_tight_comma(s, item));
		note_semicolon(s, item);
	}
	return value->comment && s->is_deny ? read_deny_comment(s, value->comment) : 0;
}

/* INI files put quotes around a whole list: a first item that is quoted and alone is a list. */
static int read_list(struct splitter *s, struct value *value)
{
	struct value ahead = *value;
	struct bytes first;

	if (s->count == 0 && value_next_item(&ahead, &first, s->err) == 1 && *ahead.next != ',' &&
	    value_is_quoted(first)) {
		const char *list = value_copy(&s->policy->arena, first);

		TRY(read_items(s, &(struct value){ .next = list }));
		if (s->is_deny && value->has_comments && strstr(list, " # ")) {
			NOTE(s, "the # in quotes is read as part of a rule, and also as a comment");
			TRY(read_items(s, &(struct value){ .next = list, .has_comments = true }));
		}
		*value = ahead;
	}
	return read_items(s, value);
}

static int read_single(struct splitter *s, struct value *value)
{
	struct bytes text;

	TRY_AT(s->err, s->setting.position, value_whole(value, &text, s->err));
	if (text.len > 0 && s->count > 0)
		return fault_at(s->err, s->setting.position,
		                "'%s' takes one value, and '%.80s' is a second; "
		                "start a new key with KEY =",
		                s->setting.name, text.data);
	return add_unquoted(s, text);
}

int items_add(struct policy *policy, struct section *section, struct setting value,
              struct error *err)
{
	struct splitter s = { policy, section, value, text_lists("deny ask", value.name),
		              .err = err };
	bool is_single = key_shape(value.name) == SHAPE_SINGLE;
	bool in_file = value.position.line > 0;
	auto_free char *lines = xstrdup(value.text);

	if (is_single && !in_file)
		return add(&s, arena_strdup(&policy->arena, value.text));
	for (char *rest = lines; rest; value.position.line += in_file) {
		const char *text = strsep(&rest, "\n");
		struct value line = { .next = text, .has_comments = in_file };

		s.setting.position = value.position;
		TRY(is_single ? read_single(&s, &line) : read_list(&s, &line));
		for (; (text = strchr(text, JOINT)); text++)
			value.position.line += in_file;
	}
	return s.count;
}
