/* Brackets whose end bash finds by counting, before it knows what they hold. */
#include <string.h>

#include "base/contract.h"
#include "syntax/parser.h"

static size_t pop_offset(struct buf *stack)
{
	size_t offset;

	memcpy(&offset, stack->data + stack->len - sizeof(offset), sizeof(offset));
	buf_resize(stack, stack->len - sizeof(offset));
	return offset;
}

/* Returns 1 if the bracket just taken is now open, and 0 if its whole pair was passed over. */
static int open_bracket(struct parser *p, enum pair pair)
{
	const size_t opened_at = p->at.pos - 1;

	if (source_skip_pair(p, pair, opened_at))
		return 0;
	buf_add(&p->stack, &opened_at, sizeof(opened_at));
	return 1;
}

/* The count takes no notice of ${ } and $[ ], so a bracket within them is counted too. */
static void skim_other(struct parser *p, enum pair pair, int byte)
{
	struct word ignored = { 0 };

	if (byte == '$') {
		int next = parser_peek(p);

		if (next != '$' && next != '\'' && (next != '(' || pair != PAIR_ARITHMETIC))
			return;
	}
	quote_read_any(p, &ignored, byte);
}

void pair_skim(struct parser *p, enum pair pair, int level)
{
	const size_t opened_at = p->at.pos - 1;
	const int opener = (unsigned char)p->at.source->text[opened_at];
	const int closer = opener == '(' ? ')' : ']';
	const bool was_skimming = p->at.skimming;

	parser_check_steps(p);
	p->at.skimming = true;
	for (int open = open_bracket(p, pair); open > 0;) {
		int byte = parser_take(p);

		if (byte == END_OF_TEXT) {
			parser_unclosed(p, opened_at, closer);
		} else if (byte == opener) {
			if (level + open > NESTING_MAX)
				parser_too_deep(p);
			open += open_bracket(p, pair);
		} else if (byte == closer) {
			source_end_pair(p, pair, pop_offset(&p->stack));
			open--;
		} else {
			skim_other(p, pair, byte);
		}
	}
	p->at.skimming = was_skimming;
}

bool pair_read_arithmetic(struct parser *p, struct syntax_range *ret_inside)
{
	struct syntax_range inside = { .begin = p->at.pos };

	pair_skim(p, PAIR_ARITHMETIC, 2);
	inside.end = p->at.pos - 1;
	if (!parser_accept(p, ')'))
		return false;
	parser_defer(p, p->at.source, inside, expansion_find_in_text);
	*ret_inside = inside;
	return true;
}
