/* A parse as a whole, and the parts of it that may fail on their own. */
#include <string.h>

#include "syntax/parser.h"

/*
 * A byte is looked at a few times in each of a few passes. Only text that is built to read
 * differently in every skim comes near this allowance, which keeps the time linear even then.
 */
#define STEPS_PER_BYTE 64

static bool succeeds(struct parser *p, parser_rule *rule)
{
	jmp_buf on_fault;
	jmp_buf *outer = p->on_fault;

	p->on_fault = &on_fault;
	if (setjmp(on_fault)) {
		p->on_fault = outer;
		return false;
	}
	rule(p);
	p->on_fault = outer;
	return true;
}

void parser_keep(struct parser *p)
{
	p->kept = p->tails;
}

static void drop_unkept(struct parser *p)
{
	p->tails = p->kept;
	*p->tails.command = NULL;
	*p->tails.function = NULL;
}

bool parser_try(struct parser *p, struct source *source, struct syntax_range range,
                parser_rule *rule)
{
	const struct cursor at = p->at;
	const struct token token = p->token;
	const struct tails kept = p->kept;
	const size_t stack_len = p->stack.len;
	const unsigned depth = p->depth;

	p->at = (struct cursor){
		.source = source, .pos = range.begin, .end = range.end, .skimming = at.skimming
	};
	parser_keep(p);

	bool sound = succeeds(p, rule);

	if (!sound && p->result == SYNTAX_TOO_DEEP)
		longjmp(*p->on_fault, 1);
	if (!sound)
		drop_unkept(p);
	p->at = at;
	p->token = token;
	p->kept = kept;
	p->depth = depth;
	buf_resize(&p->stack, stack_len);
	return sound;
}

void parser_defer(struct parser *p, struct source *source, struct syntax_range range,
                  parser_rule *rule)
{
	if (!p->at.skimming)
		parser_try(p, source, range, rule);
}

void parser_note(struct parser *p, const char *what, size_t begin, size_t end)
{
	struct syntax_range range = source_locate(p, (struct syntax_range){ begin, end });

	/* A construct is noted when it ends, so of two that start together the outer comes last. */
	if (p->at.skimming || (p->line.not_plain && p->line.not_plain_range.begin < range.begin))
		return;
	p->line.not_plain = what;
	p->line.not_plain_range = range;
}

static void parse_text(struct parser *p)
{
	const char *text = p->at.source->text;
	const char *nul = p->at.end ? memchr(text, '\0', p->at.end) : NULL;

	/* Bash would drop a NUL or stop at it, depending on how it is given the text. */
	if (nul)
		parser_fail(p, SYNTAX_INVALID, (size_t)(nul - text),
		            "syntax error: unexpected NUL byte");
	parse_script(p);
	p->line.end = p->at.pos;
	p->line.unfinished = p->at.ends_in_backslash || p->at.ends_in_heredoc;
}

static unsigned line_number(const char *text, size_t offset)
{
	unsigned line = 1;

	for (size_t i = 0; i < offset; i++)
		line += text[i] == '\n';
	return line;
}

enum syntax_result syntax_parse(struct arena *arena, const char *text, size_t len, unsigned flags,
                                struct syntax_line *ret_line, struct syntax_error *ret_error)
{
	struct source source = { .text = text, .len = len };
	struct parser p = {
		.arena = arena,
		.extglob = flags & SYNTAX_EXTGLOB,
		.first_command_only = flags & SYNTAX_FIRST_COMMAND,
		.at = { .source = &source, .end = len },
		.steps_max = (len + 1024) * STEPS_PER_BYTE,
		.tails = { &p.line.commands, &p.line.functions },
	};
	bool valid = succeeds(&p, parse_text);

	buf_free(&p.stack);
	if (!valid) {
		*ret_error = p.error;
		ret_error->line = line_number(text, p.error_offset);
		return p.result;
	}
	*ret_line = p.line;
	return SYNTAX_OK;
}
