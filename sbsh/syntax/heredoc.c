/* Here-documents, which are announced by a redirection and follow the next newline. */
#include <string.h>

#include "syntax/parser.h"

struct heredoc {
	const char *delimiter;
	bool expands;
	bool strips_tabs;
};

static void add_waiting(struct parser *p, const struct heredoc *doc)
{
	struct heredocs *waiting = &p->at.waiting;

	if (waiting->count == HEREDOCS_MAX)
		parser_fail(p, SYNTAX_INVALID, p->at.pos, "maximum here-document count exceeded");
	waiting->items[waiting->count++] = doc;
}

void heredoc_announce(struct parser *p, bool strips_tabs)
{
	struct heredoc *doc = arena_alloc(p->arena, sizeof(*doc));

	*doc = (struct heredoc){ p->token.word.text, !p->token.quoted, strips_tabs };
	add_waiting(p, doc);
}

/* The body for $(cat <<A) comes before those that the line around it has announced. */
void heredoc_resume(struct parser *p, const struct heredocs *outer)
{
	const struct heredocs left = p->at.waiting;

	p->at.waiting = *outer;
	p->at.waiting.count = outer->inherited;
	for (unsigned i = 0; i < left.count; i++)
		add_waiting(p, left.items[i]);
	p->at.waiting.inherited = p->at.waiting.count;
	for (unsigned i = outer->inherited; i < outer->count; i++)
		add_waiting(p, outer->items[i]);
}

static bool is_continued(const char *line, const char *newline)
{
	const char *first = newline;

	while (first > line && first[-1] == '\\')
		first--;
	return (newline - first) % 2;
}

/* The line at the cursor, without its newline. */
static struct syntax_range find_line(const struct parser *p, const struct heredoc *doc,
                                     bool *ret_joined)
{
	const char *text = p->at.source->text;

	*ret_joined = false;
	for (size_t pos = p->at.pos;; *ret_joined = true) {
		const char *newline = memchr(text + pos, '\n', p->at.end - pos);

		if (!newline)
			return (struct syntax_range){ p->at.pos, p->at.end };
		if (!doc->expands || !is_continued(text + pos, newline))
			return (struct syntax_range){ p->at.pos, (size_t)(newline - text) };
		pos = (size_t)(newline - text) + 1;
	}
}

static size_t skip_tabs(const char *text, size_t pos, size_t end)
{
	while ((pos = skip_continuations(text, pos, end)) < end && text[pos] == '\t')
		pos++;
	return pos;
}

/* Where the line goes on after the delimiter, or NOWHERE if it does not start with it. */
static size_t after_delimiter(const char *text, struct syntax_range line, const struct heredoc *doc)
{
	size_t pos = line.begin;

	if (doc->strips_tabs && doc->delimiter[0] != '\t')
		pos = skip_tabs(text, pos, line.end);
	for (const char *wanted = doc->delimiter; *wanted; wanted++, pos++) {
		pos = skip_continuations(text, pos, line.end);
		if (pos == line.end || text[pos] != *wanted)
			return NOWHERE;
	}
	return skip_continuations(text, pos, line.end);
}

/* Moves past the delimiter and returns the body, and whether bash takes bytes out of that. */
static struct syntax_range find_body(struct parser *p, const struct heredoc *doc, bool *ret_edited)
{
	const char *text = p->at.source->text;
	struct syntax_range body = { p->at.pos, p->at.pos };

	for (*ret_edited = false; p->at.pos < p->at.end; body.end = p->at.pos) {
		bool joined;
		struct syntax_range line = find_line(p, doc, &joined);
		size_t rest = after_delimiter(text, line, doc);

		p->at.pos = line.end + (line.end < p->at.end);
		if (rest == line.end) {
			p->at.ends_in_heredoc = line.end == p->at.end && text[line.end - 1] == '\n';
			return body;
		}
		/* Within $( ), bash also stops at a line such as "EOF)". */
		if (rest != NOWHERE && p->at.in_substitution &&
		    memchr(text + rest, ')', line.end - rest)) {
			p->at.pos = rest;
			return body;
		}
		*ret_edited |= joined || (doc->strips_tabs && text[line.begin] == '\t');
	}
	p->at.ends_in_heredoc = true;
	return body;
}

struct editing {
	bool strips_tabs;
	bool in_line;
	bool escaped;
};

/* A source_filter for line continuations and leading tabs. */
static size_t omit_layout(const char *text, size_t pos, size_t end, void *state)
{
	struct editing *editing = state;
	size_t next = pos;

	if (editing->strips_tabs && !editing->in_line)
		next = skip_tabs(text, pos, end);
	else if (!editing->escaped)
		next = skip_continuations(text, pos, end);
	if (next < end) {
		editing->in_line = text[next] != '\n';
		editing->escaped = text[next] == '\\' && !editing->escaped;
	}
	return next - pos;
}

static void read_body(struct parser *p, const struct heredoc *doc)
{
	struct source *source = p->at.source;
	bool edited;
	struct syntax_range body = find_body(p, doc, &edited);

	if (p->at.skimming || !doc->expands) {
		p->steps += p->at.pos - body.begin;
		return;
	}
	if (edited) {
		struct editing editing = { .strips_tabs = doc->strips_tabs };

		source = source_copy(p, body, omit_layout, &editing);
		body = (struct syntax_range){ 0, source->len };
	}
	parser_defer(p, source, body, expansion_find_in_text);
}

void heredoc_read_bodies(struct parser *p)
{
	for (unsigned i = 0; i < p->at.waiting.count; i++)
		read_body(p, p->at.waiting.items[i]);
	p->at.waiting.count = p->at.waiting.inherited = 0;
}
