#include "verdict/rule.h"

#include <ctype.h>

#include "base/contract.h"
#include "base/text.h"
#include "verdict/line/words.h"

static const char any_arguments[] = { '\0', WILDCARD };

struct scanner {
	const char *next;
	const char *end;
	struct rule *rule;
	struct buf words; /* A NUL before each. */
	char quote;
	bool in_word;
};

static bool is_one_of(char byte, const char *set)
{
	return byte && strchr(set, byte);
}

static char peek(const struct scanner *in)
{
	if (in->next == in->end)
		return '\0';
	return *in->next;
}

static void scan_escape(struct scanner *in)
{
	char byte = peek(in);
	bool escapes = !in->quote || (in->quote == '"' && is_one_of(byte, "\"\\$`")) ||
	               (in->rule->is_claude && is_one_of(byte, "*()"));

	buf_add(&in->words, byte && escapes ? in->next++ : "\\", 1);
}

static void note_shell_syntax(struct scanner *in, char byte)
{
	/* In our syntax, an operator in the middle of a word was meant as text. */
	bool at_edge = in->words.data[in->words.len - 1] == '\0' || is_one_of(peek(in), " \t");

	if (!in->quote && is_one_of(byte, "|&;<>") && (in->rule->is_claude || at_edge))
		in->rule->never =
			"rules see one command's arguments, not pipes, lists or redirections";
	else if (in->quote != '\'' &&
	         (byte == '`' || (byte == '$' && (isalpha((unsigned char)peek(in)) ||
	                                          is_one_of(peek(in), "{(_")))))
		in->rule->never = "rules see arguments after bash has expanded them";
}

static void scan_byte(struct scanner *in)
{
	char byte = *in->next++;

	if (!in->quote && isspace((unsigned char)byte)) {
		in->in_word = false;
		return;
	}
	if (!in->in_word) {
		in->in_word = true;
		buf_add_char(&in->words, '\0');
		if (byte == '~' && (!peek(in) || is_one_of(peek(in), "/ \t"))) {
			buf_add_str(&in->words, INSIDE_HOME);
			return;
		}
	}
	note_shell_syntax(in, byte);
	if (byte == '\\')
		scan_escape(in);
	else if (byte == in->quote)
		in->quote = '\0';
	else if (!in->quote && is_one_of(byte, "'\""))
		in->quote = byte;
	else if (byte == '*' && (!in->quote || in->rule->is_claude))
		buf_add_char(&in->words, WILDCARD);
	else
		buf_add_char(&in->words, byte);
}

static bool is_assignment(const char *word)
{
	size_t len = 0;

	while (isalnum((unsigned char)word[len]) || word[len] == '_')
		len++;
	return len > 0 && word[len] == '=' && !isdigit((unsigned char)word[0]);
}

static bool ends_in_any_arguments(const struct pattern *pattern)
{
	return pattern->len >= 2 &&
	       memcmp(pattern->bytes + pattern->len - 2, any_arguments, 2) == 0;
}

/* Takes the program from the front of words. Both end up in one block, the program first. */
static void set_words(struct arena *arena, const char *workspace, struct pattern words,
                      struct rule *rule)
{
	auto_buf struct buf whole = { 0 };
	const char *program = words.bytes + 1;
	size_t skipped = strlen(program) + 1;

	if (strchr(program, '/'))
		words_add_path(&whole, workspace, program);
	else
		buf_add_str(&whole, program);

	size_t len = whole.len;

	buf_add(&whole, words.bytes + skipped, words.len - skipped);
	rule->program = arena_copy(arena, whole.data, whole.len);
	rule->arguments = (struct pattern){ rule->program + len, whole.len - len,
		                            words.optional_tail && whole.len - len >= 2 };
}

static void drop_word(struct pattern *words)
{
	size_t len = strlen(words->bytes + 1) + 1;

	words->bytes += len;
	words->len -= len;
}

/* Narrows the scanner to what is within Bash(...). Returns whether that ended in ":*". */
static bool open_claude_rule(struct scanner *in)
{
	in->next += strlen("Bash(");
	in->end--;
	while (in->end > in->next && isspace((unsigned char)in->end[-1]))
		in->end--;
	if (in->end - in->next < 3 || memcmp(in->end - 2, ":*", 2) != 0)
		return false;
	in->end -= 2;
	return true;
}

static struct pattern finish_words(struct scanner *in, bool is_prefix)
{
	struct pattern words = { buf_str(&in->words), in->words.len, false };
	size_t dropped = 0;

	while (words.len > 0 && is_assignment(words.bytes + 1)) {
		drop_word(&words);
		dropped = in->words.len - words.len;
	}
	in->rule->drops_variables = dropped > 0;
	if (words.len == 0) {
		in->rule->never = "it names no program";
		dropped = 0;
	}

	bool is_lone = words.len == 0 || strlen(words.bytes + 1) + 1 == words.len;
	bool denies_more =
		in->rule->kind == KIND_DENY && !is_lone && words.bytes[words.len - 1] != WILDCARD;

	if (is_prefix || ((is_lone || denies_more) && !in->rule->is_claude) || in->words.len == 0)
		buf_add(&in->words, any_arguments, sizeof(any_arguments));
	words = (struct pattern){ in->words.data + dropped, in->words.len - dropped, false };
	/* Claude Code lets a final " *" match nothing only where it is the one wildcard. */
	words.optional_tail =
		ends_in_any_arguments(&words) && (is_prefix || !in->rule->is_claude ||
	                                          !memchr(words.bytes, WILDCARD, words.len - 1));
	return words;
}

int rule_parse(struct arena *arena, const char *text, const char *workspace, struct rule *rule,
               struct error *err)
{
	const char *spelled = streq(text, "Bash") || streq(text, "Bash()") ? "Bash(*)" : text;
	struct scanner in = { .next = spelled, .end = spelled + strlen(spelled), .rule = rule };

	rule->text = arena_strdup(arena, text);
	rule->is_claude = text_after(spelled, "Bash(");
	if (!text[strspn(text, " \t\r\n")])
		return error_msg(err, "a rule is empty");
	if (strchr(text, WILDCARD))
		return error_msg(err, "the rule '%s' holds a control character", text);
	if (rule->is_claude && in.end[-1] != ')')
		return error_msg(err, "the rule '%s' must end with ')'; put a comma between rules",
		                 text);

	bool is_prefix = rule->is_claude && open_claude_rule(&in);

	while (in.next < in.end)
		scan_byte(&in);
	set_words(arena, workspace, finish_words(&in, is_prefix), rule);
	buf_free(&in.words);
	/* Claude Code compares text, so its rules may stop within quotes. */
	if (in.quote && !rule->is_claude)
		return error_msg(err, "the rule '%s' lacks a closing %c", text, in.quote);
	rule->is_everything = !rule->never && rule->program[0] == WILDCARD && !rule->program[1] &&
	                      rule_takes_any_arguments(rule);
	return 0;
}

bool rule_parse_reading(struct arena *arena, const char *text, const char *workspace,
                        const struct rule *origin, struct rule *ret_rule)
{
	struct error ignored;

	*ret_rule =
		(struct rule){ .kind = origin->kind, .source = origin->source, .is_implied = true };
	if (rule_parse(arena, text, workspace, ret_rule, &ignored) < 0)
		return false;
	ret_rule->text = origin->text;
	return true;
}

char *rule_body(const struct rule *rule)
{
	struct scanner in = { .next = rule->text, .end = rule->text + strlen(rule->text) };
	bool is_prefix = text_after(rule->text, "Bash(") && open_claude_rule(&in);

	return xasprintf("%.*s%s", (int)(in.end - in.next), in.next, is_prefix ? " *" : "");
}

/* Whether a wrapper's argument is still its own: an option, a number, a signal, a variable. */
static bool belongs_to_wrapper(const char *word, const char *previous)
{
	return !(isalpha((unsigned char)word[0]) || is_one_of(word[0], "./_")) ||
	       is_assignment(word) || words_contain("-s -u -I -E -a -C -d --signal", previous);
}

bool rule_unwrap(struct arena *arena, const char *workspace, struct rule *rule)
{
	struct pattern words = rule->arguments;
	bool appends = streq(rule->program, "xargs");
	const char *previous = "";

	if (!words_contain(WORDS_WRAPPERS " env command exec", rule->program))
		return false;
	for (; words.len > 0 && belongs_to_wrapper(words.bytes + 1, previous); drop_word(&words)) {
		previous = words.bytes + 1;
		if (strchr(previous, WILDCARD) ||
		    (streq(rule->program, "command") && *previous == '-'))
			return false;
	}
	if (words.len == 0)
		return false;

	auto_buf struct buf copy = { 0 };

	buf_add(&copy, words.bytes, words.len);
	if (appends && !words.optional_tail) {
		buf_add(&copy, any_arguments, sizeof(any_arguments));
		words.optional_tail = true;
	}
	set_words(arena, workspace, (struct pattern){ copy.data, copy.len, words.optional_tail },
	          rule);
	return true;
}

struct pattern rule_whole_pattern(const struct rule *rule)
{
	return (struct pattern){ rule->program, strlen(rule->program) + rule->arguments.len,
		                 rule->arguments.optional_tail };
}

bool rule_takes_any_arguments(const struct rule *rule)
{
	size_t len = strlen(rule->program);

	if (rule->arguments.len == 0)
		return len > 0 && rule->program[len - 1] == WILDCARD;
	return rule->arguments.len == 2 && rule->arguments.optional_tail;
}
