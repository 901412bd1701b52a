#include "verdict/line/compound.h"

#include <ctype.h>
#include <sys/param.h>

#include "base/contract.h"
#include "base/text.h"
#include "verdict/options.h"

#define OPERATORS "|&;<>\n"
#define PARTS_MAX 8
/*
 * How much text after each command a multi-command rule is matched against. The whole line is tried
 * as well.
 */
#define LOOKAHEAD_BYTES 1024
/* The two programs of a pipe start at about the same time. */
#define PIPES_REMEMBERED 256

struct pipe_ends {
	ino_t inodes[PIPES_REMEMBERED];
	size_t count;
};

struct compound {
	struct compound *next;
	const struct rule *rule;
	struct pattern text; /* In the form that add_spaced() gives. */
	bool spans_commands;
	struct rule *parts; /* NULL if one of the commands is no ordinary rule. */
	size_t part_count;
	bool follows_pipe[PARTS_MAX];
	struct pipe_ends
		*ends; /* The pipes seen for each part. NULL until the gate meets a part. */
};

static void end_word(struct buf *out)
{
	if (out->len > 0 && out->data[out->len - 1] != ' ')
		buf_add_char(out, ' ');
}

static bool ends_with(const struct buf *text, const char *end)
{
	return text->len >= strlen(end) && streq(text->data + text->len - strlen(end), end);
}

/* Appends a run of operator characters as a word, with all ways of writing to a file as ">". */
static void add_operator(struct buf *out, const char *text, size_t len)
{
	bool writes = memchr(text, '>', len) && text[len - 1] != '&';

	if (writes && ends_with(out, " 1"))
		buf_resize(out, out->len - 1);
	end_word(out);
	if (writes)
		buf_add_char(out, '>');
	else if (*text == '\n')
		buf_add_char(out, ';');
	else
		buf_add(out, text,
		        len == 2 && text_after(text, "|&") ? 1 : len - (text[len - 1] == '\n'));
	end_word(out);
}

/* Appends bash text without quotes, with $NAME for ${NAME}, and one space after each word. */
static void add_spaced(struct buf *out, const char *text, size_t len)
{
	for (size_t at = 0, width; at < len; at += width) {
		char byte = text[at];

		for (width = 1; strchr(OPERATORS, byte) && at + width < len &&
		                strchr(OPERATORS, text[at + width]);)
			width++;
		if (strchr(OPERATORS, byte))
			add_operator(out, text + at, width);
		else if (isspace((unsigned char)byte))
			end_word(out);
		else if (byte == '/' && ends_with(out, "> ."))
			buf_resize(out, out->len - 1);
		else if (byte == '\\' && text[at + 1] == '\n')
			width = 2;
		else if (!strchr("'\"\\}", byte) && !(byte == '{' && ends_with(out, "$")))
			buf_add_char(out, byte);
	}
	end_word(out);
}

static struct pattern text_pattern(struct arena *arena, const char *body)
{
	auto_buf struct buf text = { 0 };

	add_spaced(&text, body, strlen(body));
	if (ends_with(&text, " * "))
		buf_resize(&text, text.len - 2);
	buf_add_char(&text, '*');
	for (char *star = text.data; (star = strchr(star, '*'));)
		*star = WILDCARD;
	return (struct pattern){ arena_strdup(arena, text.data), text.len, false };
}

/* The length of the first command: up to an unquoted |, ; or & that is no part of a redirection. */
static size_t command_len(const char *text)
{
	char quote = '\0';
	size_t len = 0;

	for (; text[len]; len++) {
		bool redirects =
			(len > 0 && strchr("<>", text[len - 1])) || text_after(text + len, "&>");

		if (text[len] == '\\' && text[len + 1])
			len++;
		else if (text[len] == quote)
			quote = '\0';
		else if (!quote && strchr("'\"", text[len]))
			quote = text[len];
		else if (!quote && strchr("|;&", text[len]) && !redirects)
			break;
	}
	return len;
}

/* A command as a rule that covers further arguments. Only HOME has a value that is known. */
static bool parse_part(struct ruleset *rules, const struct rule *deny, const char *command,
                       size_t len, struct rule *ret_part)
{
	auto_buf struct buf text = { 0 };

	for (const char *at = command; at < command + len;) {
		const char *rest = text_after(at, "${HOME}") ?: text_after(at, "$HOME");
		bool is_home = rest && !isalnum((unsigned char)*rest) && *rest != '_';

		buf_add(&text, is_home ? INSIDE_HOME : at, is_home ? strlen(INSIDE_HOME) : 1);
		at = is_home ? rest : at + 1;
	}
	return rule_parse_reading(&rules->arena, buf_str(&text), rules->options.workspace, deny,
	                          ret_part) &&
	       !ret_part->never && !ret_part->is_everything;
}

static void split(struct ruleset *rules, const char *body, struct compound *compound)
{
	struct rule parts[PARTS_MAX];
	bool all_are_rules = true;
	size_t count = 0;

	for (const char *at = body; *at; at += strspn(at, "|;& \t")) {
		size_t len = command_len(at);

		all_are_rules = all_are_rules && count < PARTS_MAX &&
		                parse_part(rules, compound->rule, at, len, &parts[count++]);
		at += len;
		compound->spans_commands |= *at != '\0';
		if (count < PARTS_MAX)
			compound->follows_pipe[count] = at[0] == '|' && at[1] != '|';
	}
	if (!all_are_rules || count == 0 || (count == 1 && compound->spans_commands))
		return;
	if (count == 1) {
		if (!rules->is_loaded) /* Its index has that rule already. */
			table_add_rule(rules, &parts[0]);
		return;
	}
	compound->parts = (struct rule *)arena_alloc(&rules->arena, count * sizeof(*parts));
	compound->part_count = count;
	memcpy(compound->parts, parts, count * sizeof(*parts));
}

void compound_add(struct ruleset *rules, const struct rule *deny)
{
	auto_free char *body = rule_body(deny);
	struct compound *compound = arena_alloc(&rules->arena, sizeof(*compound));

	*compound = (struct compound){ .next = rules->compounds,
		                       .rule = deny,
		                       .text = text_pattern(&rules->arena, body) };
	if (compound->text.len == 1)
		return;
	split(rules, body, compound);
	rules->compounds = compound;
	rules->compound_count++;
	pack_u32(&rules->compound_rules, deny->number);
}

static bool part_matches(const struct ruleset *rules, const struct rule *part, const char *path,
                         const struct arguments *arguments)
{
	const char *program = path_name(part->program);
	struct options_view view;

	if (!pattern_match_text(&(struct pattern){ program, strlen(program), false },
	                        path_name(path)))
		return false;
	options_read(table_find(rules, path_name(path)), arguments, &view);

	bool matches = pattern_match(&part->arguments, &view.for_deny) == MATCH_YES;

	options_view_free(&view);
	return matches;
}

static bool step_matches(const struct ruleset *rules, const struct rule *part,
                         const struct step *step)
{
	auto_free const char **items = xcalloc(step->word_count, sizeof(*items));
	struct arguments arguments = { .items = items };

	for (size_t i = 1; i < step->word_count && arguments.extent == EXTENT_WHOLE; i++) {
		items[arguments.count++] = step->words[i].text;
		if (step->words[i].computed)
			arguments.extent = EXTENT_MORE_TEXT;
	}
	return !step->words[0].computed &&
	       part_matches(rules, part, step->words[0].text, &arguments);
}

/* Whether a | or |& comes just before the step, or before its parent. */
static bool follows_pipe(const struct step *step)
{
	for (; step; step = step->parent) {
		const char *text = step->source;
		size_t at = step->range.begin;

		while (at > 0 && strchr(" \t\n\\({", text[at - 1]))
			at--;
		at -= at > 0 && text[at - 1] == '&';
		if (at > 1 && text[at - 1] == '|' && text[at - 2] != '|')
			return true;
	}
	return false;
}

/* A step's text from its variables, from its first word, and from that without its directory. */
static void spell_step(const struct step *step, bool looks_ahead, struct strv *ret_texts)
{
	const struct syntax_range *word = &step->words[0].range;
	const char *slash = memrchr(step->source + word->begin, '/', word->end - word->begin);
	const char *starts[] = { step->source + step->range.begin, step->source + word->begin,
		                 slash ? slash + 1 : NULL };
	const char *end = step->source + step->range.end;

	end += looks_ahead ? strnlen(end, LOOKAHEAD_BYTES) : 0;
	for (size_t i = starts[0] == starts[1]; i < ARRAY_LEN(starts) && starts[i]; i++) {
		struct buf text = { 0 };

		add_spaced(&text, starts[i], (size_t)(end - starts[i]));
		strv_push(ret_texts, buf_take(&text));
	}
}

static bool fits_any(const struct compound *compound, const struct strv *texts)
{
	for (size_t i = 0; i < texts->len; i++)
		if (pattern_match_text(&compound->text, texts->items[i]))
			return true;
	return false;
}

const struct rule *compound_for_step(const struct ruleset *rules, const struct step *step,
                                     struct compound_progress *progress)
{
	auto_strv struct strv own = { 0 };
	auto_strv struct strv ahead = { 0 };

	if (!rules->compounds)
		return NULL;
	progress->counts = progress->counts ?: xcalloc(rules->compound_count, sizeof(size_t));
	spell_step(step, false, &own);
	spell_step(step, true, &ahead);

	size_t *seen = progress->counts;

	for (const struct compound *at = rules->compounds; at; at = at->next, seen++) {
		if (fits_any(at, at->spans_commands ? &ahead : &own))
			return at->rule;
		if (*seen < at->part_count && (!at->follows_pipe[*seen] || follows_pipe(step)) &&
		    step_matches(rules, &at->parts[*seen], step) && ++*seen == at->part_count)
			return at->rule;
	}
	return NULL;
}

/* Matches text outside any single command, as in `{ ls; } >file` or `NAME=value`. */
const struct rule *compound_for_line(const struct ruleset *rules, const char *line)
{
	auto_buf struct buf text = { 0 };

	buf_add_char(&text, ' '); /* For the space after a leading wildcard. */
	if (rules->compounds)
		add_spaced(&text, line, strlen(line));
	for (const struct compound *at = rules->compounds; at; at = at->next) {
		const char *start = at->text.bytes;
		bool is_for_lines = at->spans_commands || strchr("<>", *start) ||
		                    *start == WILDCARD || memchr(start, '=', strcspn(start, " "));

		if (is_for_lines && pattern_match_text(&at->text, text.data + (*start != WILDCARD)))
			return at->rule;
	}
	return NULL;
}

/* 0 if the descriptor is no pipe. */
static ino_t pipe_of(pid_t pid, int fd)
{
	auto_free char *path = xasprintf("/proc/%d/fd/%d", pid, fd);
	struct stat st;

	return stat(path, &st) == 0 && S_ISFIFO(st.st_mode) ? st.st_ino : 0;
}

static bool has_pipe(const struct pipe_ends *ends, ino_t inode)
{
	for (size_t i = 0; i < MIN(ends->count, PIPES_REMEMBERED); i++)
		if (ends->inodes[i] == inode)
			return true;
	return false;
}

/* Whether the program is this part, and the other part has had the other end of its pipe. */
static bool completes_pipe(struct ruleset *rules, struct compound *compound, size_t part,
                           const struct program *program, pid_t pid)
{
	const struct rule *rule = &compound->parts[part];
	bool matches = part_matches(rules, rule, program->path, &program->arguments) ||
	               part_matches(rules, rule, program->asked, &program->arguments);
	ino_t inode = matches ? pipe_of(pid, part == 0) : 0;

	if (!inode)
		return false;
	compound->ends = compound->ends ?: arena_alloc(&rules->arena, 2 * sizeof(*compound->ends));

	struct pipe_ends *own = &compound->ends[part];

	if (has_pipe(&compound->ends[1 - part], inode))
		return true;
	if (!has_pipe(own, inode))
		own->inodes[own->count++ % PIPES_REMEMBERED] = inode;
	return false;
}

const struct rule *compound_for_exec(struct ruleset *rules, const struct program *program,
                                     pid_t pid)
{
	for (struct compound *at = rules->compounds; at; at = at->next)
		if (at->part_count == 2 && at->follows_pipe[1] &&
		    (completes_pipe(rules, at, 0, program, pid) ||
		     completes_pipe(rules, at, 1, program, pid)))
			return at->rule;
	return NULL;
}
